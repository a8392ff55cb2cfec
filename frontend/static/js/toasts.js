const SHOWN_MS = { good: 4000, bad: 9000 };

export function toast(text, tone) {
  const note = document.createElement("p");
  note.className = `note tone-${tone}`;
  note.textContent = text;
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), SHOWN_MS[tone]);
}
