// A search as columns. Nodes are positions: 0 is the root, and a parent comes before its children.

/** The page's data, with the depths and the ranking worked out. Its long texts are numbers in `texts`. */
export function readRun(data, texts) {
  const run = { ...data, ...data.nodes, texts, size: data.nodes.parent.length, format: d3.format(data.scoreFormat) };
  run.depth = new Int32Array(run.size);
  for (let node = 1; node < run.size; node++) run.depth[node] = run.depth[run.parent[node]] + 1;
  // Higher is better, whatever the user's sign. A node with no score is below all others.
  run.merit = Float64Array.from(run.score, (score) => (score === null ? -Infinity : run.minimize ? -score : score));
  run.ranking = d3.sort(d3.range(run.hasStart ? 0 : 1, run.size), (it) => -run.merit[it], (it) => it !== run.best);
  for (const name of ["markup", "terminal", "rejected"]) run[name] = new Set(data[name]);
  run.hasGains = run.gain.some((gain) => gain !== null);
  run.trialsAt = d3.group(run.trials, (trial) => trial.parent);
  run.evaluationsOf = d3.group(run.evaluations, (evaluation) => evaluation.node);
  return run;
}

/** The search as it stood after `time` calls. */
export function momentOf(run, time) {
  const size = d3.bisectRight(run.call, time);
  // What a search returns need not have the highest score: a lucky one may have failed its verdict.
  const isDecided = run.isThoughts || time === run.calls;
  const returned = isDecided && run.best < size ? run.best : null;
  const leader = isDecided ? run.leader : null;
  const merit = (node) => (node === returned ? Infinity : node === leader ? Number.MAX_VALUE : run.merit[node]);
  const outranks = (a, b) => merit(a) > merit(b) || (merit(a) === merit(b) && a < b);
  // The best node in each node's subtree, itself included.
  const bestBelow = Int32Array.from({ length: size }, (_, node) => node);
  for (let node = size - 1; node > 0; node--) {
    const parent = run.parent[node];
    if (outranks(bestBelow[node], bestBelow[parent])) bestBelow[parent] = bestBelow[node];
  }
  const best = isDecided ? returned : run.merit[bestBelow[0]] > -Infinity ? bestBelow[0] : null;
  const happened = (event) => event.call <= time;
  return {
    time,
    size,
    best,
    leader, // the answer that led at the end, if another was returned
    bestPath: new Set(best === null ? [] : pathTo(run, best)),
    /** A comparison that puts first the sibling that leads to the best answer. */
    byBestBelow: (a, b) => (outranks(bestBelow[a], bestBelow[b]) ? -1 : 1),
    trials: run.trials.filter(happened),
    trialsAt: (node) => run.trialsAt.get(node)?.filter(happened) ?? [],
    evaluations: run.evaluations.filter(happened),
  };
}

export function childrenOf(run, moment, parent) {
  return d3.range(parent + 1, moment.size).filter((node) => run.parent[node] === parent).sort(moment.byBestBelow);
}

/** The nodes from the root to `node`. */
export function pathTo(run, node) {
  const path = [];
  for (let step = node; step >= 0; step = run.parent[step]) path.push(step);
  return path.reverse();
}

export const actionOf = (run, node) => run.actions[run.action[node]] ?? "";
export const shortActionOf = (run, node) => run.shortActions[run.action[node]] ?? "";
export const nodeName = (run, node) => (node ? `#${node - 1}` : run.hasStart ? "start" : "root");

/** What became of a thought: kept, dropped, solution or unjudged. Other searches have none. */
export const outcomeOf = (run, node) => (run.isThoughts ? actionOf(run, node) : "");

export const evaluationsOf = (run, node) => run.evaluationsOf.get(run.duplicateOf[node] ?? node) ?? [];

export function scoreText(run, node) {
  if (run.score[node] !== null) return run.format(run.score[node]);
  if (run.rejected.has(node)) return "✗";
  return node ? (outcomeOf(run, node) === "solution" ? "✓" : "–") : "root";
}

/** Where a score lies between the lowest and the highest, from 0 to 1. Halving keeps huge spans finite. */
export function share(run, score) {
  return run.low < run.high ? (score / 2 - run.low / 2) / (run.high / 2 - run.low / 2) : 0.5;
}

/** A state's parts, each {name, id, isExact}. One that is all of a piece has a single part, with no name. */
export function fieldsOf(run, node) {
  const state = run.state[node] ?? [];
  if (!Array.isArray(state)) return [{ name: null, id: state, isExact: true }];
  return state.map(([name, id, isExact]) => ({ name, id, isExact }));
}

/** The numbers of all the texts that a node has. */
export function textsOf(run, node) {
  return [...fieldsOf(run, node).map(({ id }) => id), run.feedback[node]].filter((id) => id !== null);
}
