// The small parts that the panel's tabs and the study are made of.
import { element } from "./dom.js";
import { actionOf, outcomeOf, nodeName, scoreText, shortActionOf } from "./run.js";
import { count, isolated, signed } from "./words.js";

export const textColor = (background) => (d3.lab(background).l > 52 ? "#000" : "#fff");

export function scorePill(run, node) {
  const kind = run.rejected.has(node) ? ".rejected" : outcomeOf(run, node) === "solution" ? ".solution" : "";
  const pill = element(`span.pill${kind}`, {}, scoreText(run, node));
  if (run.color[node]) Object.assign(pill.style, { background: run.color[node], color: textColor(run.color[node]) });
  return pill;
}

export function gainMark(gain) {
  const kind = gain > 0 ? "span.gain.better" : "span.gain";
  return element(kind, { title: "The gain on its parent. Positive is better." }, gain !== null && signed(gain));
}

/** A button that selects `node`, with `lead` in its first column. */
export function nodeRow({ run, moment, selected }, on, node, lead) {
  const tag = node === moment.best ? "★" : node === moment.leader && "leader";
  return element(
    "button.row",
    { key: node, onclick: () => on.select(node), ariaCurrent: String(node === selected) },
    element("span.lead", {}, lead),
    scorePill(run, node),
    run.hasGains && gainMark(run.gain[node]),
    tag && element("span.tag", {}, tag),
    element("span.words", {}, isolated(run.label[node])),
    element("span.aside", { title: actionOf(run, node) }, `${shortActionOf(run, node)} ${nodeName(run, node)}`),
    run.reasons[node] && element("span.reason", {}, isolated(run.reasons[node])),
  );
}

export const section = (title, content) => content && [element("h2", { key: title }, title), content];

/** Buttons of which one is pressed. */
export function choices(names, chosen, choose) {
  const button = (name) => {
    return element("button", { key: name, ariaPressed: String(name === chosen), onclick: () => choose(name) }, name);
  };
  return names.length > 1 && element("span.choices", {}, names.map(button));
}

/** A list of names and values, without the pairs whose value is empty. */
export function facts(pairs) {
  const cell = (tag, text) => element(tag, {}, isolated(text));
  const given = pairs.filter(([, value]) => value);
  return element("dl", {}, given.map(([name, value]) => [cell("dt", name), cell("dd", value)]));
}

/** A table from columns of [heading, the cell for an item]. A column that is not wanted is given as false. */
export function table(columns, items, keyOf) {
  const shown = columns.filter(Boolean);
  const row = (item) => element("tr", { key: keyOf(item) }, shown.map(([, cell]) => element("td", {}, cell(item))));
  const head = element("tr", {}, shown.map(([heading]) => element("th", { scope: "col" }, heading)));
  const parts = [element("thead", {}, head), element("tbody", {}, items.map(row))];
  return element("div.table", {}, element("table", {}, parts));
}

/** Remembers how much of each long list the reader has asked for. `redraw` is called when that changes. */
export function makePager(redraw) {
  const sizes = new Map();
  return {
    reset: () => sizes.clear(),
    /** `draw(the first items)`, and a button for more. */
    list(key, items, firstSize, draw) {
      const size = sizes.get(key) ?? firstSize;
      const onclick = () => {
        sizes.set(key, size + 200);
        redraw();
      };
      const left = items.length - size;
      const more = left > 0 && element("button.more", { onclick }, `Show more (${count(left)} left)`);
      return element("div.list", { key }, draw(items.slice(0, size)), more);
    },
  };
}
