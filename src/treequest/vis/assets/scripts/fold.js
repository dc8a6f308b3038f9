// Folding: the few nodes that are drawn, and a summary of the many that are not.
import { share } from "./run.js";

const BINS = 12;

/**
 * The root of the drawn tree, with `nodes`, the `collapsed` ones and the junctions between them.
 * An item is {node, children, skipped}, or a fold {node, folded, best, bins} of the rest below `node`.
 */
export function foldTree(run, moment, nodes, collapsed = new Set()) {
  const shown = new Uint8Array(moment.size);
  const spanned = new Uint8Array(moment.size);
  spanned[0] = 1;
  for (const node of [...nodes, ...collapsed].filter((each) => each < moment.size)) {
    let junction = node;
    for (; !spanned[junction]; junction = run.parent[junction]) spanned[junction] = 1;
    shown[node] = shown[junction] = 1;
  }
  return gather(run, moment, shown, spanned, collapsed);
}

function gather(run, moment, shown, spanned, collapsed) {
  const root = { node: 0, children: [], skipped: 0 };
  const items = [root];
  // For each node, the item of its nearest drawn ancestor, or its own.
  const nearest = new Int32Array(moment.size);
  for (let node = 1; node < moment.size; node++) {
    nearest[node] = nearest[run.parent[node]];
    const above = items[nearest[node]];
    const open = !collapsed.has(above.node);
    if (open && shown[node]) {
      const item = { node, above, children: [], skipped: run.depth[node] - run.depth[above.node] - 1 };
      nearest[node] = items.push(item) - 1;
      above.children.push(item);
    } else if (!open || !spanned[node]) {
      above.fold ??= { node: above.node, above, children: [], folded: 0, best: node, bins: new Int32Array(BINS) };
      const { fold } = above;
      fold.folded++;
      if (run.score[node] !== null) fold.bins[Math.min(BINS - 1, Math.floor(share(run, run.score[node]) * BINS))]++;
      if (run.merit[node] > run.merit[fold.best]) fold.best = node;
    }
  }
  for (const item of items) {
    item.children.sort((a, b) => moment.byBestBelow(a.node, b.node));
    if (item.fold) item.children.push(item.fold);
  }
  return { root, nodes: new Map(items.map((item) => [item.node, item])), nearest: (node) => items[nearest[node]] };
}

/** The next nodes to draw when a fold is opened: its best node, and the most promising folded children. */
export function unfold(run, moment, tree, fold) {
  const hidden = d3
    .range(fold.node + 1, moment.size)
    .filter((node) => tree.nearest(node).node === fold.node && !tree.nodes.has(node));
  if (hidden.length <= 12) return hidden;
  const children = hidden.filter((node) => run.parent[node] === fold.node);
  return [fold.best, ...children.sort(moment.byBestBelow).slice(0, 8)];
}

/** Up to eight evenly spaced steps of those that the edge into `item` skips. */
export function unskip(run, item) {
  const stride = Math.ceil(item.skipped / 8);
  const steps = [];
  for (let node = run.parent[item.node]; node !== item.above.node; node = run.parent[node]) steps.push(node);
  return steps.filter((_, place) => place % stride === Math.floor(stride / 2));
}
