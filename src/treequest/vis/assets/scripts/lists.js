// The panel's tabs about the whole search: ranking, actions, trials and the run itself.
import { amount, byId, count, counted, element, facts, nodeName, pagedList, scorePill } from "./dom.js";
import { passage } from "./passage.js";
import { actionOf } from "./run.js";

export const clock = (time) => time && d3.timeFormat("%Y-%m-%d %H:%M:%S")(new Date(time));

/** A button that selects `node`, with `lead` in its first column. */
export function nodeRow({ run, selected }, on, node, lead) {
  const row = element(
    "button.row",
    { onclick: () => on.select(node), ariaCurrent: String(node === selected) },
    element("span.lead", {}, lead),
    scorePill(run, node),
    element("span.words", {}, run.label[node]),
    element("span.aside", {}, `${actionOf(run, node)} ${nodeName(node)}`),
  );
  row.dataset.node = node - 1;
  return row;
}

export function rankedNodes({ run, moment, matches }) {
  return run.ranking.filter((node) => node < moment.size && (!matches || matches[node]));
}

export function rankingTab(view, on) {
  const ranked = rankedNodes(view);
  const heading = view.matches ? `${counted(ranked.length, "matching node")}, best first` : "Best first";
  const row = (node, place) => nodeRow(view, on, node, count(place + 1));
  return [element("h2", {}, heading), pagedList(ranked, row)];
}

export function actionsTab({ run, moment }, on) {
  const totals = run.actions.map((name) => ({ name, nodes: [], failed: 0, cost: 0 }));
  for (let node = 1; node < moment.size; node++) {
    const total = totals[run.action[node]];
    if (!total) continue;
    total.nodes.push(node);
    total.cost += run.cost[node];
  }
  for (const trial of moment.problems) {
    totals[trial.action].failed += trial.status === "FAILED";
    totals[trial.action].cost += trial.cost;
  }
  const cells = (tag, values) => element("tr", {}, values.map((value) => element(tag, {}, value)));
  const rows = d3.sort(totals, ({ nodes, failed }) => -nodes.length - failed).map(({ name, nodes, failed, cost }) => {
    const best = d3.greatest(nodes, (node) => run.score[node]);
    const mean = d3.sum(nodes, (node) => run.score[node] / nodes.length);
    const meanText = run.scoreFormat === ".0f" ? mean.toFixed(1) : run.format(mean);
    const toBest = best ? element("button.bare", { onclick: () => on.select(best) }, scorePill(run, best)) : "–";
    const calls = count(nodes.length + failed);
    return cells("td", [name, calls, count(failed), best ? meanText : "–", toBest, amount(cost)]);
  });
  const head = cells("th", ["Action", "Calls", "Failed", "Mean", "Best", "Cost"]);
  return [element("h2", {}, "What each action gave"), element("table", {}, head, rows)];
}

export function trialCard({ run }, on, trial) {
  const status = trial.status.toLowerCase();
  const parent = element("button.link", { onclick: () => on.select(trial.parent) }, nodeName(trial.parent));
  const when = [clock(trial.start), trial.cost && `cost ${amount(trial.cost)}`].filter(Boolean).join(" · ");
  return element(
    "div.trial",
    {},
    element("div", {}, element(`span.status.${status}`, {}, status), run.actions[trial.action], " on ", parent),
    element("div.note", {}, when),
    trial.error && passage(trial.error, "", 2000),
    trial.reply && element("details", {}, element("summary", {}, "Its reply"), passage(trial.reply, "", 2000)),
  );
}

export function trialsTab(view, on) {
  const groups = d3.group(view.moment.problems, (trial) => trial.status);
  if (!groups.size) return [element("p.note", {}, "No trial is running, and none has failed.")];
  const headings = { RUNNING: "running", FAILED: "failed", CANCELLED: "cancelled", INVALID: "no longer needed" };
  return Object.entries(headings).filter(([status]) => groups.has(status)).flatMap(([status, words]) => [
    element("h2", {}, `${count(groups.get(status).length)} ${words}`),
    pagedList(groups.get(status).reverse(), (trial) => trialCard(view, on, trial), 20),
  ]);
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 1));

export function aboutTab({ run }) {
  const notes = Object.entries(run.annotations).map(([name, value]) => [name, asText(value)]);
  const { algorithm, created_at: drawn, treequest_version: version } = run.facts;
  return [
    element("h2", {}, "This search"),
    facts([["Algorithm", algorithm], ["Drawn", clock(Date.parse(drawn))], ["treequest", version], ...notes]),
    byId("help").content.cloneNode(true),
  ];
}
