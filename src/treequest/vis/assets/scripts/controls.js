// Connects the buttons, the sliders and the keyboard to the viewer.
import { byId } from "./dom.js";
import { rankedNodes } from "./lists.js";
import { revealMatch } from "./panel.js";
import { childrenOf } from "./run.js";
import { MODES } from "./state.js";
import { detailScale } from "./status.js";

const REPLAY_SECONDS = 12;
const BUTTON_KEYS = { b: "best", f: "fit", "+": "zoom-in", "-": "zoom-out" };

export function connectControls(view, on) {
  const click = (id, action) => byId(id).addEventListener("click", action);
  click("fit", on.fit);
  click("zoom-in", () => on.zoomBy(1.4));
  click("zoom-out", () => on.zoomBy(1 / 1.4));
  click("best", () => on.inspect(view.moment.best ?? 0));
  click("theme", switchTheme);
  click("reset", on.reset);
  for (const name of ["downwards", "text", "actions"]) click(name, () => on.choose(name, !view.style[name]));
  for (const tab of byId("tabs").children) tab.addEventListener("click", () => on.tab(tab.dataset.tab));
  byId("detail").addEventListener("input", ({ target }) => {
    on.choose("limit", Math.round(detailScale(view.run).invert(target.valueAsNumber)));
  });
  byId("filters").addEventListener("input", on.filter);
  byId("query").addEventListener("keydown", (event) => {
    if (event.key === "Enter") on.nextMatch(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    event.target.value = "";
    on.filter();
    byId("tree").focus({ preventScroll: true });
  });
  byId("content").addEventListener("filled", () => revealMatch(view));
  for (const type of ["pointerdown", "wheel", "focusin"]) {
    byId("content").addEventListener(type, on.stay, { passive: true });
  }
  connectTimeline(view, on);
  connectDivider();
  connectKeys(view, on);
  const resize = () => byId("search").hidden || on.resize();
  new ResizeObserver(() => requestAnimationFrame(resize)).observe(byId("canvas"));
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

/** Selects the node `step` places on in `nodes`, or the first if the selection is not among them. */
function stepThrough(nodes, step, view, on) {
  const place = nodes.indexOf(view.selected);
  const node = place < 0 ? nodes[0] : nodes[place + step];
  if (node !== undefined) on.select(node);
}

function connectTimeline(view, on) {
  let timer = null;
  const stop = () => {
    timer?.stop();
    timer = null;
    byId("play").textContent = "Replay";
  };
  byId("time").addEventListener("input", ({ target }) => {
    stop();
    on.time(target.valueAsNumber);
  });
  byId("play").addEventListener("click", () => {
    if (timer) return stop();
    const from = view.chosen.time ?? 0;
    const callsPerSecond = Math.max(3, view.run.calls / REPLAY_SECONDS);
    byId("play").textContent = "Pause";
    on.time(from);
    timer = d3.interval((elapsed) => {
      const time = from + Math.floor((callsPerSecond * elapsed) / 1000);
      // The replay is over once the view is back at the latest call, whatever took it there.
      if (view.chosen.time === null || byId("search").hidden) stop();
      else if (time !== view.moment.time) on.time(time);
    }, 80);
  });
}

function connectDivider() {
  const resize = (width) => byId("panel").style.setProperty("width", `${Math.max(240, width)}px`);
  const drag = d3.drag().container(document.body).on("drag", ({ x }) => resize(innerWidth - x));
  d3.select("#divider").call(drag).on("keydown", (event) => {
    const step = { ArrowLeft: 40, ArrowRight: -40 }[event.key];
    if (!step) return;
    event.stopPropagation();
    resize(byId("panel").offsetWidth + step);
  });
}

function connectKeys(view, on) {
  const siblings = () => (view.selected ? childrenOf(view.run, view.moment, view.run.parent[view.selected]) : []);
  const moves = [
    () => view.selected && on.select(view.run.parent[view.selected]),
    () => stepThrough(childrenOf(view.run, view.moment, view.selected), 0, view, on),
    () => stepThrough(siblings(), -1, view, on),
    () => stepThrough(siblings(), 1, view, on),
  ];
  const keys = {
    n: () => stepThrough(rankedNodes(view), 1, view, on),
    p: () => stepThrough(rankedNodes(view), -1, view, on),
    c: () => on.toggle(view.selected),
    d: () => on.tab("node", { stateMode: view.stateMode === MODES.state ? MODES.parent : MODES.state }),
    "/": () => byId("query").focus(),
    "?": () => on.tab("about"),
  };
  for (const [key, id] of Object.entries(BUTTON_KEYS)) keys[key] = () => byId(id).click();
  addEventListener("keydown", (event) => {
    if (byId("search").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, select")) return;
    if (event.key === "Escape") byId("tree").focus({ preventScroll: true });
    // In the panel, the arrows scroll.
    if (event.key.startsWith("Arrow") && event.target.closest("#content")) return;
    const arrows = view.style.downwards ? ["Up", "Down", "Left", "Right"] : ["Left", "Right", "Up", "Down"];
    const action = moves[arrows.findIndex((arrow) => event.key === `Arrow${arrow}`)] ?? keys[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
