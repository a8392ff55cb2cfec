// data-open="id" opens a dialog. One dialog can serve many rows: its opener's data-route becomes its form's
// data-api, and its data-subject fills the dialog's own [data-subject].
import { readAftermath, showAftermath } from "./aftermath.js";
import { on } from "./events.js";
import { clearProblem } from "./problems.js";

on("click", "[data-open]", (opener) => {
  const { open, route, subject } = opener.dataset;
  const dialog = document.getElementById(open);
  const form = dialog.querySelector("form");
  form.reset();
  clearProblem(form);
  if (route) form.dataset.api = route;
  if (subject) dialog.querySelector("[data-subject]").textContent = subject;
  dialog.showModal();
});

on("click", "dialog [data-close]", (button) => button.closest("dialog").close(button.value));

function ask(id, texts) {
  const dialog = document.getElementById(id);
  for (const [name, text] of Object.entries(texts)) dialog.querySelector(`[data-slot="${name}"]`).textContent = text;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export async function confirm({ confirm: title, consequence = "", verb, look = "destructive", aftermath, workload }) {
  const sentences = aftermath ? await readAftermath(workload, aftermath) : {};
  const dialog = document.getElementById("confirm");
  if (dialog.open) return false; // by another click, while they were being read
  dialog.querySelector('[value="yes"]').className = `button ${look}`;
  showAftermath(dialog.querySelector(".aftermath"), sentences);
  return (await ask("confirm", { title, consequence, verb })) === "yes";
}

export async function reveal(title, text, secret) {
  await ask("reveal", { title, text, secret });
  document.querySelector('#reveal [data-slot="secret"]').textContent = "";
}
