// Watching an action from inside the page: whether its target is still, whether the click arrives, what it changes.

import { passwordFields } from "./states.js";
import { elementAt, encloses, nearest, shadowOf } from "./tree.js";

const PRESS_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "auxclick", "dblclick", "contextmenu"];
/** A guard that the host never came back for stops holding back a person's clicks after this many milliseconds. */
const GUARD_LIFE = 10_000;
/** A style that changed within this many milliseconds may be a script's animation. */
const RECENT = 120;
const MOVING_PROPERTY = /^(transform|translate|scale|rotate|offset[A-Z]|left|top|right|bottom|inset|margin|(max)?(width|height))/i;

/** Without scripts a document runs no timers or listeners, ours included. */
const isScriptless = () => matchMedia("(scripting: none)").matches;

/**
 * The click that is expected. With no surface, any click in this document is a miss.
 * @type {{surface: Element | null, verdict: "" | "hit" | "missed", since: number} | null}
 */
let guard = null;
/** When each element's style attribute last changed. @type {WeakMap<Node, number>} */
const restyled = new WeakMap();
let changed = false;
let downloading = false;
/** The first field that failed its form's check during the action. @type {EventTarget | null} */
let rejected = null;

const attributeWatcher = new MutationObserver((records) => {
  for (const { target, attributeName } of records) if (attributeName === "style") restyled.set(target, performance.now());
});
const typeWatcher = new MutationObserver((records) => {
  for (const { target, oldValue } of records) if (oldValue?.toLowerCase() === "password") passwordFields.add(target);
});
const changeWatcher = new MutationObserver(() => {
  changed = true;
  changeWatcher.disconnect();
});

/**
 * The listener that the host's keys to a native widget go through, while there is one.
 * @type {{listener: ((event: Event) => void) | null}}
 */
export const steering = { listener: null };

/** @param {Event} event */
function steer(event) {
  changed ||= guard !== null; // A click that ticks a box changes no attribute.
  steering.listener?.(event);
}

/** @param {NavigateEvent} event */
function noteDownload(event) {
  downloading ||= event.downloadRequest !== null;
}

/** @param {Event} event */
function noteRejection(event) {
  rejected ??= event.target;
}

/**
 * Starts watching. Done before any script of the page runs, it puts our listeners ahead of the page's.
 * It is repeated before each action, since document.open() removes them.
 */
export function install() {
  for (const type of PRESS_EVENTS) addEventListener(type, judge, true);
  for (const type of ["keydown", "keyup", "input"]) addEventListener(type, steer, true);
  addEventListener("invalid", noteRejection, true);
  window.navigation.addEventListener("navigate", noteDownload);
  attributeWatcher.observe(document, { subtree: true, attributeFilter: ["style"] });
  typeWatcher.observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });
}

/**
 * Between the check of a point and the press, the page may put something else there. That press must reach nobody.
 * @param {Event} event
 */
function judge(event) {
  if (!guard || !event.isTrusted || !(event instanceof MouseEvent)) return;
  if (event.type === "pointerdown" && !guard.verdict) {
    guard.verdict = guard.surface && encloses(guard.surface, elementAt(event.clientX, event.clientY)) ? "hit" : "missed";
  }
  if (guard.verdict === "missed" && performance.now() - guard.since < GUARD_LIFE) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

/**
 * Expects the next press to land on a surface, or with null, not in this document at all.
 * @param {Element | null} surface
 */
export function expectPress(surface) {
  guard = { surface, verdict: isScriptless() && surface ? "hit" : "", since: performance.now() };
}

/**
 * Begins an action on an element.
 * @param {Element | null} element
 */
export function beginAction(element) {
  install();
  guard = null;
  steering.listener = null;
  rejected = null;
  downloading = false;
  // Changes inside a shadow tree or a frame are not reported, so there they are assumed.
  changed = !element || element.getRootNode() !== document || Boolean(shadowOf(element)) || self !== top;
  changeWatcher.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
}

/** Lets the page react, and reports on the action. */
export async function endAction() {
  await nextTask();
  const report = { verdict: guard?.verdict ?? "", changed, downloading, rejected };
  changeWatcher.disconnect();
  guard = null;
  rejected = null;
  downloading = false;
  return report;
}

/** Resolves once the tasks that the page has queued, timers without a delay among them, have run. */
export function nextTask() {
  return isScriptless() ? Promise.resolve() : new Promise((resolve) => setTimeout(resolve));
}

/** Resolves at the next frame, or soon if none is drawn, as in a frame that is out of view. */
export function nextFrame() {
  if (isScriptless()) return Promise.resolve();
  return new Promise((resolve) => {
    requestAnimationFrame(resolve);
    setTimeout(resolve, 100);
  });
}

/**
 * Whether an element is on its way somewhere. Only with a sign of that does it cost the frames needed to measure.
 * @param {Element} element
 */
export async function isMoving(element) {
  const animated = new Set(document.getAnimations().map(movedElement));
  const now = performance.now();
  const mayMove = (/** @type {Element} */ outer) => animated.has(outer) || now - (restyled.get(outer) ?? -RECENT) < RECENT;
  if (!nearest(element, mayMove)) return false;
  const before = element.getBoundingClientRect();
  await nextFrame();
  await nextFrame();
  const after = element.getBoundingClientRect();
  // A button that pulses or bobs in place is still where it was.
  const drift =
    Math.hypot(after.left + after.right - before.left - before.right, after.top + after.bottom - before.top - before.bottom) / 2;
  return drift > 1;
}

/**
 * The element that an animation is moving, if it is.
 * @param {Animation} animation
 */
function movedElement({ effect, playState }) {
  if (playState !== "running" || !(effect instanceof KeyframeEffect)) return null;
  return effect.getKeyframes().some((frame) => Object.keys(frame).some((name) => MOVING_PROPERTY.test(name))) ? effect.target : null;
}

/**
 * Waits for the short transitions that are running, so that a menu or dialog is read as it ends up.
 * @param {number} limit Milliseconds.
 */
export async function finishTransitions(limit) {
  const ending = document.getAnimations().filter(({ effect, playState }) => {
    if (playState !== "running" || !(effect instanceof KeyframeEffect) || Number(effect.getComputedTiming().endTime) > limit)
      return false;
    return effect
      .getKeyframes()
      .some((frame) => ["opacity", "visibility", "height", "maxHeight", "transform"].some((name) => name in frame));
  });
  if (!ending.length || isScriptless()) return;
  const finished = Promise.allSettled(ending.map((animation) => animation.finished));
  await Promise.race([finished, new Promise((resolve) => setTimeout(resolve, limit))]);
}
