// Runs in a hidden page, where the host copies from a text area and pastes into it.

/**
 * Returns what the text area holds, then gives it a new text, selected and ready for the next key.
 * @param {string} text
 */
export function swap(text) {
  const pad = document.querySelector("textarea") ?? document.documentElement.appendChild(document.createElement("textarea"));
  const held = pad.value;
  pad.value = text;
  pad.focus();
  pad.select();
  return held;
}
