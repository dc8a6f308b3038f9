// The controls and captions around the tree: reading them, and keeping them true.
import { amount, byId, count, counted, element } from "./dom.js";

const MOST_DRAWN = 2000;
const DETAIL_STEPS = 100;

export function readFilter() {
  const limit = (id) => byId(id).valueAsNumber;
  return {
    query: byId("query").value,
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
  const listed = new Set(Array.from(byId("action").options, (option) => option.value).slice(1));
  const unlisted = run.actions.filter((name) => !listed.has(name));
  byId("action").append(...unlisted.map((name) => element("option", { value: name }, name)));
  byId("ramp").style.background = `linear-gradient(to right, ${[run.ramp[0], ...run.ramp]})`;
  byId("low").textContent = run.format(run.low);
  byId("high").textContent = run.format(run.high);
  byId("legend").hidden = run.size === 1;
  byId("time").max = run.calls;
}

export function showStatus({ run, moment, matches, tree, style }) {
  const withStatus = (status) => moment.problems.filter((trial) => trial.status === status).length;
  const [failed, running] = [withStatus("FAILED"), withStatus("RUNNING")];
  const cost = d3.sum(run.cost.slice(0, moment.size)) + d3.sum(moment.problems, (trial) => trial.cost);
  const { best } = moment;
  const summary = [
    best ? `best ${run.format(run.score[best])} at call ${count(run.call[best])}` : "no answer yet",
    counted(moment.size - 1, "node"),
    failed && `${count(failed)} failed`,
    running && `${count(running)} running`,
    cost && `cost ${amount(cost)}`,
  ];
  byId("summary").textContent = summary.filter(Boolean).join(" · ");
  byId("problem-count").textContent = failed + running ? count(failed + running) : "";
  byId("drawn").textContent = `${count(tree.nodes.size - 1)} of ${count(moment.size - 1)} drawn`;
  byId("found").textContent = matches ? `${count(d3.sum(matches.subarray(0, moment.size)))} found` : "";
  byId("detail").value = detailScale(run)(style.limit);
  byId("time").value = moment.time;
  byId("now").textContent = `call ${count(moment.time)} of ${count(run.calls)}`;
  for (const name of ["downwards", "text", "actions"]) byId(name).ariaPressed = String(style[name]);
}
