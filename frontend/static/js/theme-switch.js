// Switches between light and dark. Choosing the system's theme again goes back to following the system.
import { on } from "./events.js";

const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const announce = () => document.dispatchEvent(new Event("themechange"));

on("click", "[data-switch-theme]", () => {
  const system = systemIsDark.matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  if (root.dataset.theme === system) delete root.dataset.theme;
  announce();
  localStorage.setItem("theme", root.dataset.theme ?? "");
});
systemIsDark.addEventListener("change", announce);
