// Share against entitlement: a chart for each tenant that the API names, all on one scale.
import { call } from "../api.js";
import { Chart, gpuScale, gpus, tenths } from "../chart.js";
import { news } from "../live.js";

const LONGEST_PAUSE_S = 30; // a long step's mean moves while the step lasts

export function mount(section) {
  const area = section.querySelector("[data-charts]");
  const span = () => section.querySelector("[name=span]:checked").value;
  const charts = new Map();
  let most = 0;
  let timer;
  const scale = {
    ...gpuScale(() => most),
    hasTarget: true,
    reading: (used, entitled) => `${gpus(used)} used, entitled to ${tenths(entitled)}`,
  };

  function chartOf(tenant) {
    if (!charts.has(tenant)) {
      const figure = area.appendChild(section.querySelector("template").content.firstElementChild.cloneNode(true));
      figure.dataset.tenant = tenant;
      charts.set(tenant, new Chart(figure, scale));
    }
    return charts.get(tenant);
  }

  function draw({ at, tenants }) {
    const times = at.map((moment) => Date.parse(moment) / 1000);
    most = Math.max(0, ...tenants.map((each) => Math.max(...each.used_gpus, ...each.entitled_gpus)));
    const shown = most ? tenants : [];
    area.hidden = !shown.length;
    section.querySelector("[data-vacant]").hidden = !area.hidden;
    for (const [tenant, { figure }] of charts) figure.hidden = !shown.some((each) => each.tenant === tenant);
    for (const each of shown) {
      const chart = chartOf(each.tenant);
      chart.figure.querySelector("[data-title]").textContent = each.name;
      chart.show(times, each.used_gpus, each.entitled_gpus);
    }
  }

  /** Each step adds a point whether or not anything changed, so time drives this and not news. */
  async function load() {
    const wanted = span();
    const reply = await call(section.dataset.route, { pool: section.dataset.pool, span: wanted }).catch(() => null);
    if (wanted !== span()) return;
    clearTimeout(timer);
    timer = setTimeout(() => document.hidden || load(), 1000 * Math.min(reply?.step_s ?? Infinity, LONGEST_PAUSE_S));
    if (reply) draw(reply);
  }

  news.addEventListener("connected", load);
  section.addEventListener("change", load);
  document.addEventListener("visibilitychange", () => document.hidden || load());
}
