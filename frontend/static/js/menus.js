// A <details class="menu"> closes on Escape, on a choice, and on a click anywhere else.
const openMenus = () => document.querySelectorAll(".menu[open]");

document.addEventListener(
  "click",
  (event) => {
    for (const menu of openMenus()) {
      if (menu.firstElementChild.contains(event.target)) continue;
      // A dialog gives the focus back to what had it, and a closed menu's items cannot take it.
      if (menu.contains(event.target)) menu.firstElementChild.focus();
      menu.open = false;
    }
  },
  { capture: true },
);

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.firstElementChild.focus();
  }
});
