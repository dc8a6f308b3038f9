// Where the drawn items go. The most promising child stays in line with its parent, so the best path is straight.

export const BOX_HEIGHT = 24;
const CHARACTER = 6.6; // the width of one character of a label
const READABLE_SCALE = 0.85;
export const MOST_BY_DEFAULT = 160;

/** Sizes for a style {downwards, text, actions}. */
export function geometryOf(run, { downwards, text, actions }) {
  const pill = Math.max(44, 16 + 7.4 * d3.max([run.low, run.high, run.high / 3], (score) => run.format(score).length));
  const width = pill + (text ? 12 + CHARACTER * run.labelLength : 0);
  const actionLength = actions ? (d3.max(run.shortActions, (name) => name.length) ?? 0) : 0;
  const actionWidth = 5.8 * actionLength;
  const foldWidth = Math.max(width, downwards ? 62 : 100);
  return {
    downwards,
    text,
    actionLength,
    pill,
    width,
    foldWidth,
    widthOf: (item) => (item.folded ? foldWidth : item.node || run.label[0] ? width : pill),
    stepX: downwards ? Math.max(foldWidth, actionWidth + 4) + 12 : width + Math.max(72, actionWidth + 42),
    stepY: downwards ? BOX_HEIGHT + 36 : BOX_HEIGHT + 6,
  };
}

/** Gives each item its `x` and `y`, the middle of its left side. Returns the items and the size of the whole. */
export function layOut(tree, geometry) {
  const items = [];
  const nextLane = [];
  const waiting = [[tree.root, 0]];
  const rootSlack = geometry.width - geometry.widthOf(tree.root);
  // A fold that is wider than a node reaches under the edges to the next level.
  const overhangs = (item) => item.folded && !geometry.downwards && geometry.foldWidth > geometry.width;
  while (waiting.length) {
    const [head, firstLevel] = waiting.pop();
    const line = [];
    for (let item = head; item; item = item.children[0]) line.push(item);
    const levels = d3.range(firstLevel, firstLevel + line.length + (overhangs(line.at(-1)) ? 1 : 0));
    const lane = d3.max(levels, (level) => nextLane[level] ?? 0);
    line.forEach((item, step) => {
      const level = firstLevel + step;
      nextLane[level] = lane + 1;
      item.x = geometry.downwards ? geometry.stepX * lane : Math.max(0, geometry.stepX * level - rootSlack);
      item.y = geometry.stepY * (geometry.downwards ? level : lane);
      items.push(item);
      for (const child of item.children.slice(1).reverse()) waiting.push([child, level + 1]);
    });
  }
  const width = d3.max(items, (item) => item.x + geometry.widthOf(item));
  return { items, width, height: d3.max(items, (item) => item.y) + BOX_HEIGHT };
}

/** The scale at which a layout fills `room`. */
export const fittingScale = (layout, room) => Math.min(room.width / layout.width, room.height / layout.height, 1.25);

/** How many levels below the root can be read in `room`, keeping the last one for folds. */
export function readableLevels({ downwards, stepX, stepY, pill }, room) {
  const length = (downwards ? room.height : room.width) / READABLE_SCALE;
  return Math.max(1, Math.floor(downwards ? (length - BOX_HEIGHT) / stepY - 1 : (length - pill - stepX / 2) / stepX));
}

/** The largest limit whose tree, made by `foldAt(limit)`, can be read in `room` without zooming. */
export function readableLimit(foldAt, geometry, room, available) {
  let [low, high] = [1, available];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fittingScale(layOut(foldAt(middle), geometry), room) >= READABLE_SCALE) low = middle;
    else high = middle - 1;
  }
  return low;
}
