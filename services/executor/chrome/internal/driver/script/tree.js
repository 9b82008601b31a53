// The tree as it is rendered: through shadow roots, open or closed, and through slots.

/** Closed shadow roots by host. Only the DevTools protocol can find them. @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();
/** @type {Set<WeakRef<ShadowRoot>>} */
const knownClosedRoots = new Set();

/** @param {ShadowRoot} root */
export function adoptClosedRoot(root) {
  if (closedRoots.has(root.host)) return;
  closedRoots.set(root.host, root);
  knownClosedRoots.add(new WeakRef(root));
}

/** Counts the known closed roots that are in the document. */
export function countClosedRoots() {
  return [...knownClosedRoots].filter((root) => root.deref()?.isConnected).length;
}

/** @param {Element} element */
export function shadowOf(element) {
  return element.shadowRoot ?? closedRoots.get(element);
}

/**
 * Calls visit with each node that is rendered directly in an element.
 * @param {Element} element
 * @param {(child: Node) => void} visit
 */
export function eachChild(element, visit) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : null;
  if (assigned?.length) {
    assigned.forEach(visit);
    return;
  }
  for (let child = (shadowOf(element) ?? element).firstChild; child; child = child.nextSibling) visit(child);
}

/**
 * The text of an element that holds nothing else, or null. Most elements are such, and their text nodes are dear to touch.
 * @param {Element} element
 */
export function onlyText(element) {
  return element.childElementCount === 0 && !shadowOf(element) && !(element instanceof HTMLSlotElement) ? element.textContent : null;
}

/**
 * The element in which a node is rendered.
 * @param {Node} node
 * @returns {Element | null}
 */
export function parentOf(node) {
  const parent = node.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const slots = shadowOf(parent)?.querySelectorAll("slot") ?? [];
  return [...slots].find((slot) => slot.assignedNodes().includes(node)) ?? parent;
}

/**
 * The nearest of an element and those it is rendered in that passes a test.
 * @param {Element | null} element
 * @param {(element: Element) => unknown} test
 */
export function nearest(element, test) {
  while (element && !test(element)) element = parentOf(element);
  return element;
}

/**
 * @param {Element} outer
 * @param {Element | null} inner
 */
export function encloses(outer, inner) {
  return nearest(inner, (element) => element === outer) !== null;
}

/**
 * Runs a selector in a tree and in every shadow tree below it.
 * @param {string} selector
 * @param {Document | ShadowRoot} root
 * @returns {Element[]}
 */
export function queryDeep(selector, root = document) {
  const found = [...root.querySelectorAll(selector)];
  for (const element of root.querySelectorAll("*")) {
    const shadow = shadowOf(element);
    if (shadow) found.push(...queryDeep(selector, shadow));
  }
  return found;
}

/**
 * Follows a property of a document down through shadow trees.
 * @param {(root: Document | ShadowRoot) => Element | null} pick
 */
function innermost(pick) {
  let element = pick(document);
  for (let shadow; element && (shadow = shadowOf(element));) {
    const inner = pick(shadow);
    if (!inner || inner.getRootNode() !== shadow) break;
    element = inner;
  }
  return element;
}

/**
 * The element that a click at a point would hit.
 * @param {number} x
 * @param {number} y
 */
export function elementAt(x, y) {
  return innermost((root) => root.elementFromPoint(x, y));
}

/** The element that keys would go to. */
export function focusedElement() {
  return innermost((root) => root.activeElement);
}
