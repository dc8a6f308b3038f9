// What is on screen, and every way to change it. Each change redraws only the stages after it:
// data → filter → moment → plan → tree → selection → panel.
import { setAddress } from "./address.js";
import { makeCamera } from "./camera.js";
import { drawChart } from "./chart.js";
import { byId } from "./dom.js";
import { findMatches, searchedTexts } from "./filter.js";
import { foldTree, unfold, unskip } from "./fold.js";
import { showNotice } from "./header.js";
import { MOST_BY_DEFAULT, geometryOf, layOut, readableLevels, readableLimit } from "./layout.js";
import { RANKINGS, rankedNodes } from "./lists.js";
import { candidatesOf, legibilityOf, outlineOf } from "./outline.js";
import { fillPanel, revealMatch } from "./panel.js";
import { momentOf, pathTo, readRun } from "./run.js";
import { MODES } from "./state.js";
import { readFilter, showRun, showStatus } from "./status.js";
import { drawTree, markSelected } from "./tree.js";
import { matchingTrials } from "./trials.js";
import { makePager } from "./widgets.js";

export function makeViewer() {
  const camera = makeCamera();
  const view = {
    // The reader's choices. Null leaves one to the viewer: the best node, the latest call, what reads best.
    chosen: { node: null, time: null, limit: null, downwards: null, text: null, actions: null },
    pinned: new Set(),
    collapsed: new Set(),
    pager: makePager(() => fillPanel(view, on)),
    serial: 0, // counts the searches shown, so that nothing drawn for one is kept for the next
    isStepping: false, // through the matches, with Enter
  };
  let markChart, drawnIn;
  let filtering = null;

  /** Waits until a query can be matched in `run`. Texts that cannot be fetched now are tried at the next update. */
  async function loadSearched(run) {
    if (readFilter().query) await run.texts.load(searchedTexts(run)).catch(() => {});
  }

  function filter() {
    const wanted = readFilter();
    view.query = wanted.query;
    view.matches = findMatches(view.run, wanted);
    markChart = drawChart(view.run, view.matches, on.select);
  }

  function travel() {
    const { run, chosen } = view;
    view.moment = momentOf(run, Math.min(chosen.time ?? Infinity, run.calls));
    view.selected = chosen.node !== null && chosen.node < view.moment.size ? chosen.node : (view.moment.best ?? 0);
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
      const outline = outlineOf(run, candidates, readableLevels(geometry, room), chosen.limit ?? MOST_BY_DEFAULT);
      const foldAt = (limit) => foldTree(run, moment, outline.slice(0, limit));
      const limit = chosen.limit ?? readableLimit(foldAt, geometry, room, outline.length);
      return { downwards, text, actions, geometry, limit, outline: outline.slice(0, limit) };
    });
    view.style = d3.greatest(styles, (style) => legibilityOf(run, moment, style));
  }

  /** Redraws the tree. Unless the camera follows it, `anchor` stays where it is on the screen. */
  function draw(anchor = view.selected) {
    const before = view.tree?.nodes.get(anchor);
    const nodes = [...view.style.outline, ...view.pinned, view.selected];
    view.tree = foldTree(view.run, view.moment, nodes, view.collapsed);
    view.layout = layOut(view.tree, view.style.geometry);
    drawnIn = camera.room();
    drawTree(view, on);
    const after = view.tree.nodes.get(anchor);
    if (camera.follows) camera.fit(view.layout);
    else if (before && after) camera.hold(before, after);
    mark();
  }

  function mark() {
    markSelected(view.selected);
    markChart(view.moment, view.selected);
    showStatus(view, on);
  }

  function refresh(keepStyle) {
    travel();
    plan(keepStyle);
    draw();
    fillPanel(view, on);
  }

  function open(nodes, anchor) {
    nodes.forEach((node) => view.pinned.add(node));
    camera.follows = false;
    draw(anchor);
  }

  function forgetChoices() {
    byId("filters").reset();
    for (const name of Object.keys(view.chosen)) view.chosen[name] = null;
    view.pinned.clear();
    view.collapsed.clear();
    view.pager.reset();
    Object.assign(view, { isStepping: false, rankBy: RANKINGS.score });
    camera.follows = true;
  }

  const on = {
    /** Shows another search if `isNew`, and otherwise more of the same one. */
    async load(data, texts, isNew) {
      const run = readRun(data, texts);
      if (isNew) {
        forgetChoices();
        const stateMode = run.isFiles ? MODES.start : MODES.state;
        Object.assign(view, { serial: view.serial + 1, tab: "node", stateMode });
      } else {
        await loadSearched(run);
      }
      view.run = run;
      showRun(run);
      filter();
      refresh(!isNew && (!camera.follows || view.chosen.node !== null));
    },
    select(node) {
      const wasDrawn = node < view.moment.size && view.tree.nodes.has(node);
      const previous = view.selected;
      view.selected = view.chosen.node = node;
      setAddress({ node: node - 1 });
      showNotice("node", null);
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
      camera.reveal(view.tree.nodes.get(node), view.style.geometry.width);
      if (view.tab === "ranking") fillPanel(view, on);
      else on.tab("node");
    },
    inspect(node) {
      if (!(node < view.run.size)) return;
      view.tab = "node";
      on.select(node);
    },
    /** Stays on the node that is being read, though a better one may come. */
    stay() {
      if (view.tab === "node" && "live" in document.body.dataset) view.chosen.node ??= view.selected;
    },
    toggle(node) {
      if (!view.collapsed.delete(node)) view.collapsed.add(node);
      view.selected = view.chosen.node = node;
      open([node], node);
      fillPanel(view, on);
    },
    unfold(fold) {
      if (view.collapsed.has(fold.node)) on.toggle(fold.node);
      else open(unfold(view.run, view.moment, view.tree, fold), fold.node);
      // What is left of the fold comes after the new nodes, so with it in view they are too.
      const { children } = view.tree.nodes.get(fold.node);
      camera.reveal(children.at(-1), view.style.geometry.foldWidth);
    },
    unskip: (item) => open(unskip(view.run, item), item.above.node),
    async filter() {
      if (!view.matches) byId("found").textContent = "Searching…";
      const mine = (filtering = loadSearched(view.run));
      await mine;
      if (mine !== filtering) return;
      view.pinned.clear();
      view.isStepping = false;
      camera.follows = true;
      filter();
      refresh(true);
    },
    /** Goes `step` matches on, from the first and round again. With no node to go to, it shows the failures. */
    async nextMatch(step) {
      await filtering;
      const nodes = view.matches ? rankedNodes(view) : [];
      if (!nodes.length) return view.matches && matchingTrials(view).length > 0 && on.tab("trials");
      const place = view.isStepping ? nodes.indexOf(view.selected) : -1;
      Object.assign(view, { isStepping: true, stateMode: MODES.state });
      on.inspect(nodes.at(place < 0 ? Math.min(step, 0) : (place + step) % nodes.length));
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
    /** `settings` may have its `stateMode` or `rankBy`. */
    tab(name, settings) {
      Object.assign(view, { tab: name }, settings);
      view.pager.reset();
      byId("content").scrollTop = 0;
      fillPanel(view, on);
      revealMatch(view);
    },
    fit: () => camera.fit(view.layout),
    zoomBy: camera.zoomBy,
    reset() {
      forgetChoices();
      setAddress({ node: null });
      showNotice("node", null);
      filter();
      refresh(false);
    },
    resize() {
      const { width, height } = camera.room();
      if (width === drawnIn.width && height === drawnIn.height) return;
      markChart = drawChart(view.run, view.matches, on.select);
      if (camera.follows) plan(true);
      draw();
    },
  };
  return { view, on };
}
