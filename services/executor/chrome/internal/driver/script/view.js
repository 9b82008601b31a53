// Scrolling, and the marks that a screenshot can show.

import { describeScroll } from "./outline.js";
import { elementsWithRefs } from "./refs.js";
import { CONTAINERS, roleOf } from "./roles.js";
import { isShown } from "./sight.js";
import { collapse, quote, shorten } from "./text.js";
import { elementAt, nearest } from "./tree.js";
import { nextFrame } from "./watch.js";

const pageScroller = () => document.scrollingElement ?? document.documentElement;

/** What lies outside the viewport, with the next headings so that an agent can tell whether to go on. */
export function beyondView() {
  const MOST_HEADINGS = 6;
  const extent = describeScroll(pageScroller());
  if (!extent.includes("below")) return extent;
  const headings = document
    .querySelectorAll("h1, h2, h3")
    .values()
    .filter((heading) => heading.getBoundingClientRect().top >= innerHeight && isShown(heading))
    .map((heading) => quote(shorten(collapse(/** @type {HTMLElement} */ (heading).innerText), 50)))
    .take(MOST_HEADINGS)
    .toArray();
  return headings.length ? `${extent}. Next headings: ${headings.join(", ")}` : extent;
}

/**
 * The box that a wheel over an element would scroll along an axis. Without an element it is the page, or if that
 * does not scroll, whatever does in its middle.
 * @param {Element | null} element
 * @param {boolean} sideways
 */
export function scrollerOf(element, sideways) {
  const overflows = (/** @type {Element} */ box) =>
    (sideways ? box.scrollWidth - box.clientWidth : box.scrollHeight - box.clientHeight) > 1;
  const scrolls = (/** @type {Element} */ box) =>
    overflows(box) && /auto|scroll/.test(getComputedStyle(box)[sideways ? "overflowX" : "overflowY"]);
  if (!element && overflows(pageScroller())) return pageScroller();
  const box = nearest(element ?? elementAt(innerWidth / 2, innerHeight / 2), scrolls);
  return box && box !== document.documentElement ? box : pageScroller();
}

/**
 * Waits until a box has stopped scrolling, and says where it is.
 * @param {Element} box
 */
export async function restingPlace(box) {
  const [STILL_FRAMES, MOST_FRAMES] = [3, 90];
  const place = () => `${box.scrollLeft} ${box.scrollTop}`;
  for (let still = 0, frames = 0; still < STILL_FRAMES && frames < MOST_FRAMES; frames++) {
    const before = place();
    await nextFrame();
    still = place() === before ? still + 1 : 0;
  }
  return { x: Math.round(box.scrollLeft), y: Math.round(box.scrollTop), beyond: describeScroll(box) };
}

/** @type {HTMLElement | null} */
let marks = null;

/**
 * Draws each ref at its element, above everything else. Without labels, it takes the marks away.
 * @param {string[] | undefined} labels The session's refs, by this document's numbers.
 */
export function drawMarks(labels) {
  marks?.remove();
  marks = null;
  if (!labels) return;
  marks = document.createElement("div");
  marks.popover = "manual";
  marks.style.cssText = "all: initial !important; position: absolute !important; inset: 0 auto auto 0 !important";
  const layer = marks.attachShadow({ mode: "closed" });
  for (const { element, number } of elementsWithRefs()) {
    if (!labels[number] || CONTAINERS.has(roleOf(element)) || !isShown(element)) continue;
    const { left, top, width, height } = element.getBoundingClientRect();
    const [frame, label] = [document.createElement("div"), document.createElement("div")];
    frame.style.cssText = `position: absolute; pointer-events: none; outline: 2px solid #d6006e;
      left: ${left + scrollX}px; top: ${top + scrollY}px; width: ${width}px; height: ${height}px`;
    label.style.cssText = `position: absolute; left: -2px; ${top < 14 ? "top: 0" : "bottom: 100%"}; padding: 0 2px;
      background: #d6006e; color: white; font: bold 11px/13px sans-serif`;
    label.textContent = labels[number];
    frame.append(label);
    layer.append(frame);
  }
  document.documentElement.append(marks);
  marks.showPopover();
}
