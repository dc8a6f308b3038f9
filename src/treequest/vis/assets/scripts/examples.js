// What a node scored on single examples, beside its parent and the start.
import { element } from "./dom.js";
import { feedbackBlock } from "./state.js";
import { section } from "./widgets.js";
import { amount, count, counted, joined } from "./words.js";

/** A node's latest evaluation on each example, by the example's key. */
function resultsOf({ run, moment }, node) {
  const evaluations = run.evaluationsOf.get(run.twins[node] ?? node) ?? [];
  const counts = ({ example, purpose, call }) => example && purpose !== "check" && call <= moment.time;
  return new Map(evaluations.filter(counts).map((evaluation) => [evaluation.example, evaluation]));
}

function outcomeOf({ score, rejected }) {
  return rejected ? "rejected" : score === null ? "failed" : amount(score, 6);
}

function exampleList(view, name, pairs) {
  const row = ([own, other], key) => {
    const outcome = other ? `${outcomeOf(other)} → ${outcomeOf(own)}` : outcomeOf(own);
    const about = joined(own.purpose === "confirm" && "set aside", own.text, own.error);
    const line = [element("b", {}, outcome), element("span.note", {}, about)];
    if (own.feedback === null) return element("div.evaluation", { key }, line);
    return element("details.evaluation", { key }, element("summary", {}, line), feedbackBlock(view, own.feedback));
  };
  return pairs.length > 0 && view.pager.list(name, pairs, 5, (some) => some.map(row));
}

function comparison(view, results, rival, name) {
  const theirs = resultsOf(view, rival);
  const pairs = [...results.values()].map((own) => [own, theirs.get(own.example)]);
  const shared = pairs.filter(([own, other]) => other && own.score !== null && other.score !== null);
  const lead = ([own, other]) => (own.score - other.score) * (view.run.minimize ? -1 : 1);
  return Object.entries({ Wins: 1, Loses: -1 }).map(([verb, sign]) => {
    const found = shared.filter((pair) => sign * lead(pair) > 0).sort((a, b) => sign * (lead(b) - lead(a)));
    const title = `${verb} ${count(found.length)} of ${count(shared.length)} against ${name}`;
    return section(title, exampleList(view, `${verb} ${name}`, found));
  });
}

export function exampleSections(view) {
  const { run, selected: node } = view;
  const results = resultsOf(view, node);
  if (!results.size) return [];
  const all = [...results.values()];
  const scored = all.filter(({ score, rejected }) => rejected || score !== null).length;
  return [
    ...(run.parent[node] > 0 ? comparison(view, results, run.parent[node], "its parent") : []),
    ...(node > 0 ? comparison(view, results, 0, "the start") : []),
    section(`Scored on ${counted(scored, "example")}`, exampleList(view, "examples", all.map((own) => [own]))),
  ];
}
