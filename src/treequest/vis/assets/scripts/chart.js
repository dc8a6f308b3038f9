// Score against calls: every answer, the best so far, the failures, and the path to the selected node.
import { byId } from "./dom.js";
import { pathTo, share } from "./run.js";
import { amount } from "./words.js";

const PLOT = { left: 62, right: 24, top: 10, bottom: 22 };

/** Draws what does not change with the time or the selection, and returns a function that marks those. */
export function drawChart(run, matches, select) {
  const { clientWidth: width, clientHeight: height } = byId("chart");
  const x = d3.scaleLinear([0, Math.max(1, run.calls)], [PLOT.left, width - PLOT.right]);
  const floor = height - PLOT.bottom;
  const y = (score) => floor - 9 - share(run, score) * (floor - 9 - PLOT.top);
  const point = (node) => [x(run.call[node]), run.score[node] === null ? floor - 3 : y(run.score[node])];
  const scored = d3.range(run.size).filter((node) => run.score[node] !== null);
  drawAnswers(run, scored, matches, point, width, height);

  const svg = d3.select("#chart svg");
  svg.selectChildren().remove();
  drawAxis(svg, d3.axisBottom(x), width / 110, true, [0, floor]);
  const levels = scored.length ? new Set([run.low, run.high]) : [];
  const level = svg.append("g").attr("class", "axis").selectAll().data(levels).join("text").text(run.format);
  level.attr("x", PLOT.left - 8).attr("y", y).attr("dy", "0.35em").attr("text-anchor", "end");

  const failed = run.trials.filter((trial) => trial.status === "FAILED").map((trial) => trial.call);
  const unscored = [...failed, ...Array.from(run.rejected, (node) => run.call[node])];
  const ticks = new Set(unscored.map((call) => `M${Math.round(x(call))},${floor}v-5`));
  svg.append("path").attr("class", "failures").attr("d", [...ticks].join(""));
  const records = [];
  // The values of thoughts at different depths do not compete.
  for (const node of run.isThoughts ? [] : scored) {
    if (!records.length || run.merit[node] > run.merit[records.at(-1)]) records.push(node);
  }
  const steps = records.length ? [...records.map(point), [x(run.calls), y(run.score[records.at(-1)])]] : [];
  svg.append("path").attr("class", "record").attr("d", d3.line().curve(d3.curveStepAfter).digits(1)(steps));
  const lineage = svg.append("path").attr("class", "lineage");
  const stops = svg.append("g").attr("class", "stops");
  const future = svg.append("rect").attr("class", "future").attr("height", floor);
  const ring = svg.append("circle").attr("class", "ring").attr("r", 6);

  svg.on("click", (event) => {
    const [atX, atY] = d3.pointer(event);
    const distance = (node) => Math.hypot(point(node)[0] - atX, point(node)[1] - atY);
    const nearest = d3.least(run.ranking.filter((node) => !matches || matches.nodes[node]), distance);
    if (nearest !== undefined) select(nearest);
  });

  return (moment, selected) => {
    const path = pathTo(run, selected).filter((node) => run.score[node] !== null).map(point);
    const few = path.length <= 60 ? path : [];
    lineage.attr("d", d3.line()(few));
    stops.selectAll("circle").data(few).join("circle").attr("r", 2.5).attr("transform", (at) => `translate(${at})`);
    const isPlotted = run.score[selected] !== null || run.rejected.has(selected);
    ring.attr("display", isPlotted ? null : "none").attr("transform", `translate(${point(selected)})`);
    const edge = x(moment.time) + 4;
    future.attr("x", edge).attr("width", moment.time < run.calls ? Math.max(0, width - edge) : 0);
  };
}

/** With about `number` ticks, at whole numbers only if `isWhole`. */
export function drawAxis(svg, axis, number, isWhole, shift) {
  const ticks = axis.scale().ticks(number).filter((tick) => !isWhole || Number.isInteger(tick));
  axis.tickValues(ticks).tickSize(3).tickFormat((tick) => amount(tick, 6));
  svg.append("g").attr("class", "axis").attr("transform", `translate(${shift})`).call(axis);
}

function drawAnswers(run, scored, matches, point, width, height) {
  const canvas = Object.assign(byId("answers"), { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const radius = run.size < 200 ? 3.2 : run.size < 2000 ? 1.8 : 0.9;
  pen.strokeStyle = "#8a93a3";
  pen.lineWidth = radius / 4;
  for (const node of scored) {
    const [x, y] = point(node);
    pen.globalAlpha = matches && !matches.nodes[node] ? 0.06 : 0.85;
    pen.fillStyle = run.color[node];
    if (radius < 1) {
      pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    } else {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }
}
