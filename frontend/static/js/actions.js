// Every write of the dashboard. A form, button or select declares one with attributes:
//
//   data-api="POST keys"     the route; a form's controls, or a select's own value, are the body
//                            a {name} in the route takes that control's value, which then leaves the body
//   data-body='{"a": 1}'     a button's body
//   data-confirm="Revoke?"   ask first; data-consequence says what follows; data-verb and data-look make the button
//   data-aftermath="stop"    add what that does to the workload that data-workload names
//   data-reveal="key"        show this secret of the reply, with data-reveal-title and data-reveal-text
//   data-new-tab="url"       open this address of the reply in a new tab
//   data-then="/t/{slug}"    go there, with fields of the reply filled in; otherwise the page refreshes in place
//   data-done="Saved."       say so
import { call, newIdempotencyKey, Problem } from "./api.js";
import { readBody } from "./body.js";
import { confirm, reveal } from "./dialogs.js";
import { on } from "./events.js";
import { refresh } from "./live.js";
import { clearProblem, showProblem } from "./problems.js";
import { toast } from "./toasts.js";

const busy = new WeakSet();
const attempts = new WeakMap();

/** The same request keeps its key until it succeeds, so trying again after a lost reply does nothing twice. */
function idempotencyKey(element, request) {
  if (attempts.get(element)?.request !== request) attempts.set(element, { request, key: newIdempotencyKey() });
  return attempts.get(element).key;
}

function fillRoute(route, body) {
  return route.replace(/\{(\w+)\}/g, (_, name) => {
    const value = body[name];
    delete body[name];
    return encodeURIComponent(value);
  });
}

async function send(element, read, refuse) {
  if (busy.has(element)) return;
  const action = { ...element.dataset }; // a refresh may change the element while we wait
  if (action.confirm && !(await confirm(action))) return putBack(element);
  busy.add(element);
  element.setAttribute("aria-busy", "true");
  let tab;
  try {
    if (action.newTab) tab = blankTab();
    const body = read();
    const route = fillRoute(action.api, body);
    const reply = await call(route, body, idempotencyKey(element, route + JSON.stringify(body)));
    if (action.then) {
      // It stays busy while the next page loads, so a second click cannot launch a second workload.
      return location.assign(action.then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(reply[name])));
    }
    attempts.delete(element);
    tab?.location.replace(reply[action.newTab]);
    finish(element, action, reply);
  } catch (error) {
    tab?.close();
    if (tab) attempts.delete(element); // a repeated reply leaves out an address that works only once
    refuse(error instanceof Problem ? error : new Problem({ detail: String(error) }));
  }
  busy.delete(element);
  element.removeAttribute("aria-busy");
  refresh();
}

/** A browser lets a page open a tab only during the click, so it is opened before its address is known. */
function blankTab() {
  const tab = open();
  if (!tab) throw new Problem({ detail: "The browser blocked the new tab. Allow pop-ups for this site, and try again." });
  tab.opener = null; // a tenant's program will run there
  return tab;
}

/** A select shows its new value before anything is sent. */
function putBack(element) {
  for (const option of element.options ?? []) option.selected = option.defaultSelected;
}

function finish(element, action, reply) {
  if (element instanceof HTMLFormElement) clearProblem(element);
  element.closest("dialog")?.close();
  if (element.matches("dialog form")) element.reset(); // a secret that was typed must not stay in the page
  if (reply[action.reveal]) reveal(action.revealTitle, action.revealText, reply[action.reveal]);
  else if (action.done) toast(action.done, "good");
}

on("submit", "form[data-api]", (form, event) => {
  event.preventDefault();
  send(form, () => readBody(form), (problem) => showProblem(form, problem)?.focus());
});

on("click", "button[data-api]", (button) => {
  send(button, () => JSON.parse(button.dataset.body ?? "{}"), (problem) => toast(problem.message, "bad"));
});

on("change", "select[data-api]", (select) => {
  send(select, () => ({ [select.name]: select.value }), (problem) => {
    putBack(select);
    toast(problem.message, "bad");
  });
});

// The Back button can restore a page as it was left: busy, and with no socket.
addEventListener("pageshow", (event) => event.persisted && location.reload());
