// Shows a refusal in a form: each message by its field, and the rest in the form's own line.

export function clearProblem(form) {
  for (const line of form.querySelectorAll(".error")) line.textContent = "";
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

/** Returns the first control at fault, if there is one. */
export function showProblem(form, problem) {
  clearProblem(form);
  const unplaced = [];
  for (const { field, message } of problem.errors) {
    const path = field.split(".");
    const named = (depth) => form.querySelector(`[name="${CSS.escape(path.slice(0, depth).join("."))}"]:not([hidden] :disabled)`);
    const depth = [path.length, 2].find(named) ?? 1;
    const control = named(depth);
    const within = ["words", "integers", "some"].includes(control?.dataset.type) ? [] : path.slice(depth);
    const line = control?.closest(".field")?.querySelector(".error");
    if (!line) {
      unplaced.push(`${field}: ${message}`);
      continue;
    }
    line.textContent = within.length ? `${within.join(".")}: ${message}` : message;
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
  }
  form.querySelector("[data-problem]").textContent = problem.errors.length ? unplaced.join(" ") : problem.message;
  return form.querySelector("[aria-invalid]");
}
