// Tabs with arrow keys. The choice lives in the address, and a panel gets a "shown" event each time it appears.

export function mount(list) {
  const tabs = [...list.querySelectorAll("[role=tab]")];

  function choose(chosen) {
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      panelOf(tab).hidden = tab !== chosen;
    }
    panelOf(chosen).dispatchEvent(new Event("shown"));
  }

  for (const [index, tab] of tabs.entries()) {
    tab.addEventListener("click", () => {
      history.replaceState(null, "", `#${tab.dataset.name}`);
      choose(tab);
    });
    tab.addEventListener("keydown", ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) tabs.at((index + step) % tabs.length).focus();
    });
  }
  choose(tabs.find((tab) => `#${tab.dataset.name}` === location.hash) ?? tabs[0]);
}

const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
