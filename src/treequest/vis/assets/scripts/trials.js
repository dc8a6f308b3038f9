// The panel's tab for the calls that made no usable answer.
import { copyButtons } from "./copy.js";
import { element, lazyBlock } from "./dom.js";
import { passage } from "./passage.js";
import { nodeName } from "./run.js";
import { nodeRow } from "./widgets.js";
import { clock, costText, count, isolated, joined } from "./words.js";

const STATUSES = {
  RUNNING: "running",
  UNFINISHED: "unfinished",
  FAILED: "failed",
  CANCELLED: "cancelled",
  INVALID: "no longer needed",
};

export const matchingTrials = ({ moment, matches }) => moment.trials.filter((it) => matches?.trials.has(it) ?? true);

function trialCard({ run, query, serial }, on, trial) {
  const options = { query, length: 2000 };
  const load = () => run.texts.load([trial.reply]);
  const read = async () => ({ text: run.texts.get(trial.reply), fileName: `reply-${trial.call}.txt` });
  const bar = () => element("div.bar", {}, copyButtons("the reply", read));
  const reply = () => [bar(), passage(run.texts.get(trial.reply), options)];
  const block = (part, ...rest) => lazyBlock(JSON.stringify([serial, part, query]), ...rest);
  const parent = element("button.link", { onclick: () => on.inspect(trial.parent) }, nodeName(run, trial.parent));
  const status = element(`span.status.${trial.status.toLowerCase()}`, {}, STATUSES[trial.status]);
  const cost = trial.cost && costText(run, trial.cost) + (trial.cost_presumed ? ", presumed" : "");
  const summary = element("summary", {}, trial.unscored ? "Its answer, not yet scored" : "Its reply");
  return element(
    "div.trial",
    { key: trial.trial_id },
    element("div", {}, status, isolated(run.actions[trial.action]), " on ", parent),
    element("div.note", {}, joined(clock(trial.start), cost)),
    trial.error && block(trial.error, async () => {}, () => [passage(trial.error, options)]),
    trial.reply !== null && element("details", {}, summary, block(trial.reply, load, reply)),
  );
}

/** The oldest come first, so that a new one moves none that is being read. */
export function trialList(view, on, key, trials) {
  return view.pager.list(key, trials, 10, (some) => some.map((trial) => trialCard(view, on, trial)));
}

function failuresByError(view, on, trials) {
  const groups = d3.sort(d3.group(trials, (trial) => trial.errorKind), ([, alike]) => -alike.length);
  const group = ([kind, alike]) => element(
    "details.error",
    { key: kind, open: groups.length === 1 },
    element("summary", {}, element("b", {}, `${count(alike.length)} ×`), " ", isolated(view.run.errorKinds[kind])),
    trialList(view, on, `error ${kind}`, alike),
  );
  return view.pager.list("errors", groups, 20, (some) => some.map(group));
}

export function trialsTab(view, on) {
  const { run, moment, matches } = view;
  const groups = d3.group(matchingTrials(view), (trial) => trial.status);
  const rejected = [...run.rejected].filter((node) => node < moment.size && (matches?.nodes[node] ?? true));
  const heading = (key, number) => element("h2", { key }, `${count(number)} ${key}`);
  const sections = Object.entries(STATUSES).filter(([status]) => groups.has(status)).map(([status, words]) => {
    const trials = groups.get(status);
    const list = status === "FAILED" ? failuresByError(view, on, trials) : trialList(view, on, status, trials);
    return [heading(words, trials.length), list];
  });
  if (rejected.length) {
    const rows = (some) => some.map((node) => nodeRow(view, on, node, ""));
    sections.push([heading("rejected", rejected.length), view.pager.list("rejected", rejected, 20, rows)]);
  }
  const none = matches ? "None matches the filters." : "No trial is running, and none has failed.";
  const note = sections.length ? matches && "Only those that match the filters." : none;
  return [note && element("p.note", {}, note), sections];
}
