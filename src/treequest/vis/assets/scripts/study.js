// A study: what its calls and money have bought, the actions' shares, and its problems.
import { addressWith, readAddress, setAddress } from "./address.js";
import { drawAxis } from "./chart.js";
import { byId, element, patch } from "./dom.js";
import { literal } from "./filter.js";
import { showSummary } from "./header.js";
import { choices, makePager, table } from "./widgets.js";
import { amount, count, counted, isolated, joined, percent, signed } from "./words.js";

const CURVE = { left: 58, right: 24, top: 10, bottom: 36 };
const MEASURES = { Solved: "Problems solved", "Mean score": "Mean best score, of the problems that have one" };
const inNameOrder = new Intl.Collator(undefined, { numeric: true }).compare;

/** `visit(name)` opens a problem's tree. */
export function makeStudy(visit) {
  const pager = makePager(drawProblems);
  let [study, measure, scrolledTo, visited] = [null, null, 0, null];

  function drawCurves(chosen = measure) {
    measure = chosen;
    const names = Object.keys(MEASURES).slice(study.has_target ? 0 : 1);
    const shown = names.includes(measure) ? measure : names[0];
    patch(byId("measure"), [element("h2", {}, MEASURES[shown]), choices(names, shown, drawCurves)]);
    const values = shown === "Solved" ? study.curve.solved : study.curve.mean;
    byId("by-cost").toggleAttribute("hidden", !study.cost);
    drawCurve("by-calls", "calls", study.curve.calls, values);
    if (study.cost) drawCurve("by-cost", "cost", study.curve.cost, values);
  }

  function sortButton({ title }) {
    const { sort } = readAddress();
    const [up, down] = [title, `-${title}`];
    const onclick = () => {
      setAddress({ sort: sort === up || (sort !== down && title !== "Problem") ? down : up });
      drawProblems();
    };
    const arrow = sort === up ? " ▲" : sort === down && " ▼";
    return element("button.bare", { onclick, title: `Sort by ${title.toLowerCase()}` }, title, arrow);
  }

  function link({ name }) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      [scrolledTo, visited] = [byId("study").scrollTop, name];
      visit(name);
    };
    const href = addressWith({ problem: name });
    return element("a", { href, onclick, ariaCurrent: String(name === visited) }, isolated(name));
  }

  function drawProblems() {
    const [wanted, columns] = [byId("problem-query").value.trim(), problemColumns(study)];
    const pattern = literal(wanted);
    // A status is found by its start, or "solved" would find "unsolved".
    const says = (it, { title, text, note }) => {
      const at = text(it).search(pattern);
      return (title === "Status" ? at === 0 : at >= 0) || pattern.test(it[note] ?? "");
    };
    const matching = study.problems.filter((it) => !wanted || columns.some((column) => says(it, column)));
    const problems = sorted(matching, columns);
    const cell = ({ title, text, note, fault }, it) => [
      title === "Problem" ? link(it) : element(it[fault] ? "span.fault" : "span", {}, isolated(text(it))),
      it[note] && element("div.note", {}, it[note]),
    ];
    const draw = (some) => table(columns.map((one) => [sortButton(one), (it) => cell(one, it)]), some, (it) => it.name);
    byId("problem-count").textContent = counted(problems.length, wanted ? "matching problem" : "problem");
    patch(byId("problems"), [pager.list("problems", problems, 100, draw)]);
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

/** Each has a problem's `value` and `text`, and may name the fields of its `note` and of its `fault`. */
function problemColumns({ problems, minimize, cost, score_format: spec }) {
  const column = (title, name, write) => {
    return { title, value: (it) => it[name], text: (it) => (it[name] === null ? "–" : write(it[name])) };
  };
  const holdout = {
    title: "Holdout",
    value: (it) => (it.holdout_fault ? (minimize ? 1 : -1) * Number.MAX_VALUE : it.holdout_score),
    text: (it) => joined(it.holdout_score !== null && amount(it.holdout_score), it.holdout_fault) || "–",
    note: "holdout_error",
    fault: "holdout_fault",
  };
  return [
    column("Problem", "name", String),
    { ...column("Status", "status", String), note: "error", fault: "error" },
    column("Best", "best_score", d3.format(spec)),
    problems.some((it) => it.gain) && column("Gain", "gain", signed),
    problems.some((it) => holdout.value(it) !== null) && holdout,
    column("Found by", "action", String),
    column("Calls", "calls", count),
    column("Failed", "failures", count),
    cost > 0 && column("Cost", "cost", amount),
  ].filter(Boolean);
}

/** As the address says. Problems that lack the value come last, whichever way the rest go. */
function sorted(problems, columns) {
  const { sort } = readAddress();
  const value = columns.find(({ title }) => title === sort?.replace(/^-/, ""))?.value;
  const ascending = (a, b) => (typeof a === "string" ? inNameOrder(a, b) : a - b);
  const sign = sort?.startsWith("-") ? -1 : 1;
  const compare = (a, b) => (a === null || b === null ? (a === null) - (b === null) : sign * ascending(a, b));
  return value ? problems.sort((a, b) => compare(value(a), value(b))) : problems;
}

function sharesTable({ actions, cost, has_target: hasTarget }) {
  const shareOf = (name) => (action) => {
    const value = action[name] / d3.sum(actions, (each) => each[name]) || 0;
    return [amount(action[name]), element("progress", { value }), element("span.share", {}, percent(value))];
  };
  const columns = [
    ["Action", (action) => isolated(action.name)],
    ["Calls", shareOf("calls")],
    cost > 0 && ["Cost", shareOf("cost")],
    [hasTarget ? "Problems solved" : "Best answers", shareOf("wins")],
    ["Failed", (action) => count(action.failed)],
    actions.some((action) => action.edits_better) && ["Edits better", (action) => action.edits_better || "–"],
  ];
  return table(columns, actions, (action) => action.name);
}

function drawCurve(id, unit, spent, values) {
  const { width, height } = byId(id).getBoundingClientRect();
  const points = d3.zip(spent, values).filter(([, value]) => value !== null);
  const floor = height - CURVE.bottom;
  const x = d3.scaleLinear([0, spent.at(-1) || 1], [CURVE.left, width - CURVE.right]);
  const [low = 0, high = 1] = d3.extent(points, ([, value]) => value);
  const y = d3.scaleLinear([low, high > low ? high : low + 1], [floor, CURVE.top]).nice();
  const svg = d3.select(`#${id}`);
  svg.selectChildren().remove();
  drawAxis(svg, d3.axisBottom(x), width / 110, spent.every(Number.isInteger), [0, floor]);
  drawAxis(svg, d3.axisLeft(y), 4, values.every(Number.isInteger), [CURVE.left, 0]);
  svg.append("g").attr("class", "axis").append("text").text(unit).attr("x", width / 2).attr("y", height - 4);
  const line = d3.line(([at]) => x(at), ([, value]) => y(value)).curve(d3.curveStepAfter).digits(1);
  svg.append("path").attr("class", "curve").attr("d", line(points));
}
