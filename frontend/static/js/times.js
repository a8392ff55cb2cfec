// The server writes times in UTC. This rewrites them in the reader's zone, and keeps "5 min ago" and "in 5 to 20 min" true.
import { ahead } from "./durations.js";

const FULL = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
const TO_THE_MINUTE = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const THIS_YEAR = new Intl.DateTimeFormat("en-US", { ...TO_THE_MINUTE, second: "2-digit" });
const OTHER_YEAR = new Intl.DateTimeFormat("en-US", { ...TO_THE_MINUTE, year: "numeric" });
const UNITS = [["d", 86_400], ["h", 3600], ["min", 60]];

function relative(moment) {
  const seconds = (Date.now() - moment) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit) return "just now";
  return seconds > 0 ? `${Math.floor(seconds / size)} ${unit} ago` : `in ${Math.round(-seconds / size)} ${unit}`;
}

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const moment = new Date(time.dateTime);
    time.title = FULL.format(moment);
    const format = moment.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEAR;
    time.textContent = "relative" in time.dataset ? relative(moment) : format.format(moment);
  }
  for (const range of root.querySelectorAll("[data-earliest]")) range.textContent = ahead(range.dataset.earliest, range.dataset.latest);
}

localiseTimes(document);
setInterval(() => localiseTimes(document), 5000);
