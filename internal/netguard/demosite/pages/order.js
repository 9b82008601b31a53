const form = /** @type {HTMLFormElement} */ (document.getElementById("order"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const order = new FormData(form);
  const picture = /** @type {File} */ (order.get("picture"));
  const parts = [
    `Ordered ${order.get("tea")} for ${order.get("name")}`,
    order.get("gift") && "as a gift",
    order.get("date") && `due ${order.get("date")}`,
    picture.name && `labelled with ${picture.name} (${picture.size} bytes)`,
  ];
  status.textContent = `${parts.filter(Boolean).join(", ")}.`;
});
