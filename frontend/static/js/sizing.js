// The deploy form's GPU: an offer, or the wishes by which one is chosen.
import { tidyPrice } from "./money.js";

const CHOICES_SHOWN = 5;

/** What the page knows of an offer: its `name`, list price in `micros`, and which `part` of a card it is, if any. */
export const offerNamed = (form, id) => form.querySelector(`[name=offer][value="${id}"]`)?.dataset ?? { name: id };

/** The form must show the size that a template asks for, since what it sends overrules that. */
export function adoptSize(form, { offer, gpus, gpu_types: types = [], gpu_memory: memory = "", prefer }) {
  const { elements } = form;
  if (gpus) elements.gpus.value = gpus;
  if (!offer && !types.length && !memory && !prefer) return;
  const radio = form.querySelector(`[name=offer][value="${offer ?? ""}"]`);
  if (radio) radio.checked = true;
  radio?.closest("details")?.setAttribute("open", "");
  for (const box of form.querySelectorAll("[name=gpu_types]")) box.checked = types.includes(box.value);
  elements.gpu_memory.value = memory;
  elements.prefer.value = prefer ?? "cheapest";
}

/** Shows and sends only what applies to the rest of the form. */
export function showWhatApplies(form, kind) {
  const { gpus, nodes, resumable } = form.elements;
  const offer = form.querySelector("[name=offer]:checked");
  const isPart = Boolean(offer?.dataset.part);
  if (isPart) [gpus.value, nodes.value] = ["1", ""];
  gpus.readOnly = nodes.disabled = isPart;
  form.querySelector(".stepper").hidden = isPart;
  const applies = { wishes: !offer?.value, turns: resumable.checked && kind === "job", uplinks: nodes.value > 1 };
  for (const [id, does] of Object.entries(applies)) Object.assign(form.elements[id], { hidden: !does, disabled: !does });
}

export function showChoices(form, quote) {
  const panel = form.querySelector("#choices");
  panel.hidden = !quote?.sizing;
  if (panel.hidden) return;
  const { choices, reason } = quote.sizing;
  const shown = choices.filter((choice, place) => place < CHOICES_SHOWN || choice.offer === quote.offer);
  const rest = choices.filter((choice) => !shown.includes(choice)).map((choice) => choice.total_micros_per_hour);
  const more = rest.length ? ` It has ${rest.length} more, at up to ${tidyPrice(Math.max(...rest), quote.currency)} an hour.` : "";
  panel.querySelector("[data-slot=why]").textContent = `${reason} While it waits, it takes the first choice that has room.${more}`;
  const rows = shown.map((choice) => {
    const row = panel.querySelector("template").content.cloneNode(true);
    row.querySelector(".clip").textContent = offerNamed(form, choice.offer).name;
    row.querySelector(".tag").hidden = choice.offer !== quote.offer;
    row.querySelector("progress").value = choice.speed;
    row.querySelector("small").textContent = `${Math.round(100 * choice.speed)}%, ${choice.measured ? "measured" : "estimated"}`;
    row.querySelector(".number").textContent = `${tidyPrice(choice.total_micros_per_hour, quote.currency)} /h`;
    return row;
  });
  panel.querySelector("tbody").replaceChildren(...rows);
}
