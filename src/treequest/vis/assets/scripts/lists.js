// The panel's tabs about the whole search: ranking, actions and the run itself.
import { byId, element } from "./dom.js";
import { choices, facts, nodeRow, scorePill, section, table } from "./widgets.js";
import { amount, clock, costText, count, counted, isolated, joined, namedTexts } from "./words.js";

export const RANKINGS = { score: "By score", gain: "By gain" };

export function rankedNodes({ run, moment, matches, rankBy }) {
  const nodes = run.ranking.filter((node) => node < moment.size && (!matches || matches.nodes[node]));
  return rankBy === RANKINGS.gain ? d3.sort(nodes, (node) => -(run.gain[node] ?? -Infinity)) : nodes;
}

export function rankingTab(view, on) {
  const ranked = rankedNodes(view);
  const best = view.run.hasEstimates ? "best estimate" : "best";
  const order = `${view.rankBy === RANKINGS.gain ? "largest gain" : best} first`;
  const heading = `${counted(ranked.length, view.matches ? "matching node" : "node")}, ${order}`;
  const rows = (some) => some.map((node, place) => nodeRow(view, on, node, count(place + 1)));
  const choose = (rankBy) => on.tab("ranking", { rankBy });
  const switcher = view.run.hasGains && choices(Object.values(RANKINGS), view.rankBy, choose);
  return [element("div.bar", {}, element("h2", {}, heading), switcher), view.pager.list("ranking", ranked, 50, rows)];
}

function actionTotals(run, moment) {
  const totals = run.actions.map((name) => ({ name, nodes: [], trials: [] }));
  for (let node = 1; node < moment.size; node++) totals[run.action[node]]?.nodes.push(node);
  for (const trial of moment.trials) totals[trial.action].trials.push(trial);
  return d3.sort(totals, ({ nodes, trials }) => -nodes.length - trials.length).map(({ name, nodes, trials }) => ({
    name,
    calls: nodes.length + trials.length,
    failed: d3.sum(trials, (trial) => trial.status === "FAILED"),
    rejected: d3.sum(nodes, (node) => run.rejected.has(node)),
    scored: nodes.filter((node) => run.score[node] !== null),
    gains: nodes.map((node) => run.gain[node]).filter((gain) => gain !== null),
    cost: d3.sum(nodes, (node) => run.cost[node]) + d3.sum(trials, (trial) => trial.cost),
  }));
}

export function actionsTab({ run, moment }, on) {
  const totals = actionTotals(run, moment);
  const mean = ({ scored }) => {
    const value = d3.sum(scored, (node) => run.score[node] / scored.length);
    return !scored.length ? "–" : run.scoreFormat === ".0f" ? value.toFixed(1) : run.format(value);
  };
  const best = ({ scored }) => {
    const node = d3.greatest(scored, (each) => run.merit[each]);
    return node ? element("button.bare", { onclick: () => on.inspect(node) }, scorePill(run, node)) : "–";
  };
  const name = [run.isThoughts ? "Outcome" : "Action", (total) => isolated(total.name)];
  const tableOf = (...columns) => table([name, ...columns], totals, (total) => total.name);
  const calls = (total) => count(total.calls);
  if (run.isThoughts) return section("What became of the thoughts", tableOf(["Thoughts", calls], ["Mean value", mean]));
  const taken = tableOf(
    ["Calls", calls],
    ["Failed", (total) => count(total.failed)],
    run.rejected.size > 0 && ["Rejected", (total) => count(total.rejected)],
    totals.some(({ cost }) => cost) && ["Cost", ({ cost }) => (cost ? amount(cost) : "–")],
  );
  const better = ({ gains }) => `${count(d3.sum(gains, (gain) => gain > 0))} of ${count(gains.length)}`;
  const given = tableOf(["Mean", mean], ["Best", best], run.hasGains && ["Edits better", better]);
  const spent = costText(run, d3.sum(moment.evaluations, (evaluation) => evaluation.cost));
  const further = joined(counted(moment.evaluations.length, "further evaluation"), spent);
  return [
    section("What each action took", taken),
    moment.evaluations.length > 0 && element("p.note", {}, further),
    section(run.hasEstimates ? "What it gave, by estimate" : "What it gave", given),
  ];
}

export function aboutTab({ run }) {
  const { algorithm, created_at: drawn, treequest_version: version } = run.facts;
  const about = [["Algorithm", algorithm], ["Drawn", clock(Date.parse(drawn))], ["treequest", version]];
  const help = byId("help").content.cloneNode(true).children;
  return [section("This search", facts([...about, ...namedTexts(run.annotations)])), ...help];
}
