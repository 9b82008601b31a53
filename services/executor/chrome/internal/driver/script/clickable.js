// Elements that a person could act on although no role says so.

import { generatedText, nameOf } from "./names.js";
import { collapse } from "./text.js";

/** @typedef {import("./sight.js").Sight} Sight */

/** What an element listens for, as the host's bit flags. */
const CLICKS = 1;
const HOVERS = 2;
const DROPS = 4;
/** It listens for nearly everything, as the root of a framework does, which says nothing of what is in it. */
const EVERYTHING = 8;

/** A card has no more elements than this. */
const SMALL_PART = 30;

/** The shapes of a picture up to this many pixels wide are one icon. */
const ICON_SIZE = 48;

const HAND_CURSORS = /^(pointer|grab|move|zoom-in|zoom-out|[a-z]+-resize|crosshair|cell)$/;
const ACTION_ATTRIBUTE = /^((data-(.+-)?)(action|act|click|cmd|command|toggle|href|url|op)|jsaction|ng-click|hx-(get|post|put|delete))$/;
const ITEM_ATTRIBUTE = /^data-(.+-)?(id|key|value|index|name)$/;

/** Listeners that scripts have added. Only the DevTools protocol can see them. @type {WeakMap<Node, number>} */
export const listeners = new WeakMap();

/**
 * The selectors of a style sheet whose hovering reveals something.
 * @type {WeakMap<CSSStyleSheet, {rules: number, selectors: string[]}>}
 */
const hoverSelectors = new WeakMap();

/** The elements that a style sheet makes reveal something when they are hovered. */
export function findHoverTriggers() {
  /** @type {Set<Element>} */
  const triggers = new Set();
  for (const sheet of [...document.styleSheets, ...document.adoptedStyleSheets]) {
    try {
      const rules = sheet.cssRules.length;
      if (hoverSelectors.get(sheet)?.rules !== rules) hoverSelectors.set(sheet, { rules, selectors: revealingSelectors(sheet.cssRules) });
      for (const selector of hoverSelectors.get(sheet)?.selectors ?? []) {
        for (const element of document.querySelectorAll(selector)) triggers.add(element);
      }
    } catch {
      // Another origin's style sheet cannot be read.
    }
  }
  return triggers;
}

/**
 * @param {CSSRuleList} rules
 * @returns {string[]}
 */
function revealingSelectors(rules) {
  return [...rules].flatMap((rule) => {
    if (!(rule instanceof CSSStyleRule)) return rule instanceof CSSGroupingRule ? revealingSelectors(rule.cssRules) : [];
    if (!rule.selectorText.includes(":hover")) return [];
    const { display, visibility, opacity } = rule.style;
    if ((!display || display === "none") && visibility !== "visible" && opacity !== "1") return [];
    // A heading's permalink appears on hover too, and is not worth a ref for each heading.
    const triggers = rule.selectorText.split(", ").filter((selector) => !/(header|perma|hash-)link|anchor/.test(selector));
    return triggers.flatMap((selector) => /^([^()]+):hover\s*[\s>+~]\s*\S/.exec(selector)?.[1] ?? []);
  });
}

/**
 * Whether an element handles the clicks on what is in it.
 * @param {Element} element
 */
export function listensForClicks(element) {
  const flags = listeners.get(element) ?? 0;
  return (flags & CLICKS) !== 0 && !isBackdrop(element, flags);
}

/**
 * Whether a listener is on the page as a whole, as that of a framework is, or one that closes a menu on any click.
 * It says nothing about what can be clicked.
 * @param {Element} element
 * @param {number} flags
 */
function isBackdrop(element, flags) {
  if (flags & EVERYTHING || element === document.body || element === document.documentElement) return true;
  return element.querySelector("h1, main, [role=main]") !== null && element.querySelectorAll("*").length > SMALL_PART;
}

/**
 * How a person could act on an element without a control's role: "clickable", "hoverable", or "" for not at all.
 * @param {Sight} sight
 * @param {object} around
 * @param {string} around.cursor The parent's cursor.
 * @param {boolean} around.delegated Whether an ancestor listens for the clicks on many things.
 * @param {Set<Element>} hoverTriggers
 */
export function affordanceOf({ element, attributes, traits }, { cursor, delegated }, hoverTriggers) {
  const flags = listeners.get(element) ?? 0;
  if (flags && isBackdrop(element, flags)) return "";
  if (flags & (CLICKS | DROPS)) return "clickable";
  if (traits.cursor !== cursor && HAND_CURSORS.test(traits.cursor)) return "clickable";
  for (const name of attributes) {
    if (name === "class" || name === "id") continue;
    if (name === "onclick" || ACTION_ATTRIBUTE.test(name) || (delegated && ITEM_ATTRIBUTE.test(name))) return "clickable";
    if (name === "draggable" && element.getAttribute(name) === "true") return "clickable";
    if (name === "tabindex" && !attributes.includes("role") && Number(element.getAttribute(name)) >= 0) return "clickable";
  }
  if (delegated && isItem(element)) return "clickable";
  return flags & HOVERS || hoverTriggers.has(element) ? "hoverable" : "";
}

/**
 * Whether an element looks like one of the things that a delegated handler tells apart.
 * @param {Element} element
 */
function isItem(element) {
  if (element instanceof SVGGeometryElement) return (element.ownerSVGElement?.clientWidth ?? 0) > ICON_SIZE;
  if (element.matches("li, tr")) return !element.querySelector("li, tr") && !isOnlyAControl(element);
  if (!element.matches("div, span, img, i, a, article, td:empty") || element.closest("p, label, pre, code, form")) return false;
  const text = element.textContent.trim();
  if (element.childElementCount) return !element.closest("li, tr") && isOneOfSeveral(element);
  // In a row, words are data. An icon or a symbol there is something to click.
  if (element.closest("li, td:not(:empty), th")) return !/[\p{L}\p{N}]/u.test(text) && (text !== "" || element.matches("img, i"));
  return text !== "" || element.matches("img, i, td");
}

/** @param {Element} element */
function isOneOfSeveral(element) {
  const alike = (/** @type {Element | null} */ other) => other?.localName === element.localName && other.className === element.className;
  return element.className !== "" && (alike(element.previousElementSibling) || alike(element.nextElementSibling));
}

/** @param {Element} element */
function isOnlyAControl(element) {
  return element.querySelector("a[href], button")?.textContent.trim() === element.textContent.trim();
}

/**
 * Whether an element has several parts, between which its listener may be choosing.
 * @param {Element} element
 */
export function hasParts(element) {
  const first = element.firstElementChild;
  if (!first) return false;
  if (!first.nextElementSibling) return hasParts(first);
  return [...element.querySelectorAll(":scope > *")].some((child) => child.localName === child.nextElementSibling?.localName);
}

/**
 * States for the line of an element without a role.
 * @param {Element} element
 */
export function gesturesOf(element) {
  if (element.getAttribute("draggable") === "true") return " [draggable]";
  return (listeners.get(element) ?? 0) & DROPS ? " [drop target]" : "";
}

/**
 * The words just before a field, which a person takes for its label although the markup does not say so.
 * @param {Element} field
 */
export function nearbyLabel(field) {
  const [LEVELS, LONGEST, CONTROLS] = [3, 60, "input, select, textarea, button"];
  /** @type {Element | null} */
  let outer = field;
  for (let level = 0; outer && level < LEVELS; level++, outer = outer.parentElement) {
    for (let before = outer.previousSibling; before; before = before.previousSibling) {
      if (before instanceof Element && (!before.checkVisibility() || !before.textContent.trim())) continue;
      const text = before instanceof HTMLElement ? collapse(before.innerText) : before instanceof Text ? collapse(before.data) : "";
      if (before instanceof Element && (before.matches(CONTROLS) || before.querySelector(CONTROLS))) return "";
      if (text) return text.length <= LONGEST ? text : "";
    }
  }
  return "";
}

/**
 * A name for an element that shows no text, from whatever hints its markup gives.
 * @param {Element} element
 */
export function guessName(element) {
  const icon = element.querySelector("use, img, svg, i") ?? element;
  const file = (icon.getAttribute("href") ?? icon.getAttribute("src") ?? "").match(/^(?!data:).*?([\w-]+)(\.\w+)?(\?.*)?$/)?.[1];
  const data = element.getAttributeNames().find((name) => ACTION_ATTRIBUTE.test(name) || ITEM_ATTRIBUTE.test(name));
  const classes = `${element.getAttribute("class") ?? ""} ${icon === element ? "" : (icon.getAttribute("class") ?? "")}`;
  const hint =
    nameOf(element, !element.matches("select, textarea")) ||
    generatedText(element, "::before").trim() ||
    (element.parentElement?.childElementCount === 1 && nameOf(element.parentElement, false)) ||
    (data && element.getAttribute(data)) ||
    element.getAttribute("id") ||
    element.getAttribute("name") ||
    file ||
    classes;
  return collapse(hint).slice(0, 60) || element.localName;
}
