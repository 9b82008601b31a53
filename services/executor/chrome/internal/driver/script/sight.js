// What a person can see: on the page at all, and in view now.

import { isEditorInput, wordSet } from "./roles.js";
import { Traits } from "./traits.js";
import { eachChild, parentOf } from "./tree.js";

/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

/**
 * Where an element's content can show.
 * @typedef {object} Bounds
 * @property {Box} reach What scrolling can bring into view.
 * @property {Box | null} window What is in view now. It is null when the whole page is wanted.
 */

/**
 * How an element appears. Its children inherit the bounds.
 * @typedef {object} Sight
 * @property {Element} element
 * @property {string[]} attributes The names of its attributes.
 * @property {Traits} traits
 * @property {Box} box On a large page that is read whole, an ordinary element has its parent's.
 * @property {boolean} shown Whether the element itself can be seen. If not, a descendant may still be.
 * @property {boolean} scrolls
 * @property {Bounds} flow For content that is laid out in the element.
 * @property {Bounds} absolute For absolutely positioned content, which escapes up to its containing block.
 * @property {Bounds} fixed
 */

const NEVER_SHOWN = wordSet("head script style template noscript link meta title defs desc datalist");
const RUNNING_TEXT = wordSet("tr p pre code dt em strong h1 h2 h3 h4 h5 h6");
const NOWHERE = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
const EVERYWHERE = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
/** @type {string[]} */
const NO_ATTRIBUTES = [];
const RENDERED = { opacityProperty: true, visibilityProperty: true };
/** A list with no more elements than this is shown whole, wherever it is scrolled to. */
const SHORT_LIST = 120;

/** @returns {Box} */
export const viewportBox = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

/**
 * @param {Box} a
 * @param {Box} b
 */
export const overlaps = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/**
 * @param {Box} a
 * @param {Box} b
 * @returns {Box}
 */
export function intersection(a, b) {
  const [left, right] = [Math.max(a.left, b.left), Math.min(a.right, b.right)];
  const [top, bottom] = [Math.max(a.top, b.top), Math.min(a.bottom, b.bottom)];
  return left < right && top < bottom ? { left, top, right, bottom } : NOWHERE;
}

/**
 * Like overlaps, but an element without size still counts where it is: its content may overflow it.
 * @param {Box} box
 * @param {Box} area
 */
function touches(box, area) {
  if (box.right > box.left && box.bottom > box.top) return overlaps(box, area);
  return box.left <= area.right && area.left <= box.right && box.top <= area.bottom && area.top <= box.bottom;
}

/**
 * The sight that an element inherits from everything around it.
 * @param {Element} element
 * @param {Box | null} window
 * @returns {Sight | null}
 */
export function surroundingsOf(element, window) {
  const parent = parentOf(element);
  if (parent) {
    const outer = surroundingsOf(parent, window);
    return outer && look(parent, outer);
  }
  const traits = new Traits(element);
  const mirrored = getComputedStyle(document.body ?? element).direction === "rtl" || traits.style.writingMode === "vertical-rl";
  const flow = { reach: { ...EVERYWHERE, top: -scrollY, ...(mirrored ? {} : { left: -scrollX }) }, window };
  const fixed = { reach: viewportBox(), window };
  return { element, attributes: [], traits, box: EVERYWHERE, shown: true, scrolls: false, flow, absolute: flow, fixed };
}

/**
 * Looks at an element. It returns null if nothing in it can be seen.
 * @param {Element} element
 * @param {Sight} outer
 * @returns {Sight | null}
 */
export function look(element, outer) {
  if (NEVER_SHOWN.has(element.localName)) return null;
  const attributes = element.hasAttributes() ? element.getAttributeNames() : NO_ATTRIBUTES;
  let traits = outer.traits.of(element, attributes);
  const rendered = element.checkVisibility(RENDERED);
  if (traits.ordinary) {
    const { box, flow, absolute, fixed } = outer;
    if (rendered && outer.shown && !flow.window && flow.reach !== NOWHERE) {
      return { element, attributes, traits, box, shown: true, scrolls: false, flow, absolute, fixed };
    }
    traits = new Traits(element);
  }
  const { style, display } = traits;
  if (display === "none") return null;
  if (display === "contents") return { ...outer, element, attributes, traits, scrolls: false };

  if ((element.localName === "textarea" || attributes.includes("role")) && rendered && isEditorInput(element)) {
    return { ...outer, element, attributes, traits, shown: true, scrolls: false };
  }

  let shown = true;
  if (!rendered) {
    if (!element.checkVisibility() || (style.opacity === "0" && !countsWhileTransparent(element))) return null;
    shown = style.visibility === "visible";
  }
  const position = style.position;
  let bounds = outer.flow;
  if (position === "absolute" || position === "fixed") {
    if (/^rect\(([01]px(, |\))){4}/.test(style.clip) && !isNativeControl(element)) return null;
    const pinned = position === "fixed" && !(element instanceof HTMLElement && element.offsetParent);
    bounds = pinned ? outer.fixed : outer.absolute;
  }
  const box = boxOf(element);
  if (display !== "inline" && isShrunkAway(box, style) && !isNativeControl(element)) return null;
  shown &&= touches(box, bounds.reach);
  if (bounds.window && !touches(box, bounds.window)) {
    if (!reachesInto(element, bounds.window)) return null;
    shown = false;
  }
  /** @type {Sight} */
  const sight = { element, attributes, traits, box, shown, scrolls: false, flow: bounds, absolute: outer.absolute, fixed: outer.fixed };
  if (display !== "inline" && style.overflow !== "visible") confine(sight);
  if (position !== "static") sight.absolute = sight.flow;
  return sight;
}

/**
 * Each look at a DOMRect's side is a call into the browser, so they are taken once.
 * @param {Element} element
 * @returns {Box}
 */
function boxOf(element) {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  return { left, top, right, bottom };
}

/** @param {Element} element */
const isNativeControl = (element) => element.matches("input, select");

/**
 * A transparent native control usually lies over its styled stand-in, and something that is fading in is about to be seen.
 * @param {Element} element
 */
function countsWhileTransparent(element) {
  return isNativeControl(element) || element.getAnimations().some((animation) => animation.playState === "running");
}

/**
 * @param {Box} box
 * @param {CSSStyleDeclaration} style
 */
function isShrunkAway(box, style) {
  if (
    (box.right === box.left || box.bottom === box.top) &&
    (/^matrix\(0, 0, |^matrix\([^,]*, [^,]*, 0, 0, /.test(style.transform) || style.scale === "0")
  )
    return true;
  return /^(inset\((50|100)%\)|circle\(0(px|%)[ )])/.test(style.clipPath);
}

/**
 * Whether an element that is out of view has a positioned descendant in view.
 * @param {Element} element
 * @param {Box} window
 */
function reachesInto(element, window) {
  if (isRunningText(element)) return false;
  let found = false;
  eachChild(element, (child) => {
    if (found || !(child instanceof Element)) return;
    found = overlaps(child.getBoundingClientRect(), window) || reachesInto(child, window);
  });
  return found;
}

/** Nothing is pinned to the viewport from inside these, and they are most of a long page. @param {Element} element */
const isRunningText = (element) => RUNNING_TEXT.has(element.localName);

/**
 * Narrows the bounds of the content of an element that clips or scrolls it.
 * @param {Sight} sight
 */
function confine(sight) {
  const { element, box, flow } = sight;
  const { style } = sight.traits;
  if (element === document.documentElement || (element === document.body && passesOverflowOn())) return;
  const [clipsX, clipsY] = [style.overflowX !== "visible", style.overflowY !== "visible"];
  if ((clipsX && box.right - box.left <= 1) || (clipsY && box.bottom - box.top <= 1) || !touches(box, flow.reach)) {
    sight.shown &&= isNativeControl(element);
    sight.flow = { reach: NOWHERE, window: flow.window };
    return;
  }
  const [wide, tall] = [element.scrollWidth > element.clientWidth + 1, element.scrollHeight > element.clientHeight + 1];
  sight.scrolls = (wide && /auto|scroll/.test(style.overflowX)) || (tall && /auto|scroll/.test(style.overflowY));
  if (!clipsX || !clipsY) return;
  // Hidden overflow counts as reachable, since scripts scroll it. A reversed or right-to-left box grows up or to the left.
  const backwards = style.direction === "rtl" || style.flexDirection.endsWith("reverse");
  const reach = backwards ? EVERYWHERE : { ...EVERYWHERE, left: box.left - element.scrollLeft, top: box.top - element.scrollTop };
  let window = flow.window && intersection(flow.window, box);
  const isShortList = () => box.bottom - box.top < innerHeight * 0.75 && element.querySelectorAll("*").length <= SHORT_LIST;
  if (window && window !== NOWHERE && sight.scrolls && isShortList()) window = EVERYWHERE;
  sight.flow = { reach, window };
}

/** Whether the body's overflow applies to the viewport and not to the body. */
function passesOverflowOn() {
  return getComputedStyle(document.documentElement).overflow === "visible";
}

/**
 * Whether the text directly in an element can be read.
 * @param {Sight} sight
 */
export function showsText({ element, traits, shown }) {
  return shown && traits.legible && (traits.flowsInline || !(element instanceof HTMLDetailsElement) || element.open);
}

/**
 * The part of a text node that is in view, in whole lines.
 * @param {Text} node
 * @param {Sight} sight Of the node's parent.
 */
export function textInView(node, { box, flow: { window }, scrolls }) {
  if (!window || (!scrolls && box.top >= window.top && box.bottom <= window.bottom) || !node.data.trim()) return node.data;
  const range = new Range();
  range.selectNodeContents(node);
  if (!overlaps(range.getBoundingClientRect(), window)) return "";
  const LONG = 1000;
  if (node.length < LONG) return node.data;
  /** @param {(part: DOMRect) => boolean} isPast */
  const firstOffset = (isPast) => {
    let [low, high] = [0, node.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      range.setEnd(node, middle + 1);
      if (isPast(range.getBoundingClientRect())) high = middle;
      else low = middle + 1;
    }
    return low;
  };
  const end = firstOffset((part) => part.bottom > window.bottom + 40);
  const start = firstOffset((part) => part.bottom > window.top);
  return (start > 0 ? "…" : "") + node.data.slice(start, end) + (end < node.length ? "…" : "");
}

/**
 * Whether an element is rendered somewhere that scrolling can reach.
 * @param {Element} element
 */
export function isShown(element) {
  const outer = surroundingsOf(element, null);
  return Boolean(outer && look(element, outer)?.shown);
}
