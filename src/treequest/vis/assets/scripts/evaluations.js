// A node's evaluations: its second looks, and what it scored on single examples beside its parent and the start.
import { element } from "./dom.js";
import { evaluationTexts, literal } from "./filter.js";
import { evaluationsOf } from "./run.js";
import { feedbackBlock } from "./state.js";
import { section } from "./widgets.js";
import { amount, costText, count, counted, duration, joined } from "./words.js";

const PURPOSES = {
  start: "first score",
  look: "second look",
  confirm: "verdict",
  holdout: "holdout",
  check: "check on resuming",
  anew: "new evaluator",
};

const resultText = ({ score, rejected }) => (rejected ? "rejected" : score === null ? "failed" : amount(score, 6));

/** Each of `pairs` is an evaluation, and perhaps another to compare it with. Those that match the query come first. */
function evaluationList(view, title, pairs) {
  const { run, query } = view;
  const isFound = (own) => Boolean(query) && evaluationTexts(run, own).some((it) => it && literal(query).test(it));
  const row = ([own, other], place) => {
    const { purpose, example, text, seconds, cost, error, feedback } = own;
    const about = example
      ? joined(purpose === "confirm" && "set aside", text, error)
      : joined(PURPOSES[purpose], seconds && duration(seconds), costText(run, cost), error);
    const result = element("b", {}, other && `${resultText(other)} → `, resultText(own));
    const [line, key, open] = [[result, element("span.note", {}, about)], `${place} ${query}`, isFound(own)];
    if (feedback === null) return element("div.evaluation", { key }, line);
    return element("details.evaluation", { key, open }, element("summary", {}, line), feedbackBlock(view, feedback));
  };
  const sorted = d3.sort(pairs, ([own]) => !isFound(own));
  return section(title, pairs.length > 0 && view.pager.list(title, sorted, 8, (some) => some.map(row)));
}

/** A node's latest evaluation on each example, by the example's key. */
function resultsOf({ run, moment }, node) {
  const counts = ({ example, purpose, call }) => example && purpose !== "check" && call <= moment.time;
  return new Map(evaluationsOf(run, node).filter(counts).map((evaluation) => [evaluation.example, evaluation]));
}

function comparison(view, results, rival, name) {
  const theirs = resultsOf(view, rival);
  const pairs = results.map((own) => [own, theirs.get(own.example)]);
  const shared = pairs.filter(([own, other]) => other && own.score !== null && other.score !== null);
  const lead = ([own, other]) => (own.score - other.score) * (view.run.minimize ? -1 : 1);
  return Object.entries({ Wins: 1, Loses: -1 }).map(([verb, sign]) => {
    const found = shared.filter((pair) => sign * lead(pair) > 0).sort((a, b) => sign * (lead(b) - lead(a)));
    return evaluationList(view, `${verb} ${count(found.length)} of ${count(shared.length)} against ${name}`, found);
  });
}

export function evaluationSections(view) {
  const { run, selected: node } = view;
  const results = [...resultsOf(view, node).values()];
  const scored = results.filter(({ score, rejected }) => rejected || score !== null).length;
  const later = evaluationsOf(run, node).filter((evaluation) => !evaluation.example);
  const score = results.length ? undefined : run.firstScores[run.duplicateOf[node] ?? node];
  const first = score === undefined ? [] : [{ purpose: "start", score, rejected: score === null, feedback: null }];
  return [
    run.parent[node] > 0 && comparison(view, results, run.parent[node], "its parent"),
    node > 0 && comparison(view, results, 0, "the start"),
    evaluationList(view, `Scored on ${counted(scored, "example")}`, results.map((own) => [own])),
    later.length > 0 && evaluationList(view, "Evaluations", [...first, ...later].map((own) => [own])),
  ];
}
