// The page through which the host calls Chrome's extension APIs.

/**
 * Calls a function of the chrome object.
 * @param {string} path Like "bookmarks.create".
 * @param {unknown[]} args
 */
async function callChrome(path, args) {
  const [namespace, name] = path.split(".");
  const api = Reflect.get(chrome, namespace);
  try {
    return { value: await api[name](...args) };
  } catch (error) {
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

Object.assign(globalThis, { callChrome });
