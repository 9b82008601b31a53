// Accessible names, after the W3C's accname algorithm.

import { FIELDS, roleOf, wordSet } from "./roles.js";
import { valueOf } from "./states.js";
import { collapse } from "./text.js";
import { eachChild, onlyText } from "./tree.js";

/** What these hold is theirs, and no part of the name of what they are in. */
const KEEP_THEIR_CONTENT = wordSet("group menu menubar tree listbox dialog navigation tabpanel toolbar");
const NO_TEXT = wordSet("script style template noscript desc title");

/**
 * One computation of a name.
 * @typedef {object} Naming
 * @property {Element} subject
 * @property {boolean} [referenced] Inside aria-labelledby, which is followed only once.
 * @property {boolean} [hiddenToo] Inside a label that is hidden as a whole, and still counts.
 */

/**
 * @param {Element} element
 * @param {boolean} fromContent Whether the element's role takes a name from what it contains.
 */
export function nameOf(element, fromContent) {
  const naming = { subject: element };
  return (
    collapse(authoredName(element, naming) || nativeName(element, naming)) ||
    (fromContent ? collapse(contentName(element, naming)) : "") ||
    collapse(element.getAttribute("title") || element.getAttribute("placeholder") || element.getAttribute("aria-placeholder") || "")
  );
}

/**
 * @param {Element} element
 * @param {Naming} naming
 */
function authoredName(element, naming) {
  const labels = !naming.referenced && element.hasAttribute("aria-labelledby") ? element.ariaLabelledByElements : null;
  const referenced = labels?.map((label) => {
    const hiddenToo = !label.checkVisibility({ visibilityProperty: true }) || label.ariaHidden === "true";
    return alternative(label, { subject: naming.subject, referenced: true, hiddenToo });
  });
  return referenced?.join(" ").trim() || element.getAttribute("aria-label")?.trim() || "";
}

/**
 * The name that HTML or SVG itself gives.
 * @param {Element} element
 * @param {Naming} naming
 * @returns {string}
 */
function nativeName(element, naming) {
  /** @param {string} selector */
  const caption = (selector) => {
    const child = element.querySelector(`:scope > ${selector}`);
    return child ? contentName(child, naming) : "";
  };
  const labels = element === naming.subject && !naming.referenced ? labelsOf(element) : [];
  const labelled = labels.map((label) => authoredName(label, naming) || contentName(label, naming)).join(" ");
  if (labelled.trim()) return labelled;
  switch (element.localName) {
    case "input":
      return buttonCaption(/** @type {HTMLInputElement} */ (element));
    case "img":
    case "area":
      return element.getAttribute("alt") ?? "";
    case "fieldset":
      return caption("legend");
    case "table":
      return caption("caption");
    case "optgroup":
    case "option":
      return element.getAttribute("label") ?? "";
    default:
      return element instanceof SVGElement ? (element.querySelector(":scope > title")?.textContent ?? "") : "";
  }
}

/**
 * The labels of each tree by control, for as long as one call lasts. Asking each control would search the tree each time.
 * @type {Map<Node, Map<Element | null, HTMLLabelElement[]>>}
 */
const labelIndex = new Map();

/** The classes that have been seen to generate no text, during one call. @type {Set<string>} */
const undecorated = new Set();

/** Must be called whenever the page may have changed. */
export function forgetNames() {
  undecorated.clear();
  labelIndex.clear();
}

/** @param {Element} element */
export function labelsOf(element) {
  if (!("labels" in element) && !element.localName.includes("-")) return [];
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  let index = labelIndex.get(root);
  if (!index) labelIndex.set(root, (index = Map.groupBy(root.querySelectorAll("label"), (label) => label.control)));
  return index.get(element) ?? [];
}

/** @param {HTMLInputElement} input */
function buttonCaption(input) {
  switch (input.type) {
    case "submit":
      return input.getAttribute("value") ?? "Submit";
    case "reset":
      return input.getAttribute("value") ?? "Reset";
    case "button":
      return input.value;
    case "image":
      return input.alt || input.value || input.title || "Submit";
    case "file":
      return input.multiple ? "Choose Files" : "Choose File";
    default:
      return "";
  }
}

/**
 * @param {Element} element
 * @param {Naming} naming
 * @returns {string}
 */
function contentName(element, naming) {
  const text = onlyText(element) ?? mixedContent(element, naming);
  // Asking for generated content is slow. Labels aside, an element with text has it by its class or not at all.
  const kind = text.trim() && element.localName !== "label" ? element.getAttribute("class") : "";
  if (kind === null || undecorated.has(kind)) return text;
  const [before, after] = [generatedText(element, "::before"), generatedText(element, "::after")];
  if (kind && !before && !after) undecorated.add(kind);
  return before + text + after;
}

/**
 * @param {Element} element
 * @param {Naming} naming
 */
function mixedContent(element, naming) {
  let text = "";
  eachChild(element, (child) => {
    if (child instanceof Text) text += child.data;
    else if (child instanceof Element && (child !== naming.subject || naming.referenced)) text += partOfName(child, naming);
  });
  return text;
}

/**
 * @param {Element} element
 * @param {Naming} naming
 */
function partOfName(element, naming) {
  if (NO_TEXT.has(element.localName)) return "";
  const style = getComputedStyle(element);
  const display = style.display;
  if (!naming.hiddenToo && (display === "none" || style.visibility !== "visible" || element.ariaHidden === "true")) return "";
  if (element.localName === "br") return " ";
  if (!naming.referenced && KEEP_THEIR_CONTENT.has(roleOf(element))) return " ";
  const text = alternative(element, naming);
  const flows = (display === "inline" || display === "contents") && !element.matches("img, svg, [aria-label]");
  return flows ? text : ` ${text} `;
}

/**
 * What an element contributes to the name of another.
 * @param {Element} element
 * @param {Naming} naming
 * @returns {string}
 */
function alternative(element, naming) {
  const role = roleOf(element);
  if (FIELDS.has(role) && element !== naming.subject) return valueOf(element, role);
  const text = authoredName(element, naming) || nativeName(element, naming) || contentName(element, naming);
  return text.trim() || !role ? text : (element.getAttribute("title") ?? text);
}

/**
 * The text of a pseudo-element, without the glyphs of icon fonts.
 * @param {Element} element
 * @param {string} pseudo
 */
export function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const content = style.content;
  if (!content.includes('"') || style.display === "none" || style.visibility !== "visible") return "";
  let text = "";
  for (const [token, string] of content.matchAll(/url\("(?:[^"\\]|\\.)*"\)|"((?:[^"\\]|\\.)*)"|\//g)) {
    text = token === "/" ? "" : text + (string ?? ""); // What follows a slash is the alternative text.
  }
  text = text.replace(/\\[0-9a-f]{1,6} ?/g, " ").replace(/\\(.)|\p{Private_Use}/gu, "$1");
  return text && style.display !== "inline" ? ` ${text} ` : text;
}
