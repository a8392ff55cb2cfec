// A workload's log. It follows the end, until the reader scrolls away from it.
import { news } from "../live.js";
import { Transcript } from "../transcript.js";

export function mount(panel) {
  const view = panel.querySelector("[data-log]");
  const transcript = new Transcript(view);
  let following = true;
  const follow = () => following && (view.scrollTop = view.scrollHeight);

  view.addEventListener("scroll", () => (following = view.scrollHeight - view.scrollTop - view.clientHeight < 30));
  panel.querySelector("[data-rank]")?.addEventListener("change", ({ target }) => location.replace(`?rank=${target.value}`));
  panel.addEventListener("shown", follow);
  news.addEventListener("log", ({ detail }) => {
    if (detail.replace) transcript.clear();
    transcript.write(detail.text);
    follow();
  });
}
