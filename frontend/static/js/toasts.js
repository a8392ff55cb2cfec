const SHOWN_MS = { good: 4000, bad: 9000 };

export function toast(text, tone) {
  const note = document.createElement("p");
  note.className = `note tone-${tone}`;
  note.textContent = text;
  const toasts = document.getElementById("toasts");
  toasts.append(note);
  // Shown anew each time, which lifts it above any dialog that has opened since.
  toasts.togglePopover(false);
  toasts.togglePopover(true);
  setTimeout(() => note.remove(), SHOWN_MS[tone]);
}
