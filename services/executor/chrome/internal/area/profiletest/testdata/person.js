// What a person sees on one of Chrome's own pages, which are built of nested shadow roots.

function* everything(root) {
  for (const element of root.querySelectorAll("*")) {
    yield element;
    if (element.shadowRoot) yield* everything(element.shadowRoot);
  }
}

function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE) return "";
  if (getComputedStyle(node).display !== "contents" && !node.checkVisibility()) return "";
  if (node.localName === "input") return ` ${node.value} `;
  const slotted = node.localName === "slot" ? node.assignedNodes({ flatten: true }) : null;
  return [...(slotted ?? (node.shadowRoot ?? node).childNodes)].map(textOf).join("");
}

// Each step of the path is a selector, with words that the element must show after a "|".
function locate(path) {
  let scope = document.documentElement;
  for (const step of path) {
    const [selector, words = ""] = step.split("|");
    const candidates = [...everything(scope.shadowRoot ?? scope), ...everything(scope)];
    scope = candidates.find((e) => e.matches(selector) && e.checkVisibility() && textOf(e).includes(words));
    if (!scope) return null;
  }
  return scope;
}

// The middle of an element, once it is enabled, still, and what a click there would reach.
async function pointAt(path) {
  const element = locate(path);
  if (!element || element.disabled) return null;
  element.scrollIntoView({ block: "center" });
  const before = JSON.stringify(element.getBoundingClientRect());
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const box = element.getBoundingClientRect();
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  const reached = element.contains(element.getRootNode().elementFromPoint(x, y));
  return reached && before === JSON.stringify(box) ? { x, y } : null;
}

Object.assign(globalThis, { pointAt, pageText: () => textOf(document.body) });
