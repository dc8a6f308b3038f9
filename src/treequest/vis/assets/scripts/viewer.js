// What is on screen, and every way to change it. Each change redraws only the stages after it:
// data → filter → moment → plan → tree → selection → panel.
import { makeCamera } from "./camera.js";
import { drawChart } from "./chart.js";
import { nodeTab } from "./details.js";
import { byId } from "./dom.js";
import { matchNodes } from "./filter.js";
import { foldTree, unfold, unskip } from "./fold.js";
import { MOST_BY_DEFAULT, geometryOf, layOut, readableLevels, readableLimit } from "./layout.js";
import { aboutTab, actionsTab, rankingTab, trialsTab } from "./lists.js";
import { momentOf, pathTo, readRun } from "./run.js";
import { readFilter, showRun, showStatus } from "./status.js";
import { candidatesOf, meritOf, storyOf } from "./story.js";
import { drawTree, markSelected } from "./tree.js";

const TABS = { node: nodeTab, ranking: rankingTab, actions: actionsTab, trials: trialsTab, about: aboutTab };

export function makeViewer() {
  const camera = makeCamera();
  const view = {
    // The reader's choices. Null leaves one to the viewer: the best node, the latest call, what reads best.
    chosen: { node: null, time: null, limit: null, downwards: null, text: null, actions: null },
    pinned: new Set(),
    collapsed: new Set(),
    tab: "node",
    stateMode: "State",
  };
  let markChart;

  function filter() {
    const wanted = readFilter();
    view.query = wanted.query;
    view.matches = matchNodes(view.run, wanted);
    markChart = drawChart(view.run, view.matches, on.select);
  }

  function travel() {
    const { run, chosen } = view;
    view.moment = momentOf(run, Math.min(chosen.time ?? Infinity, run.calls));
    view.selected = chosen.node !== null && chosen.node < view.moment.size ? chosen.node : view.moment.best;
  }

  /** Picks the orientation and the labels that show the most, unless `keepStyle`, and how many nodes then fit. */
  function plan(keepStyle) {
    const { run, moment, chosen } = view;
    const candidates = candidatesOf(run, moment, view.matches);
    const room = camera.room();
    const options = (name) => {
      const fixed = chosen[name] ?? (keepStyle ? view.style?.[name] : null) ?? null;
      return fixed === null ? [false, true] : [fixed];
    };
    const actions = chosen.actions ?? run.actions.length > 1;
    const styles = d3.cross(options("downwards"), options("text"), (downwards, text) => {
      const geometry = geometryOf(run, { downwards, text, actions });
      const story = storyOf(run, candidates, readableLevels(geometry, room), chosen.limit ?? MOST_BY_DEFAULT);
      const foldAt = (limit) => foldTree(run, moment, story.slice(0, limit));
      const limit = chosen.limit ?? readableLimit(foldAt, geometry, room, story.length);
      return { downwards, text, actions, geometry, limit, story: story.slice(0, limit) };
    });
    view.style = d3.greatest(styles, (style) => meritOf(run, moment, style));
    view.geometry = view.style.geometry;
  }

  /** Redraws the tree. Unless the camera follows it, `anchor` stays where it is on the screen. */
  function draw(anchor = view.selected) {
    const before = view.tree?.nodes.get(anchor);
    view.tree = foldTree(view.run, view.moment, [...view.style.story, ...view.pinned, view.selected], view.collapsed);
    view.layout = layOut(view.tree, view.geometry);
    drawTree(view, on);
    const after = view.tree.nodes.get(anchor);
    if (camera.follows) camera.fit(view.layout);
    else if (before && after) camera.hold(before, after);
    mark();
  }

  function mark() {
    markSelected(view.selected);
    markChart(view.moment, view.selected);
    showStatus(view);
  }

  function fillPanel() {
    byId("content").replaceChildren(...TABS[view.tab](view, on).filter(Boolean));
    for (const tab of byId("tabs").children) tab.ariaSelected = String(tab.dataset.tab === view.tab);
  }

  /** A node's state never changes, so an update leaves it as the reader has it: scrolled, opened, selected. */
  function fillPanelAround(state) {
    const parts = nodeTab(view, on).filter(Boolean);
    const place = parts.findIndex((part) => part.id === "state");
    [...byId("content").children].filter((part) => part !== state).forEach((part) => part.remove());
    state.before(...parts.slice(0, place));
    state.after(...parts.slice(place + 1));
  }

  function refresh(keepStyle) {
    travel();
    plan(keepStyle);
    draw();
    fillPanel();
  }

  function open(nodes, anchor) {
    nodes.forEach((node) => view.pinned.add(node));
    camera.follows = false;
    draw(anchor);
  }

  const on = {
    load(data) {
      const previous = view.selected;
      view.run = readRun(data);
      showRun(view.run);
      filter();
      travel();
      plan(!camera.follows || view.chosen.node !== null);
      draw();
      if (byId("state") && view.selected === previous) fillPanelAround(byId("state"));
      else if (view.tab === "node" || !byId("content").scrollTop) fillPanel();
    },
    select(node) {
      const wasDrawn = node < view.moment.size && view.tree.nodes.has(node);
      const previous = view.selected;
      view.selected = view.chosen.node = node;
      if (node >= view.moment.size) {
        view.chosen.time = null;
        travel();
        plan(true);
      }
      if (wasDrawn) {
        mark();
      } else {
        pathTo(view.run, node).slice(0, -1).forEach((ancestor) => view.collapsed.delete(ancestor));
        view.pinned.add(node);
        camera.follows &&= view.pinned.size < 4; // refitting for many more would shrink the tree past reading
        draw(previous);
      }
      camera.reveal(view.tree.nodes.get(node), view.geometry.width);
      if (view.tab === "ranking") {
        for (const row of byId("content").querySelectorAll(".row")) {
          row.ariaCurrent = String(Number(row.dataset.node) === node - 1);
        }
      } else {
        on.tab("node");
      }
      // A notebook's frame has no address of its own.
      if (location.protocol !== "about:") history.replaceState(null, "", `#node=${node - 1}`);
    },
    inspect(node) {
      view.tab = "node";
      on.select(node);
    },
    link(event) {
      if (location.protocol === "about:") event.preventDefault();
    },
    toggle(node) {
      if (!view.collapsed.delete(node)) view.collapsed.add(node);
      view.selected = view.chosen.node = node;
      open([node], node);
      fillPanel();
    },
    unfold(fold) {
      if (view.collapsed.has(fold.node)) on.toggle(fold.node);
      else open(unfold(view.run, view.moment, view.tree, fold), fold.node);
      // What is left of the fold comes after the new nodes, so with it in view they are too.
      const { children } = view.tree.nodes.get(fold.node);
      camera.reveal(children.at(-1), view.geometry.foldWidth);
    },
    unskip: (item) => open(unskip(view.run, item), item.above.node),
    filter() {
      view.pinned.clear();
      camera.follows = true;
      filter();
      refresh(true);
    },
    time(time) {
      view.chosen.time = time < view.run.calls ? time : null;
      refresh(true);
    },
    /** Sets `limit`, `downwards`, `text` or `actions`. */
    choose(name, value) {
      view.chosen[name] = value;
      camera.follows = true;
      plan(true);
      draw();
    },
    tab(name) {
      view.tab = name;
      fillPanel();
      byId("content").scrollTop = 0;
    },
    stateMode(name) {
      view.stateMode = name;
      on.tab("node");
    },
    fit() {
      camera.follows = true;
      camera.fit(view.layout);
    },
    zoomBy: camera.zoomBy,
    reset() {
      for (const name of Object.keys(view.chosen)) view.chosen[name] = null;
      view.pinned.clear();
      view.collapsed.clear();
      camera.follows = true;
      filter();
      refresh(false);
    },
    resize() {
      markChart = drawChart(view.run, view.matches, on.select);
      if (camera.follows) plan(true);
      draw();
    },
  };
  return { view, on };
}
