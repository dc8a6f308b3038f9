// Draws the folded tree.
import { BOX_HEIGHT } from "./layout.js";
import { actionOf, outcomeOf, nodeName, scoreText, shortActionOf } from "./run.js";
import { textColor } from "./widgets.js";
import { count, counted, isolated, joined, signed } from "./words.js";

const HALF = BOX_HEIGHT / 2;

/** `on` has inspect(node), toggle(node), unfold(fold) and unskip(item). */
export function drawTree({ run, moment, matches, style: { geometry }, layout }, on) {
  const scene = d3.select("#scene");
  scene.selectChildren().remove();
  const layer = (name, items, tag = "g") => scene.append("g").selectAll().data(items).join(tag).attr("class", name);
  const placed = (name, items) => layer(name, items).attr("transform", (item) => `translate(${item.x},${item.y})`);
  const onBestPath = (item) => !item.folded && moment.bestPath.has(item.node);
  const nodes = layout.items.filter((item) => !item.folded);

  layer("edge", d3.sort(layout.items.slice(1), onBestPath), "path")
    .classed("best", onBestPath)
    .classed("dashed", (item) => item.skipped || item.folded)
    .attr("d", (item) => elbow(item, geometry));

  const labelled = geometry.actionLength ? nodes.filter((item) => item.node && !item.skipped) : [];
  layer("action", labelled, "text")
    .attr("x", (item) => item.x + (geometry.downwards ? geometry.pill / 2 + 5 : -6))
    .attr("y", (item) => item.y - (geometry.downwards ? HALF + 6 : 4))
    .attr("text-anchor", geometry.downwards ? "start" : "end")
    .text((item) => isolated(shortActionOf(run, item.node)));

  drawSkips(placed("skip", nodes.filter((item) => item.skipped)), geometry).on("click", (_, item) => on.unskip(item));
  drawFolds(placed("fold", layout.items.filter((item) => item.folded)), run, geometry)
    .on("click", (_, item) => on.unfold(item));
  drawNodes(placed("node", nodes), run, moment, geometry)
    .classed("best", onBestPath)
    .classed("faded", (item) => matches && item.node && !matches.nodes[item.node])
    .on("click", (_, item) => on.inspect(item.node))
    .on("dblclick", (_, item) => on.toggle(item.node));
}

export function markSelected(node) {
  d3.selectAll("#scene .selected").classed("selected", false).attr("aria-selected", null);
  d3.select(`#at${node - 1}`).classed("selected", true).attr("aria-selected", true);
  d3.select("#tree").attr("aria-activedescendant", `at${node - 1}`);
}

function elbow({ x, y, above }, { downwards, widthOf, pill }) {
  if (downwards) {
    const [from, to, turn] = [above.x + pill / 2, x + pill / 2, above.y + HALF + 9];
    const bend = from === to ? "" : `V${turn}H${to - 6}q6,0 6,6`;
    return `M${from},${above.y + HALF}${bend}V${y - HALF}`;
  }
  const bend = above.y === y ? "" : `h14V${y - 7}q0,7 7,7`;
  return `M${above.x + widthOf(above)},${above.y}${bend}H${x}`;
}

function addBox(groups, name, x, width, height = BOX_HEIGHT, radius = 6) {
  const box = groups.append("rect").attr("class", name).attr("rx", radius);
  return box.attr("x", x).attr("y", -height / 2).attr("width", width).attr("height", height);
}

const addText = (groups, name, x, text) => groups.append("text").attr("class", name).attr("x", x).text(text);

function drawNodes(groups, run, moment, { downwards, width, widthOf, pill, text }) {
  groups.attr("id", ({ node }) => `at${node - 1}`).attr("role", "treeitem");
  groups.attr("aria-level", ({ node }) => run.depth[node] + 1);
  groups.classed("rejected", ({ node }) => run.rejected.has(node));
  for (const name of ["kept", "dropped", "solution"]) groups.classed(name, ({ node }) => outcomeOf(run, node) === name);
  groups.append("title").text(({ node }) => tooltip(run, node));
  addBox(groups, "halo", -4, (item) => widthOf(item) + 8, BOX_HEIGHT + 8, 9);
  addBox(groups, "card", 0, widthOf);
  addBox(groups, "swatch", 0, pill).style("fill", ({ node }) => run.color[node]);
  addBox(groups, "outline", 0, widthOf);
  addText(groups, "score", pill / 2, ({ node }) => scoreText(run, node))
    .style("fill", ({ node }) => run.color[node] && textColor(run.color[node]));
  const label = ({ node }) => isolated(run.label[node]);
  if (text) addText(groups, "label", pill + 6, label).each(squeezeInto(width - pill - 10));
  const caption = (kind, at, words) => addText(groups.filter(({ node }) => node === at), kind, 2, words).attr("y", -22);
  caption("star", moment.best || null, downwards ? "★" : run.isThoughts ? "★ output" : "★ best");
  caption("leader", moment.leader, "leader").attr("x", downwards ? -20 : 2);
  caption("start", run.hasStart && 0, moment.best === 0 ? "★ start" : "start");

  for (const [status, sign, y] of [["FAILED", "✕", -HALF], ["RUNNING", "▶", HALF]]) {
    const number = ({ node }) => moment.trialsAt(node).filter((trial) => trial.status === status).length;
    const badges = groups.filter(number).append("g").attr("class", `badge ${status.toLowerCase()}`);
    badges.attr("transform", (item) => `translate(${widthOf(item) + 1},${y * 0.85})`);
    addBox(badges, "", -6, (item) => 17 + 5.6 * count(number(item)).length, 13, 6.5);
    addText(badges, "", -2, (item) => sign + count(number(item)));
    badges.append("title").text((item) => `${counted(number(item), "call")} ${status.toLowerCase()} here`);
  }
  return groups;
}

function tooltip(run, node) {
  const [score, gain] = [run.score[node], run.gain[node]];
  const noun = run.hasEstimates ? "estimate" : "score";
  const facts = [score !== null && `${noun} ${score}`, gain !== null && `gain ${signed(gain)}`];
  const heading = joined(nodeName(run, node), actionOf(run, node), run.rejected.has(node) && "rejected", ...facts);
  return `${heading}\n${isolated(run.label[node])}`;
}

/** Labels are cut by characters, and those of some scripts are wider than the font's. */
function squeezeInto(width) {
  return function () {
    if (/[\u2600-\uffff]/.test(this.textContent) && this.getComputedTextLength() > width) {
      d3.select(this).attr("textLength", width).attr("lengthAdjust", "spacingAndGlyphs");
    }
  };
}

function drawFolds(groups, run, { foldWidth, text }) {
  const isScored = (fold) => run.score[fold.best] !== null;
  const best = (fold) => (isScored(fold) ? ` ${run.minimize ? "down" : "up"} to ${scoreText(run, fold.best)}` : "");
  const words = (fold) => `+${count(fold.folded)}${text ? best(fold) : ""}`;
  const wordsWidth = (fold) => 18 + 6.4 * words(fold).length;
  const hasBars = (fold) => fold.folded > 5 && isScored(fold) && wordsWidth(fold) + 40 <= foldWidth + 6;
  const width = (fold) => Math.max(44, wordsWidth(fold) + (hasBars(fold) ? 40 : 0));
  groups.append("title").text((fold) => `${counted(fold.folded, "folded node")}${best(fold)}. Click to open.`);
  addBox(groups, "", 0, width, 20, 10);
  addText(groups, "", 8, words);
  groups.filter(hasBars).append("path").attr("d", (fold) => {
    const tallest = d3.max(fold.bins);
    const bar = (size, bin) => `M${wordsWidth(fold) - 1 + 3 * bin},6v${size ? -1.5 - (10 * size) / tallest : -0.4}`;
    return Array.from(fold.bins, bar).join("");
  });
  return groups;
}

function drawSkips(groups, { downwards, pill }) {
  const words = (item) => `⋯${count(item.skipped)}`;
  const width = (item) => 14 + 5.8 * words(item).length;
  const chips = groups.append("g");
  chips.attr("transform", downwards ? `translate(${pill / 2},${-HALF - 15})` : "translate(-30,0)");
  addBox(chips, "", (item) => -width(item) / 2, width, 15, 7.5);
  addText(chips, "", 0, words);
  groups.append("title").text((item) => `${counted(item.skipped, "step")} in between. Click to open.`);
  return groups;
}
