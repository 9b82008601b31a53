// Refs: numbers that name elements. A ref never comes to mean anything but what it meant when it was read.
//
// That takes more than keeping the element. Frameworks reuse a row's elements for another row's data, so each ref also
// remembers what its row said.

import { collapse, Problem, quote, shorten } from "./text.js";
import { eachChild, onlyText } from "./tree.js";

/**
 * @typedef {object} Entry
 * @property {WeakRef<Element>} element
 * @property {number} number
 * @property {string | null} href
 * @property {string[]} words The texts of the element's row.
 */

const ROWS = "tr, li, [role=row], [role=listitem], [role=option], [role=treeitem]";
const NOT_IDENTITY = "button, select, textarea, time, script, style, svg, [role=button], [contenteditable]";
const MOST_WORDS = 12;
const ROW_DEPTH = 4;

/** Indexed by number. @type {Entry[]} */
const entries = [];
/** @type {WeakMap<Element, Entry>} */
const entryOf = new WeakMap();
/** What each row said when it was last read. @type {WeakMap<Element, string>} */
const rowMemory = new WeakMap();
/** The rows looked at during this call. @type {Map<Element, string[]>} */
const rowsNow = new Map();

/** Must be called whenever the page may have changed. */
export function forgetRows() {
  rowsNow.clear();
}

/** How many numbers have been given out. */
export function refCount() {
  return entries.length;
}

/**
 * Returns an element's ref, which the host replaces with one that is unique in the session.
 * @param {Element} element
 */
export function refOf(element) {
  const row = rowOf(element);
  const words = row ? wordsOf(row) : [];
  let entry = entryOf.get(element);
  if (!entry || hasChangedMeaning(entry, element)) {
    entry = { element: new WeakRef(element), number: entries.length, href: null, words };
    entries.push(entry);
    entryOf.set(element, entry);
  }
  entry.href = element.getAttribute("href");
  entry.words = words;
  if (row) rowMemory.set(row, words.join("\n"));
  return `@e${entry.number}`;
}

/**
 * Returns the element of a ref.
 * @param {number} number
 */
export function elementOf(number) {
  const entry = entries[number];
  const element = entry.element.deref();
  if (!element?.isConnected || element.ownerDocument !== document) {
    throw new Problem(`@e${number} is no longer on the page: read the page again`);
  }
  if (entryOf.get(element) !== entry || hasChangedMeaning(entry, element)) {
    const now = shorten(wordsOf(rowOf(element) ?? element).join(" "), 120);
    throw new Problem(`@e${number} is stale: the page now shows ${quote(now)} in its place, as ${refOf(element)}. Read the page again`);
  }
  return element;
}

/** The elements that have refs, with their numbers. */
export function* elementsWithRefs() {
  for (const entry of entries) {
    const element = entry.element.deref();
    if (element?.isConnected && entryOf.get(element) === entry) yield { element, number: entry.number };
  }
}

/**
 * The row that an element is in: one by its markup, or else one of a run of siblings that look alike.
 * @param {Element} element
 */
function rowOf(element) {
  const marked = element.closest(ROWS);
  if (marked) return marked;
  /** @type {Element | null} */
  let outer = element;
  for (let depth = 0; outer && depth <= ROW_DEPTH; depth++) {
    const isItem = outer.matches("div, article, section, label, p, a") || outer.localName.includes("-");
    if (
      isItem &&
      (looksAlike(outer, outer.previousElementSibling) || looksAlike(outer, outer.nextElementSibling) || rowMemory.has(outer))
    ) {
      if (wordsOf(outer).length) return outer;
    }
    /** @type {Node | null} */
    const root = outer.parentNode;
    outer = root instanceof ShadowRoot ? root.host : outer.parentElement;
  }
  return null;
}

/**
 * @param {Element} one
 * @param {Element | null} other
 */
function looksAlike(one, other) {
  return (
    other?.localName === one.localName &&
    other.classList.item(0) === one.classList.item(0) &&
    other.firstElementChild?.localName === one.firstElementChild?.localName &&
    other.lastElementChild?.localName === one.lastElementChild?.localName
  );
}

/**
 * The first texts of a row, leaving out those of its buttons and fields unless it has no others.
 * @param {Element} row
 */
function wordsOf(row) {
  let words = rowsNow.get(row);
  if (words) return words;
  rowsNow.set(row, (words = []));
  collectWords(row, words, NOT_IDENTITY);
  if (!words.length && row.matches(ROWS)) collectWords(row, words, "script, style, textarea, [contenteditable]");
  return words;
}

/**
 * @param {Element} parent
 * @param {string[]} words
 * @param {string} skipped A selector.
 */
function collectWords(parent, words, skipped) {
  const add = (/** @type {string} */ text) => {
    const word = collapse(text.slice(0, 200));
    if (word) words.push(word);
  };
  const alone = onlyText(parent);
  if (alone !== null) return add(alone);
  eachChild(parent, (child) => {
    if (words.length >= MOST_WORDS) return;
    if (child instanceof Text) add(child.data);
    else if (child instanceof Element && !child.matches(skipped)) collectWords(child, words, skipped);
  });
}

/**
 * A row may gain or lose details and its counts may move. It is another row once its leading words differ, or it says
 * what a neighbour used to.
 * @param {Entry} entry
 * @param {Element} element
 */
function hasChangedMeaning(entry, element) {
  if (entry.href !== element.getAttribute("href")) return true;
  const row = entry.words.length ? rowOf(element) : null;
  if (!row) return false;
  const [before, now] = [entry.words, wordsOf(row)];
  const text = now.join("\n");
  if (text === before.join("\n")) return false;
  if (leadingWords(before) !== leadingWords(now)) return true;
  const [shorter, longer] = before.length < now.length ? [before, now] : [now, before];
  if (!isSubsequence(shorter.map(withoutCounts), longer.map(withoutCounts))) return true;
  return [row.previousElementSibling, row.nextElementSibling].some((other) => other && rowMemory.get(other) === text);
}

/**
 * A row's words up to the first with a letter, so that a row number alone does not identify it.
 * @param {string[]} words
 */
function leadingWords(words) {
  const first = words.findIndex((word) => /\p{L}/u.test(word));
  return words.slice(0, first < 0 ? words.length : first + 1).join("\n");
}

/**
 * Counts and amounts change in place. A number that follows a word or a # is more likely an identity, and stays.
 * @param {string} word
 */
function withoutCounts(word) {
  return word.replace(/(?<![\p{L}\d#][\s#-]*)\d[\d.,:]*/gu, "0");
}

/**
 * @param {string[]} part
 * @param {string[]} whole
 */
function isSubsequence(part, whole) {
  return whole.reduce((matched, word) => matched + Number(word === part[matched]), 0) === part.length;
}
