// The controls and captions around the tree: reading them, and keeping them true.
import { byId, element, patch } from "./dom.js";
import { showSummary } from "./header.js";
import { rankedNodes } from "./lists.js";
import { outcomeOf, scoreText } from "./run.js";
import { matchingTrials } from "./trials.js";
import { costText, count, counted, isolated, joined } from "./words.js";

const MOST_DRAWN = 2000;
const DETAIL_STEPS = 100;

export function readFilter() {
  const limit = (id) => byId(id).valueAsNumber;
  return {
    query: byId("query").value.trim(),
    minScore: limit("min-score"),
    maxScore: limit("max-score"),
    minDepth: limit("min-depth"),
    maxDepth: limit("max-depth"),
    action: byId("action").selectedIndex > 0 ? byId("action").value : null,
  };
}

/** The detail slider is logarithmic, from one node to as many as can be drawn. */
export function detailScale(run) {
  return d3.scaleLog([1, Math.max(2, Math.min(run.size - 1, MOST_DRAWN))], [0, DETAIL_STEPS]);
}

export function showRun(run) {
  const option = (name, number) => {
    return element("option", { key: name, value: name, title: name }, isolated(run.shortActions[number]));
  };
  const every = element("option", { value: "" }, run.isThoughts ? "Every outcome" : "Every action");
  patch(byId("action"), [every, run.actions.map(option)]);
  byId("ramp").style.background = `linear-gradient(to right, ${[run.ramp[0], ...run.ramp]})`;
  byId("low").textContent = run.format(run.low);
  byId("high").textContent = run.format(run.high);
  byId("scale").hidden = run.score.every((score) => score === null);
  byId("estimated").hidden = !run.hasEstimates;
  byId("legend").hidden = run.size === 1;
  byId("time").max = run.calls;
  byId("search").classList.toggle("thoughts", run.isThoughts);
  byId("search").classList.toggle("rejects", run.rejected.size > 0);
}

function summaryOfThoughts({ run, moment }) {
  const outcomes = d3.rollup(d3.range(1, moment.size), (nodes) => nodes.length, (node) => outcomeOf(run, node));
  return joined(
    moment.best ? `output in ${counted(run.depth[moment.best], "step")}` : "no output",
    counted(moment.size - 1, "thought"),
    ...["kept", "dropped"].map((name) => outcomes.has(name) && `${count(outcomes.get(name))} ${name}`),
    outcomes.has("solution") && counted(outcomes.get("solution"), "solution"),
  );
}

function summaryOfCalls({ run, moment }) {
  const { best } = moment;
  const statuses = d3.rollup(moment.trials, (trials) => trials.length, (trial) => trial.status.toLowerCase());
  statuses.set("rejected", d3.sum(run.rejected, (node) => node > 0 && node < moment.size));
  const tally = (word) => statuses.get(word) && `${count(statuses.get(word))} ${word}`;
  const others = d3.sum([...moment.trials, ...moment.evaluations], (each) => each.cost);
  const cost = d3.sum(run.cost.slice(0, moment.size)) + others;
  const added = moment.time === run.calls ? run.added : 0;
  const found = best ? `at call ${count(run.call[best])}` : "(the start)";
  const nothing = moment.size > 1 ? "no accepted answer" : "no answer";
  return joined(
    best === null ? nothing : `best ${scoreText(run, best)}${run.scoreUnit && ` ${run.scoreUnit}`} ${found}`,
    run.minimize && "lower is better",
    counted(moment.time - added, "call"),
    added && `${count(added)} added`,
    ...["rejected", "failed", "cancelled", "running", "unfinished"].map(tally),
    costText(run, cost),
  );
}

function showFound(view, on) {
  if (!view.matches) return patch(byId("found"), []);
  const nodes = rankedNodes(view);
  const place = view.isStepping ? nodes.indexOf(view.selected) : -1;
  const failures = matchingTrials(view).filter((trial) => trial.status === "FAILED").length;
  const onclick = () => on.tab("trials");
  const toFailures = element("button.link", { type: "button", onclick }, counted(failures, "failure"));
  const words = place < 0 ? `${count(nodes.length)} found` : `${count(place + 1)} of ${count(nodes.length)}`;
  patch(byId("found"), [words, failures > 0 && [" · ", toFailures]]);
}

export function showStatus(view, on) {
  const { run, moment, tree, style } = view;
  const findings = moment.time === run.calls ? run.findings : [];
  showSummary(run.isThoughts ? summaryOfThoughts(view) : summaryOfCalls(view), findings);
  showFound(view, on);
  const failed = d3.sum(moment.trials, (trial) => trial.status === "FAILED");
  patch(byId("trial-count"), [failed && count(failed)]);
  byId("drawn").textContent = `${count(tree.nodes.size - 1)} of ${count(moment.size - 1)} drawn`;
  byId("detail").value = detailScale(run)(style.limit);
  byId("time").value = moment.time;
  byId("now").textContent = `${run.isThoughts ? "thought" : "call"} ${count(moment.time)} of ${count(run.calls)}`;
  for (const name of ["downwards", "text", "actions"]) byId(name).ariaPressed = String(style[name]);
}
