// The elements that hold frames, and the way between a frame's coordinates and its parent's.

import { intersection } from "./sight.js";
import { Problem } from "./text.js";

/** @typedef {import("./sight.js").Box} Box */

/** Frame ids by element, as the host has told them. @type {WeakMap<Element, string>} */
export const frameIds = new WeakMap();
/** @type {Map<string, WeakRef<Element>>} */
const frameOwners = new Map();

/**
 * @param {string} id
 * @param {Element} owner
 */
export function adoptFrame(id, owner) {
  frameIds.set(owner, id);
  frameOwners.set(id, new WeakRef(owner));
}

/** @param {string} id */
export function ownerOf(id) {
  const owner = frameOwners.get(id)?.deref();
  if (!owner?.isConnected) throw new Problem("the frame is no longer on the page: read the page again");
  return owner;
}

/**
 * Where a frame's own origin lies in this document, inside border and padding, and how much it is scaled.
 * @param {Element} owner
 */
export function placeOf(owner) {
  const box = owner.getBoundingClientRect();
  const style = getComputedStyle(owner);
  const { offsetWidth, offsetHeight } = /** @type {HTMLElement} */ (owner);
  /** Offset sizes are rounded, so a difference of less than a pixel is no scale. @type {(shown: number, size: number) => number} */
  const scale = (shown, size) => (Math.abs(shown - size) < 1 || !size ? 1 : shown / size);
  const [scaleX, scaleY] = [scale(box.width, offsetWidth), scale(box.height, offsetHeight)];
  const x = box.left + (owner.clientLeft + parseFloat(style.paddingLeft)) * scaleX;
  const y = box.top + (owner.clientTop + parseFloat(style.paddingTop)) * scaleY;
  return { x, y, scaleX, scaleY };
}

/**
 * The part of a frame that is in view, in the frame's coordinates.
 * @param {Element} owner
 * @param {Box} window
 * @returns {Box}
 */
export function windowInto(owner, window) {
  const { x, y, scaleX, scaleY } = placeOf(owner);
  const { left, top, right, bottom } = intersection(window, owner.getBoundingClientRect());
  if (left > right) return { left: 0, top: 0, right: 0, bottom: 0 };
  return { left: (left - x) / scaleX, top: (top - y) / scaleY, right: (right - x) / scaleX, bottom: (bottom - y) / scaleY };
}
