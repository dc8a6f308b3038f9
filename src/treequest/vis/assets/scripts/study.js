// A study: what its calls and money have bought, the actions' shares, and its problems.
import { addressOf } from "./address.js";
import { byId, element, patch } from "./dom.js";
import { showSummary } from "./header.js";
import { choices, makePager, table } from "./widgets.js";
import { amount, count, counted, isolated, joined, percent, signed } from "./words.js";

const CURVE = { left: 58, right: 24, top: 10, bottom: 36 };
const MEASURES = { solved: "Solved", mean: "Mean score" };
const inNameOrder = new Intl.Collator(undefined, { numeric: true }).compare;

/** `visit(name)` opens a problem's tree. */
export function makeStudy(visit) {
  const pager = makePager(drawProblems);
  const order = { by: null, isDescending: false };
  let [study, measure, scrolledTo, visited] = [null, null, 0, null];

  function drawCurves() {
    const names = study.solved === null ? [MEASURES.mean] : Object.values(MEASURES);
    const shown = names.includes(measure) ? measure : names[0];
    const choose = (name) => {
      measure = name;
      drawCurves();
    };
    const title = shown === MEASURES.solved ? "Problems solved" : "Mean best score, of the problems that have one";
    patch(byId("measure"), [element("h2", {}, title), choices(names, shown, choose)]);
    const values = shown === MEASURES.solved ? study.curve.solved : study.curve.mean;
    byId("by-cost").toggleAttribute("hidden", !study.cost);
    drawCurve("by-calls", "calls", study.curve.calls, values);
    if (study.cost) drawCurve("by-cost", "cost", study.curve.cost, values);
  }

  function sortButton(title, by) {
    const onclick = () => {
      Object.assign(order, { by, isDescending: order.by === by ? !order.isDescending : by !== "name" });
      drawProblems();
    };
    const arrow = order.by === by && (order.isDescending ? " ▼" : " ▲");
    return element("button.bare", { onclick, title: `Sort by ${title.toLowerCase()}` }, title, arrow);
  }

  function link({ name }) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      [scrolledTo, visited] = [byId("study").scrollTop, name];
      visit(name);
    };
    const href = addressOf({ problem: name });
    return element("a", { href, onclick, ariaCurrent: String(name === visited) }, isolated(name));
  }

  function drawProblems() {
    const wanted = byId("problem-query").value.toLowerCase();
    const has = (text) => text?.toLowerCase().includes(wanted);
    const problems = sorted(study.problems.filter((it) => has(it.name) || has(it.status) || has(it.error)), order);
    const column = (title, by, text) => [sortButton(title, by), (it) => (it[by] === null ? "–" : text(it[by], it))];
    const anyHas = (name) => study.problems.some((problem) => problem[name]);
    const status = (words, { error }) => element("span", { title: error ?? "" }, joined(words, error?.slice(0, 80)));
    const columns = [
      column("Problem", "name", (_, problem) => link(problem)),
      column("Status", "status", status),
      column("Best", "score", d3.format(study.scoreFormat)),
      anyHas("gain") && column("Gain", "gain", signed),
      study.problems.some((it) => it.holdout !== null || it.isHoldoutRejected) && [
        sortButton("Holdout", "holdout"),
        (it) => (it.isHoldoutRejected ? "rejected" : it.holdout === null ? "–" : amount(it.holdout)),
      ],
      column("Found by", "action", isolated),
      column("Calls", "calls", count),
      column("Failed", "failures", count),
      study.cost > 0 && column("Cost", "cost", (cost) => amount(cost)),
    ];
    byId("problem-count").textContent = counted(problems.length, wanted ? "matching problem" : "problem");
    patch(byId("problems"), [pager.list("problems", problems, 100, (some) => table(columns, some, (it) => it.name))]);
  }

  byId("problem-query").addEventListener("input", drawProblems);
  new ResizeObserver(() => byId("study").hidden || drawCurves()).observe(byId("study"));
  return {
    /** `isArriving` from a problem's tree, the reader is put back where they left. */
    show(data, isArriving) {
      study = data;
      showSummary(study.summary);
      drawCurves();
      patch(byId("shares"), [sharesTable(study)]);
      drawProblems();
      if (!isArriving) return;
      byId("study").scrollTop = scrolledTo;
      byId("problems").querySelector("[aria-current=true]")?.focus({ preventScroll: true });
    },
  };
}

/** Problems that lack the value come last, whichever way the rest go. */
function sorted(problems, { by, isDescending }) {
  if (by === null) return problems;
  const ascending = (a, b) => (typeof a === "string" ? inNameOrder(a, b) : a - b);
  const sign = isDescending ? -1 : 1;
  const compare = (a, b) => (a === null || b === null ? (a === null) - (b === null) : sign * ascending(a, b));
  return problems.sort((a, b) => compare(a[by], b[by]));
}

function sharesTable({ actions, cost }) {
  const shareOf = (name) => {
    const total = d3.sum(actions, (action) => action[name]);
    return (action) => {
      const value = total && action[name] / total;
      return [amount(action[name]), element("progress", { value }), element("span.share", {}, percent(value))];
    };
  };
  const columns = [
    ["Action", (action) => isolated(action.name)],
    ["Calls", shareOf("calls")],
    cost > 0 && ["Cost", shareOf("cost")],
    ["Best answers", shareOf("wins")],
    ["Failed", (action) => count(action.failed)],
    actions.some(({ gain }) => gain !== null) && ["Total gain", ({ gain }) => (gain === null ? "–" : signed(gain))],
  ];
  return table(columns, actions, (action) => action.name);
}

function drawCurve(id, unit, spent, values) {
  const { width, height } = byId(id).getBoundingClientRect();
  const points = d3.zip(spent, values).filter(([, value]) => value !== null);
  const floor = height - CURVE.bottom;
  const x = d3.scaleLinear([0, spent.at(-1) || 1], [CURVE.left, width - CURVE.right]);
  const y = d3.scaleLinear(points.length ? d3.extent(points, ([, value]) => value) : [0, 1], [floor, CURVE.top]).nice();
  const ticks = (scale, number, all) => {
    return all.every(Number.isInteger) ? scale.ticks(number).filter(Number.isInteger) : scale.ticks(number);
  };
  const svg = d3.select(`#${id}`);
  svg.selectChildren().remove();
  const axis = (make, shift) => {
    make.tickSize(3).tickFormat((tick) => amount(tick, 6));
    svg.append("g").attr("class", "axis").attr("transform", `translate(${shift})`).call(make);
  };
  axis(d3.axisBottom(x).tickValues(ticks(x, width / 110, spent)), [0, floor]);
  axis(d3.axisLeft(y).tickValues(ticks(y, 4, values)), [CURVE.left, 0]);
  svg.append("g").attr("class", "axis").append("text").text(unit).attr("x", width / 2).attr("y", height - 4);
  const line = d3.line(([at]) => x(at), ([, value]) => y(value)).curve(d3.curveStepAfter).digits(1);
  svg.append("path").attr("class", "curve").attr("d", line(points));
}
