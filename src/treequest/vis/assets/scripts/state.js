// A node's state in the panel: its fields or files, their changes, or a thought's steps.
import { copyButtons } from "./copy.js";
import { difference } from "./difference.js";
import { element, lazyBlock } from "./dom.js";
import { showMarkup, wordsOf } from "./markup.js";
import { passage } from "./passage.js";
import { outcomeOf, fieldsOf, pathTo, textsOf } from "./run.js";
import { choices, scorePill } from "./widgets.js";
import { counted, isolated } from "./words.js";

export const MODES = { state: "State", parent: "Changes from parent", start: "From start" };

export function stateSection(view, on) {
  const { run, selected: node, query } = view;
  if (!fieldsOf(run, node).length) return [];
  const hasState = (other) => node > 0 && fieldsOf(run, other).length > 0;
  const steps = run.isThoughts && node ? pathTo(run, node).slice(1) : null;
  // For each mode, the nodes whose texts it needs and what it shows.
  const modes = {};
  modes[MODES.state] = steps ? [steps, () => showSteps(view, on, steps)] : [[node], () => showState(view, on, node)];
  const changesFrom = (other) => [[node, other], () => showChanges(run, other, node)];
  if (!steps && hasState(run.parent[node])) modes[MODES.parent] = changesFrom(run.parent[node]);
  if (run.hasStart && hasState(0) && run.parent[node] > 0) modes[MODES.start] = changesFrom(0);

  // For a first attempt, the parent is the start.
  const wanted = view.stateMode === MODES.start && run.parent[node] === 0 ? MODES.parent : view.stateMode;
  const mode = wanted in modes ? wanted : MODES.state;
  const [nodes, build] = modes[mode];
  const load = () => run.texts.load(nodes.flatMap((each) => textsOf(run, each)));
  const whole = () => (steps ?? [node]).map((step) => answerText(run, step).text).join("\n");
  const read = () => load().then(() => ({ text: whole(), fileName: answerText(run, node).fileName }));
  const choose = (stateMode) => on.tab("node", { stateMode });
  const state = lazyBlock(JSON.stringify([view.serial, node, mode, query]), load, build);
  return [
    element("div.bar", {}, choices(Object.keys(modes), mode, choose), copyButtons("the answer", read)),
    Object.assign(state, { id: "state", tabIndex: 0, role: "region", ariaLabel: mode }),
  ];
}

/** The words that an evaluator gave with a score. */
export function feedbackBlock({ run, query, serial }, id) {
  const build = () => [passage(run.texts.get(id), { query, length: 4000 })];
  return id !== null && lazyBlock(JSON.stringify([serial, id, query]), () => run.texts.load([id]), build);
}

function showField({ run, query }, on, node, { id, isExact }) {
  const text = run.texts.get(id);
  return run.markup.has(node) ? showMarkup(text) : passage(text, { query, select: !isExact && on.inspect });
}

function showState(view, on, node) {
  const { run } = view;
  return fieldsOf(run, node).map((field) => underName(run, node, field, showField(view, on, node, field)));
}

function underName(run, node, field, content) {
  if (field.name === null) return content;
  const buttons = field.id !== null && copyButtons(field.name, async () => fieldText(run, node, field));
  const bar = element("div.bar", {}, element("h3", {}, isolated(field.name)), buttons);
  return element("section.field", {}, bar, content);
}

/** One difference for each field or file that changed. */
function showChanges(run, other, node) {
  let [before, after] = [fieldsOf(run, other), fieldsOf(run, node)];
  // A start that is a plain text is compared with the text of an answer that has more to it.
  if (before[0].name === null && mainField(after)) after = [{ ...mainField(after), name: null }];
  else if (after[0].name === null && mainField(before)) before = [{ ...mainField(before), name: null }];
  const earlier = new Map(before.map((field) => [field.name, field.id]));
  const names = new Set(after.map((field) => field.name));
  const removed = before.filter(({ name }) => !names.has(name)).map(({ name }) => ({ name, id: null }));
  const changed = [...after.filter(({ name, id }) => earlier.get(name) !== id), ...removed];
  const same = after.filter(({ name, id }) => earlier.get(name) === id).map(({ name }) => name);
  if (!changed.length) return [element("p.note", {}, "No change.")];
  const text = (of, id) => ((id ?? null) === null ? "" : wordsOf(run, of, id));
  const sections = changed.map((field) => {
    const note = field.id === null ? "Removed." : !earlier.has(field.name) && "New.";
    const lines = difference(text(other, earlier.get(field.name)), text(node, field.id));
    return underName(run, node, field, [note && element("p.note", {}, note), lines]);
  });
  const unchanged = same.length > 8 ? counted(same.length, "other") : same.join(", ");
  return [sections, unchanged && element("p.note.unchanged", {}, `Unchanged: ${unchanged}`)];
}

function showSteps(view, on, steps) {
  const { run } = view;
  return steps.map((step, place) => {
    const name = element("button.link", { onclick: () => on.inspect(step) }, `Step ${place + 1}`);
    const outcome = element(`span.outcome.${outcomeOf(run, step)}`, {}, outcomeOf(run, step));
    const bar = element("div.bar", {}, element("h3", {}, name, " ", outcome), scorePill(run, step));
    return element("section.field", {}, bar, fieldsOf(run, step).map((field) => showField(view, on, step, field)));
  });
}

/** The field that is the answer itself, if one is. */
const mainField = (fields) => (fields.length === 1 ? fields[0] : fields.find((it) => it.name === "text" && it.isExact));

/** A file is named without its folders, unless another has that name too. */
function fieldText(run, node, { name, id }) {
  const partsOf = (path) => path?.split(/[\\/]/) ?? [];
  const alike = fieldsOf(run, node).filter((field) => partsOf(field.name).at(-1) === partsOf(name).at(-1));
  const last = partsOf(name).slice(alike.length > 1 ? 0 : -1).join("-");
  const stem = node ? `node-${node - 1}` : "start";
  return { text: wordsOf(run, node, id), fileName: last.includes(".") ? last : `${stem}${last && `-${last}`}.txt` };
}

function answerText(run, node) {
  const fields = fieldsOf(run, node);
  if (mainField(fields)) return fieldText(run, node, mainField(fields));
  const listed = fields.map(({ name, id }) => {
    const text = run.texts.get(id);
    return text.includes("\n") ? `${name}:\n  ${text.replaceAll("\n", "\n  ")}` : `${name}: ${text}`;
  });
  return { text: listed.join("\n"), fileName: `node-${node - 1}.txt` };
}
