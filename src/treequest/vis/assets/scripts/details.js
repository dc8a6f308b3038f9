// The panel's tab for the selected node.
import { amount, count, counted, element, facts, nodeName, pagedList, scorePill } from "./dom.js";
import { asText, clock, nodeRow, trialCard } from "./lists.js";
import { showMarkup, wordsOf } from "./markup.js";
import { difference, passage } from "./passage.js";
import { actionOf, pathTo } from "./run.js";

export function nodeTab(view, on) {
  const { run, moment, selected: node } = view;
  const problems = moment.problemsAt(node);
  const section = (title, content) => content && [element("h2", {}, title), content];
  const steps = pathTo(run, node).slice(1).reverse();
  const stepRow = (step) => nodeRow(view, on, step, count(run.depth[step]));
  const notes = Object.entries(run.nodeAnnotations[node] ?? {}).map(([name, value]) => [name, asText(value)]);
  return [
    nodeHeading(view, on),
    stateSection(view, on),
    section("How it was reached, last step first", steps.length > 1 && pagedList(steps, stepRow, 8)),
    section("Details", node > 0 && nodeFacts(run, node)),
    section("What the algorithm believes now", posteriors(run, node)),
    section("Annotations", notes.length > 0 && facts(notes)),
    section("Other trials here", problems.length > 0 && pagedList(problems, (it) => trialCard(view, on, it), 5)),
  ].flat();
}

function nodeHeading({ run, moment, selected: node, collapsed, tree }, on) {
  let standing = "Where the search starts";
  if (node) {
    const rank = 1 + d3.sum(run.ranking, (other) => other < moment.size && run.score[other] > run.score[node]);
    const parent = run.parent[node];
    standing = node === moment.best ? "Best" : rank === 1 ? "Equal best" : `Rank ${count(rank)}`;
    standing += ` of ${count(moment.size - 1)}`;
    if (parent) standing += ` · parent ${run.format(run.score[parent])}`;
  }
  const hasChildren = tree.nodes.get(node)?.children.length > 0;
  const onclick = () => on.toggle(node);
  return element(
    "div.heading",
    {},
    node > 0 && scorePill(run, node),
    element(
      "div",
      {},
      element("a", { href: `#node=${node - 1}`, id: "link", title: "A link to this node", onclick: on.link },
        node ? `Node ${nodeName(node)}` : "Root"),
      element("div.note", {}, standing),
    ),
    hasChildren && element("button", { onclick }, collapsed.has(node) ? "Expand" : "Collapse"),
  );
}

function stateSection({ run, selected: node, stateMode, query }, on) {
  if (!node && !run.text[0]) return [];
  const parent = run.parent[node];
  const text = run.text[node];
  const modes = { State: () => (run.markup.has(node) ? showMarkup(text) : passage(text, query)) };
  if (parent > 0 || (node && run.text[0])) {
    modes["Changes from parent"] = () => difference(wordsOf(run, parent), wordsOf(run, node));
  }
  if (run.markup.has(node)) modes.Source = () => passage(text, query);
  const mode = stateMode in modes ? stateMode : "State";
  const choice = (name) => {
    return element("button", { ariaPressed: String(name === mode), onclick: () => on.stateMode(name) }, name);
  };
  const choices = Object.keys(modes).map(choice);
  const state = element("div", { id: "state" }, modes[mode]());
  return [choices.length > 1 && element("div.choices", {}, choices), state];
}

function nodeFacts(run, node) {
  const [start, end] = [run.start[node], run.end[node]];
  return facts([
    ["Score", String(run.score[node])],
    ["Action", actionOf(run, node)],
    ["Call", `${count(run.call[node])} of ${count(run.calls)}`],
    ["Depth", count(run.depth[node]) + (run.terminal.has(node) ? ", terminal" : "")],
    ["Cost", run.cost[node] && amount(run.cost[node])],
    ["Asked", clock(start)],
    ["Answered", clock(end)],
    ["Took", start && end && (end - start < 1000 ? `${end - start} ms` : counted((end - start) / 1000, "second"))],
    ["Trial", run.trial[node]],
  ]);
}

function posteriors(run, node) {
  if (!run.metrics[node]) return null;
  const [names, values] = run.metrics[node];
  return facts(d3.zip(run.metricNames[names], values.split(" ").map((value) => (value ? amount(Number(value)) : "–"))));
}
