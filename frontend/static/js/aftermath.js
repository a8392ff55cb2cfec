// What a stop or a terminate keeps, loses and goes on billing, read at the moment of asking.
import { call } from "./api.js";

const PATIENCE_MS = 3000; // a slow server must not keep anyone from stopping what they pay for

/** `ending` is "stop" or "terminate". */
export async function readAftermath(workload, ending) {
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, {}));
  const reply = await Promise.race([call(`GET workloads/${workload}/aftermath`).catch(() => ({})), late]);
  return reply[ending] ?? { unknown: ["The server did not say what survives. Cancel and try again to see it."] };
}

export function showAftermath(list, aftermath) {
  for (const part of list.children) {
    const sentences = (aftermath[part.dataset.part] ?? []).map((textContent) => Object.assign(document.createElement("dd"), { textContent }));
    part.replaceChildren(part.firstElementChild, ...sentences);
  }
}
