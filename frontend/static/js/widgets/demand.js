// Forecast against demand, and the GPUs that were rented for it.
import { call } from "../api.js";
import { Chart, gpuScale, gpus, tenths } from "../chart.js";
import { news } from "../live.js";

const PAUSE_MS = 15_000; // samples are taken by the clock, so time drives this and not news

export function mount(section) {
  const span = () => section.querySelector("[name=span]:checked").value;
  let most = 0;
  let timer;
  const chart = (name, scale) => new Chart(section.querySelector(`[data-chart=${name}]`), { ...gpuScale(() => most), ...scale });
  const demand = chart("demand", {
    hasTarget: true,
    reading: (wanted, forecast) => `${gpus(wanted)} wanted${forecast == null ? "" : `, ${tenths(forecast)} forecast`}`,
  });
  const rented = chart("rented", { reading: gpus });

  function draw(points) {
    const column = (name) => points.map((each) => each[name]);
    const times = column("at").map((moment) => Date.parse(moment) / 1000);
    most = Math.max(0, ...["demand_gpus", "forecast_gpus", "rented_gpus"].flatMap(column));
    demand.show(times, column("demand_gpus"), column("forecast_gpus"));
    rented.show(times, column("rented_gpus"));
  }

  async function load() {
    const wanted = span();
    const reply = await call("GET operator/cloud-demand", { pool: section.dataset.pool, span: wanted }).catch(() => null);
    if (wanted !== span()) return;
    clearTimeout(timer);
    timer = setTimeout(() => document.hidden || load(), PAUSE_MS);
    if (reply) draw(reply.points);
  }

  news.addEventListener("connected", load);
  section.addEventListener("change", load);
  document.addEventListener("visibilitychange", () => document.hidden || load());
}
