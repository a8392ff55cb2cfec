// A list's filters apply as one types, and live in the address so that a link or a reload keeps them.
import { on } from "./events.js";
import { refresh } from "./live.js";

function apply(form, event) {
  event.preventDefault();
  const chosen = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", chosen.size ? `?${chosen}` : location.pathname);
  refresh();
}

on("input", "form.filters", apply);
on("submit", "form.filters", apply);
