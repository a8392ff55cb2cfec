// The deploy form's volumes, mounts and secrets.

const boxesOf = (form) => form.querySelectorAll("[data-attaches]");
const pathOf = (box) => box.closest(".attachment")?.querySelector("input[name]"); // a secret has none

function tick(box, checked) {
  box.checked = checked;
  if (pathOf(box)) pathOf(box).disabled = !checked;
}

export function wireAttachments(form) {
  for (const box of boxesOf(form)) {
    box.addEventListener("click", (event) => box.ariaDisabled && event.preventDefault());
    box.addEventListener("input", () => tick(box, box.checked));
  }
}

/** `supplied` has the template's `volumes`, `mounts` and `secrets`. A launch cannot leave them out, so they stay ticked. */
export function adoptAttachments(form, supplied) {
  for (const box of boxesOf(form)) {
    const ofItsKind = supplied[box.dataset.attaches] ?? [];
    const isSupplied = Array.isArray(ofItsKind) ? ofItsKind.includes(box.value) : Object.hasOwn(ofItsKind, box.value);
    if (!isSupplied && !box.ariaDisabled) continue;
    tick(box, isSupplied);
    box.ariaDisabled = isSupplied || null;
    if (pathOf(box)) pathOf(box).value = isSupplied ? ofItsKind[box.value] : pathOf(box).defaultValue;
  }
}
