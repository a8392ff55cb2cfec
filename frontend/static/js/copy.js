// The copy button of a snippet.
import { on } from "./events.js";
import { toast } from "./toasts.js";

on("click", "[data-copy]", async (button) => {
  const text = button.closest(".snippet").querySelector("pre");
  getSelection().selectAllChildren(text);
  try {
    // The clipboard API exists only on HTTPS and localhost.
    if (navigator.clipboard) await navigator.clipboard.writeText(text.textContent);
    else if (!document.execCommand("copy")) throw new Error("refused");
    toast("Copied.", "good");
  } catch {
    toast("The browser did not allow it. The text is selected: copy it yourself.", "bad");
  }
});
