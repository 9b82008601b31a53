// A form's fields hide the form's own members of the same name, but none can hide a symbol. See members.go.

/**
 * Returns a symbol under which every object of this world has the member with a name.
 * @param {string} name
 */
export function unhide(name) {
  const symbol = Symbol(name);
  Object.defineProperty(Object.prototype, symbol, {
    get() {
      return this[name];
    },
  });
  for (const { prototype } of [EventTarget, Node, Element, HTMLElement]) {
    const member = Object.getOwnPropertyDescriptor(prototype, name);
    if (member) Object.defineProperty(prototype, symbol, member);
  }
  return symbol;
}
