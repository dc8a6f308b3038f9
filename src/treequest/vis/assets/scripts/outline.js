// The order in which nodes are drawn as there is room for more.

const SHORT_RUN = 2; // a longer run of ancestors becomes one dashed edge
const TRIES = 400;

/** The nodes that may be drawn, the most telling first. */
export function candidatesOf(run, moment, matches) {
  const busy = moment.trials.filter((trial) => trial.status === "RUNNING").map((trial) => trial.parent);
  const wanted = (node) => node > 0 && node < moment.size && (!matches || matches.nodes[node]);
  return [moment.best, moment.leader, ...busy.slice(0, 4)].concat(run.order).filter(wanted);
}

/**
 * About `limit` nodes: candidates, each after the ancestors that connect it. Those that keep the drawn tree within
 * `levels` go first, or one deep line would use up the window and leave its rivals out.
 */
export function outlineOf(run, candidates, levels, limit) {
  const outline = [];
  const above = new Map([[0, -1]]); // each drawn node's nearest drawn ancestor
  const below = new Map([[0, 0]]); // for each node on a drawn edge, the node at the edge's end

  const lineOf = (node) => (node ? [node, ...lineOf(above.get(node))] : []);
  const deepestVia = (top) => d3.max(outline.map(lineOf), (line) => (line.includes(top) ? line.length : 0));

  function draw(node) {
    if (above.has(node)) return;
    let parent = node;
    const end = below.get(node);
    for (; !above.has(parent); parent = run.parent[parent]) below.set(parent, node);
    above.set(node, parent);
    if (end) above.set(end, node);
    outline.push(node);
  }

  function add(node, maxLevels) {
    const path = [];
    let junction = node;
    for (; !below.has(junction); junction = run.parent[junction]) path.push(junction);
    const end = below.get(junction);
    const spare = maxLevels === Infinity ? Infinity : maxLevels - lineOf(end).length;
    const sinksTooFar = () => end !== junction && spare < Infinity && deepestVia(end) >= maxLevels;
    if (spare < Math.min(1, path.length) || sinksTooFar()) return;
    [junction, ...(path.length <= Math.min(SHORT_RUN + 1, spare) ? path.reverse() : [node])].forEach(draw);
  }

  for (const node of candidates.slice(0, TRIES)) if (outline.length < Math.min(limit, TRIES)) add(node, levels);
  for (let next = 0; next < candidates.length && outline.length < limit; next++) add(candidates[next], Infinity);
  return outline;
}

/** How much a style shows: at best the whole tree; else many nodes beside their parents, the best path, and text. */
export function legibilityOf(run, moment, { outline, text, downwards }) {
  const onBestPath = outline.filter((node) => moment.bestPath.has(node)).length;
  const whole = outline.length === moment.size - 1 ? 3 : 1;
  const textWeight = run.isThoughts ? 20 : 1.7; // a thought has little to show but its words
  const legible = (text && run.labelLength ? textWeight : 1) * (downwards ? 1 : 1.3);
  const drawn = new Set([0, ...outline]);
  const nodes = 1 + d3.sum(outline, (node) => (drawn.has(run.parent[node]) ? 1 : 0.4));
  return whole * nodes * (onBestPath + 1) * legible;
}
