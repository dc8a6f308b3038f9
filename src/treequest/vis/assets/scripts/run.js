// A search as columns. Nodes are positions: 0 is the root, and a parent comes before its children.

/** The page's data, with the order of the calls and the ranking worked out. */
export function readRun(data) {
  const run = { ...data, ...data.nodes, size: data.nodes.parent.length, format: d3.format(data.scoreFormat) };
  run.depth = new Int32Array(run.size);
  for (let node = 1; node < run.size; node++) run.depth[node] = run.depth[run.parent[node]] + 1;
  run.ranking = d3.range(1, run.size).sort((a, b) => run.score[b] - run.score[a] || a - b);
  run.markup = new Set(data.markup);
  run.terminal = new Set(data.terminal);
  run.problemsAt = d3.group(run.problems, (trial) => trial.parent);
  numberCalls(run);
  return run;
}

/** The timeline counts answers and failures as they came. `call[node]` is when a node appeared. */
function numberCalls(run) {
  const failuresAfter = new Int32Array(run.size);
  let failures = 0;
  for (const trial of run.problems) {
    if (trial.status === "FAILED") {
      failures++;
      failuresAfter[trial.answersBefore]++;
    }
    trial.call = trial.answersBefore + failures;
  }
  run.call = new Int32Array(run.size);
  for (let node = 1; node < run.size; node++) run.call[node] = run.call[node - 1] + failuresAfter[node - 1] + 1;
  run.calls = run.size - 1 + failures;
}

/** The search as it stood after `time` calls. */
export function momentOf(run, time) {
  const size = d3.bisectRight(run.call, time);
  // The best node in each node's subtree, itself included; the root has no score of its own.
  const leader = Int32Array.from({ length: size }, (_, node) => node);
  for (let node = size - 1; node > 0; node--) {
    const parent = run.parent[node];
    if (!leader[parent] || outranks(run, leader[node], leader[parent])) leader[parent] = leader[node];
  }
  const happened = (trial) => (trial.status === "RUNNING" ? time === run.calls : trial.call <= time);
  return {
    time,
    size,
    leader,
    best: leader[0],
    bestPath: new Set(pathTo(run, leader[0])),
    problems: run.problems.filter(happened),
    problemsAt: (node) => run.problemsAt.get(node)?.filter(happened) ?? [],
  };
}

const outranks = (run, a, b) => run.score[a] > run.score[b] || (run.score[a] === run.score[b] && a < b);

/** A comparison that puts first the sibling that leads to the best answer. */
export const byPromise = (run, moment) => (a, b) => (outranks(run, moment.leader[a], moment.leader[b]) ? -1 : 1);

export function childrenOf(run, moment, parent) {
  return d3.range(parent + 1, moment.size).filter((node) => run.parent[node] === parent).sort(byPromise(run, moment));
}

/** The nodes from the root to `node`. */
export function pathTo(run, node) {
  const path = [];
  for (let step = node; step >= 0; step = run.parent[step]) path.push(step);
  return path.reverse();
}

export const actionOf = (run, node) => run.actions[run.action[node]] ?? "";

/** Where a score lies between the lowest and the highest, from 0 to 1. Halving keeps huge spans finite. */
export function share(run, score) {
  return run.low < run.high ? (score / 2 - run.low / 2) / (run.high / 2 - run.low / 2) : 0.5;
}
