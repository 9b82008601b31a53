// Image maps, whose links have no boxes of their own.

/**
 * The links that are drawn on a picture.
 * @param {Element} picture
 * @returns {Element[]}
 */
export function areasOf(picture) {
  if (!(picture instanceof HTMLImageElement) || !picture.useMap) return [];
  const name = CSS.escape(picture.useMap.slice(1));
  return [...document.querySelectorAll(`map:is([name="${name}"], [id="${name}"]) area[href]`)];
}

/**
 * The picture that an area is drawn on, and the area's middle measured from that picture's corner.
 * @param {HTMLAreaElement} area
 */
export function placeOfArea(area) {
  const picture = [...document.images].find((image) => areasOf(image).includes(area));
  const numbers = (area.coords.match(/-?[\d.]+/g) ?? ["1", "1"]).map(Number);
  const corners = /^circ/i.test(area.shape) ? numbers.slice(0, 2) : numbers;
  const mean = (/** @type {number} */ axis) => corners.reduce((sum, n, i) => sum + (i % 2 === axis ? n : 0), 0) / (corners.length / 2);
  return { picture, middle: { x: mean(0), y: mean(1) } };
}
