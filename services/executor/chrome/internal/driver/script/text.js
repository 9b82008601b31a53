// How a page's text is written into a result.

/**
 * Turns runs of white space into one space, as a browser shows them.
 * @param {string} text
 */
export function collapse(text) {
  return text.replace(/\s{2,}|[^\S ]/g, " ").trim();
}

/**
 * @param {string} text
 * @param {number} most
 */
export function shorten(text, most) {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

/** What could pass for a ref, break a line, or be read by a model while a person sees nothing. */
const DECEPTIVE = /@(?=e\d)|[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]|\udb40[\udc00-\udc7f]/g;

/**
 * Writes text as a JSON string. Nothing in it can end the string or the line, or look like a ref.
 * @param {string} text
 */
export function quote(text) {
  return JSON.stringify(text).replace(DECEPTIVE, (found) =>
    found.length > 1 ? "" : `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Says why something cannot be done. The host tells the agent; it tries again first if the cause may pass. */
export class Problem extends Error {
  /**
   * @param {string} message
   * @param {"lasting" | "passing" | "absent" | "invalid" | "excessive"} kind
   */
  constructor(message, kind = "lasting") {
    super(message);
    this.kind = kind;
  }
}
