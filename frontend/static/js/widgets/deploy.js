// The deploy form: keeps its summary, its quote and its curl command in step with what is chosen.
import { call, Problem } from "../api.js";
import { readBody } from "../body.js";
import { news } from "../live.js";
import { price } from "../money.js";
import { clearProblem, showProblem } from "../problems.js";
import { quote as shellQuote } from "../shell.js";

const TYPING_PAUSE_MS = 200;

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
  const { gpus, image, command, kind } = form.elements;
  let latest = 0;
  let timer;
  let refusal = null; // of the latest quote; a refusal of the launch itself stays until the form changes

  function summarise() {
    const template = chosen("template");
    slot("template").textContent = template.name;
    slot("offer").textContent = `${gpus.value || 1} × ${chosen("offer").name ?? "–"}`;
    slot("kind").textContent = (kind.value || template.kind) === "job" ? "Until its command ends" : "Until you stop it";
    image.placeholder = template.image;
    command.placeholder = template.command;
  }

  function showQuote(quote) {
    slot("total").textContent = quote ? price(quote.total_micros_per_hour, quote.currency) : "–";
    slot("start").textContent = quote ? (quote.starts_now ? "Now" : "After a wait") : "–";
    slot("start").className = quote ? `toned tone-${quote.starts_now ? "good" : "warn"}` : "";
    slot("wait").textContent = quote && !quote.starts_now ? quote.reason : "";
  }

  async function requote() {
    const mine = ++latest;
    try {
      const body = readBody(form);
      const text = curl(form.dataset.url, body);
      if (slot("curl").textContent !== text) slot("curl").textContent = text; // or a selection in it would be lost
      const quote = await call("POST quotes", body);
      if (mine !== latest) return;
      showQuote(quote);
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
    summarise();
    refusal = "changed";
    clearTimeout(timer);
    timer = setTimeout(requote, target.type === "radio" ? 0 : TYPING_PAUSE_MS);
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
