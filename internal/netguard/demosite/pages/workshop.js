/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} message */
function say(message) {
  byId("status").textContent = message;
}

byId("mint").addEventListener("dragstart", (event) => event.dataTransfer?.setData("text/plain", "Mint"));
byId("pot").addEventListener("dragover", (event) => event.preventDefault());
byId("pot").addEventListener("drop", (event) => {
  event.preventDefault();
  say(`${event.dataTransfer?.getData("text/plain")} is in the pot.`);
});
byId("empty").addEventListener("click", () => say(confirm("Pour it all away?") ? "Poured away." : "Kept."));

const label = /** @type {HTMLCanvasElement} */ (byId("label"));
const pen = /** @type {CanvasRenderingContext2D} */ (label.getContext("2d"));
label.addEventListener("pointerdown", (event) => pen.moveTo(event.offsetX, event.offsetY));
label.addEventListener("pointermove", (event) => {
  if (!event.buttons) return;
  pen.lineTo(event.offsetX, event.offsetY);
  pen.stroke();
  say("The label has a drawing.");
});
