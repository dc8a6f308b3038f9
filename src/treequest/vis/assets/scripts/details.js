// The panel's tab for the selected node.
import { addressWith, hasAddress } from "./address.js";
import { element } from "./dom.js";
import { evaluationSections } from "./evaluations.js";
import { actionOf, outcomeOf, nodeName, pathTo } from "./run.js";
import { feedbackBlock, stateSection } from "./state.js";
import { trialList } from "./trials.js";
import { facts, gainMark, nodeRow, scorePill, section } from "./widgets.js";
import { amount, clock, count, duration, joined, namedTexts } from "./words.js";

export function nodeTab(view, on) {
  const { run, moment, selected: node } = view;
  const trials = moment.trialsAt(node);
  const steps = run.isThoughts ? [] : pathTo(run, node).slice(run.hasStart ? 0 : 1).reverse();
  const stepRows = (some) => some.map((step) => nodeRow(view, on, step, count(run.depth[step])));
  return [
    nodeHeading(view, on),
    stateSection(view, on),
    section(run.rejected.has(node) ? "Why it was rejected" : "Feedback", feedbackBlock(view, run.feedback[node])),
    evaluationSections(view),
    section("How it was reached, last step first", steps.length > 1 && view.pager.list("path", steps, 8, stepRows)),
    section("Details", node > 0 && !run.isThoughts && nodeFacts(run, node)),
    section("What the algorithm believes now", posteriors(run, node)),
    section("Annotations", node in run.nodeAnnotations && facts(namedTexts(run.nodeAnnotations[node]))),
    section("Other trials here", trials.length > 0 && trialList(view, on, "here", trials)),
  ];
}

function placeOf({ run, moment, selected: node }) {
  const isBest = node === moment.best;
  if (run.isThoughts) return node ? joined(isBest && "The output", outcomeOf(run, node)) : "The problem";
  if (run.rejected.has(node)) return "Rejected";
  if (!node && !run.hasStart) return "Where the search starts";
  const rivals = run.ranking.filter((other) => other > 0 && other < moment.size);
  const rank = 1 + d3.sum(rivals, (other) => run.merit[other] > run.merit[node]);
  const kept = rank > 1 || moment.leader ? "Kept, as no answer was confirmed better" : "No answer has beaten it";
  if (!node) return isBest ? kept : "The answer to beat";
  const isTop = rank === 1 && moment.best > 0 && run.merit[node] === run.merit[moment.best];
  const words = isTop ? (isBest ? "Best" : "Equal best") : `Rank ${count(rank)}`;
  const role = node === moment.leader ? "The leader, not returned" : isBest && !isTop && "Returned";
  // A repair's gain is on the last answer that had a score.
  const base = pathTo(run, run.parent[node]).findLast((step) => run.score[step] !== null);
  const baseName = base === run.parent[node] ? "parent" : "before its rejected parent,";
  const place = `${words} of ${count(rivals.length)}${run.hasEstimates ? " by estimate" : ""}`;
  return joined(role, place, base >= 0 && `${baseName} ${run.format(run.score[base])}`);
}

function nodeHeading(view, on) {
  const { run, selected: node, collapsed, tree } = view;
  const hasChildren = tree.nodes.get(node)?.children.length > 0;
  const href = addressWith({ node: node - 1 });
  const name = node ? `${run.isThoughts ? "Thought" : "Node"} ${nodeName(run, node)}` : run.hasStart ? "Start" : "Root";
  const onclick = (event) => hasAddress || event.preventDefault();
  return element(
    "div.heading",
    {},
    (node > 0 || run.hasStart) && scorePill(run, node),
    element(
      "div",
      {},
      element("a", { href, id: "link", title: "A link to this node", onclick }, name),
      run.gain[node] !== null && gainMark(run.gain[node]),
      hasChildren && element("button", { onclick: () => on.toggle(node) }, collapsed.has(node) ? "Expand" : "Collapse"),
      element("div.note", {}, placeOf(view)),
    ),
  );
}

function nodeFacts(run, node) {
  const [start, end] = [run.start[node], run.end[node]];
  return facts([
    [run.hasEstimates ? "Estimate" : "Score", run.score[node] !== null && String(run.score[node])],
    ["Action", actionOf(run, node)],
    ["Call", `${count(run.call[node])} of ${count(run.calls)}`],
    ["Depth", count(run.depth[node]) + (run.terminal.has(node) ? ", terminal" : "")],
    ["Same text as", node in run.duplicateOf && nodeName(run, run.duplicateOf[node])],
    ["Cost", run.cost[node] && `${amount(run.cost[node])} ${run.costUnit}`],
    ["Asked", clock(start)],
    ["Took", start && end > start && duration((end - start) / 1000)],
    ["Trial", run.trial[node]],
  ]);
}

function posteriors(run, node) {
  if (!run.metrics[node]) return null;
  const [names, values] = run.metrics[node];
  return facts(d3.zip(run.metricNames[names], values.split(" ").map((value) => (value ? amount(Number(value)) : "–"))));
}
