// The deploy form: keeps its summary, its quote and its curl command in step with what is chosen.
import { call, Problem } from "../api.js";
import { readBody } from "../body.js";
import { period } from "../durations.js";
import { news } from "../live.js";
import { clearProblem, showProblem } from "../problems.js";
import { wordsFor } from "../quote.js";
import { quote as shellQuote } from "../shell.js";

const TYPING_PAUSE_MS = 200;
const UNQUOTED = { total: "–", discount: "", start: "–", wait: "", run: "", likely: "", limit: "", preemptible: "" };

function curl(url, body) {
  return [
    `curl ${shellQuote(`${url}/api/v1/workloads`)}`,
    '-H "Authorization: Bearer $GPUAAS_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${shellQuote(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

export function mount(form) {
  const slot = (name) => form.querySelector(`[data-slot="${name}"]`);
  const chosen = (name) => form.querySelector(`[name=${name}]:checked`)?.dataset ?? {};
  const { gpus, nodes, image, command, kind, preemptible, resumable, max_run_s: limit, cost_centre: costCentre } = form.elements;
  let latest = 0;
  let timer;
  let refusal = null; // of the latest quote; a refusal of the launch itself stays until the form changes

  function summarise() {
    const template = chosen("template");
    slot("template").textContent = template.name;
    slot("offer").textContent = `${gpus.value || 1} × ${chosen("offer").name ?? "–"}${nodes.value > 1 ? ` on each of ${nodes.value} nodes` : ""}`;
    slot("kind").textContent = (kind.value || template.kind) === "job" ? "Until its command ends" : "Until you stop it";
    image.placeholder = template.image;
    command.placeholder = template.command;
  }

  function showQuote(quote, body) {
    const words = quote ? wordsFor(quote, body, Number(chosen("offer").micros)) : UNQUOTED;
    for (const [name, text] of Object.entries(words)) slot(name).textContent = text;
    slot("start").className = quote ? `toned tone-${quote.starts_now ? "good" : "warn"}` : "";
    slot("ranges").hidden = !words.run && !(words.wait && quote.expected_start);
    if (!quote) return;
    for (const box of form.querySelectorAll("[data-unchosen]")) box.checked = quote[box.name];
    if (!limit.value) limit.placeholder = quote.max_run_s ? period(quote.max_run_s) : "None";
  }

  /** A quote would be refused, and a form that nobody has touched should not open with an error. */
  function askForCostCentre() {
    showQuote(null);
    clearProblem(form);
    slot("wait").textContent = "Choose a cost centre to see the total and the start.";
  }

  async function requote() {
    const mine = ++latest;
    try {
      const body = readBody(form);
      const text = curl(form.dataset.url, body);
      if (slot("curl").textContent !== text) slot("curl").textContent = text; // or a selection in it would be lost
      if (costCentre?.validity.valueMissing) return askForCostCentre();
      const quote = await call("POST quotes", body);
      if (mine !== latest) return;
      showQuote(quote, body);
      if (refusal) clearProblem(form);
      refusal = null;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (mine !== latest) return;
      showQuote(null);
      if (refusal !== error.message) showProblem(form, error);
      refusal = error.message;
    }
  }

  form.addEventListener("input", ({ target }) => {
    if (target.name === "template" && !target.value) form.querySelector("details").open = true;
    delete target.dataset.unchosen;
    // Resumable implies preemptible, so the later choice overrules the other.
    if (target === resumable && resumable.checked) preemptible.dataset.unchosen = "";
    if (target === preemptible && !preemptible.checked) resumable.checked = false;
    summarise();
    refusal = "changed";
    clearTimeout(timer);
    timer = setTimeout(requote, ["radio", "checkbox"].includes(target.type) ? 0 : TYPING_PAUSE_MS);
  });
  for (const button of form.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      const most = Number(chosen("offer").most) || 1;
      gpus.value = Math.min(Math.max((parseInt(gpus.value) || 0) + Number(button.dataset.step), 1), most);
      gpus.dispatchEvent(new Event("input", { bubbles: true }));
    });
  }
  news.addEventListener("refreshed", requote);
  summarise();
  requote();
}
