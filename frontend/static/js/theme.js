// A plain script that blocks rendering on purpose: a module would run after a flash of the other theme.
try {
  const theme = localStorage.getItem("theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Storage is switched off, so the system's theme holds.
}
