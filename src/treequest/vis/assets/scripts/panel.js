// The panel beside the tree: which tab it shows, and where that is scrolled to.
import { nodeTab } from "./details.js";
import { byId, patch } from "./dom.js";
import { aboutTab, actionsTab, rankingTab } from "./lists.js";
import { trialsTab } from "./trials.js";

const TABS = { node: nodeTab, ranking: rankingTab, actions: actionsTab, trials: trialsTab, about: aboutTab };

export function fillPanel(view, on) {
  patch(byId("content"), TABS[view.tab](view, on));
  for (const tab of byId("tabs").children) tab.ariaSelected = String(tab.dataset.tab === view.tab);
}

/** Scrolls the panel to its first match. scrollIntoView would also move the notebook around the page. */
export function revealMatch(view) {
  const mark = view.query && view.tab === "node" && byId("content").querySelector("pre mark");
  if (!mark) return;
  for (const box of [mark.closest("#state"), byId("content")].filter(Boolean)) {
    const [at, room] = [mark.getBoundingClientRect(), box.getBoundingClientRect()];
    if (at.top < room.top || at.bottom > room.bottom) box.scrollTop += at.top - room.top - room.height / 3;
  }
}
