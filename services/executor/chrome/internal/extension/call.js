// Evaluated in each of the hidden pages through which the host reaches Chrome's own data.

/**
 * Sends a message to the handlers behind Chrome's settings, and waits for the answer.
 * @param {string} message
 * @param {unknown[]} args
 */
async function ask(message, ...args) {
  const library = "chrome://resources/js/cr.js";
  const { sendWithPromise } = await import(library);
  return sendWithPromise(message, ...args);
}

/**
 * Calls a function of the chrome object once for each list of arguments. Chrome runs the calls in order.
 * The answers are one string, which crosses the protocol several times faster than objects do.
 * @param {string} path Like "bookmarks.create", or "ask".
 * @param {unknown[][]} calls
 */
async function callChrome(path, calls) {
  const [first, second] = path.split(".");
  const owner = second ? Reflect.get(chrome, first) : { ask, send: Reflect.get(chrome, "send") };
  const name = second ?? first;
  if (typeof owner?.[name] !== "function") {
    return JSON.stringify(calls.map(() => ({ missing: true })));
  }
  const answers = calls.map(async (args) => {
    try {
      return { value: await owner[name](...args) };
    } catch (error) {
      return { error: error instanceof Error ? error.message : String(error) };
    }
  });
  return JSON.stringify(await Promise.all(answers));
}

Object.assign(globalThis, { callChrome });
