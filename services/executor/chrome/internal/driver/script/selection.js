// Selecting text.

import { focusOn } from "./fields.js";
import { isEditor } from "./roles.js";
import { holdsPassword } from "./states.js";
import { describe } from "./target.js";
import { Problem } from "./text.js";
import { nearest } from "./tree.js";

/**
 * Selects all of an element's text, or the first place where it says some words, and returns what is selected.
 * @param {Element} element
 * @param {string} words
 */
export function selectText(element, words) {
  if (holdsPassword(element)) throw new Problem(`${describe(element)} holds a password`);
  const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
  if (isField || nearest(element, isEditor)) focusOn(element);
  const selection = /** @type {Selection} */ (getSelection());
  if (isField) {
    const [start, end] = spanOf(words, element.value, element);
    if (words && element.selectionStart !== null) element.setSelectionRange(start, end);
    else element.select();
    return selection.toString();
  }
  /** @type {Text[]} */
  const nodes = [];
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) if (walker.currentNode.parentElement?.checkVisibility()) nodes.push(/** @type {Text} */ (walker.currentNode));
  if (!nodes.length) throw new Problem(`${describe(element)} has no text`, "passing");
  const [start, end] = spanOf(words, nodes.map((node) => node.data).join(""), element);
  const [first, offset] = locate(nodes, start + 1);
  selection.setBaseAndExtent(first, offset - 1, ...locate(nodes, end));
  return selection.toString();
}

/**
 * Where words are in a text, whatever white space is between them.
 * @param {string} words
 * @param {string} text
 * @param {Element} element
 */
function spanOf(words, text, element) {
  if (!words) return [0, text.length];
  const pattern = words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  const found = new RegExp(pattern).exec(text);
  if (!found) throw new Problem(`${describe(element)} does not hold that text`, "passing");
  return [found.index, found.index + found[0].length];
}

/**
 * The node and offset at which a number of characters end.
 * @param {Text[]} nodes
 * @param {number} count
 * @returns {[Text, number]}
 */
function locate(nodes, count) {
  for (const node of nodes) {
    if (count <= node.length) return [node, count];
    count -= node.length;
  }
  throw new Problem("the element has no text");
}
