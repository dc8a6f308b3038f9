// Building blocks for the page. Strings become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** An element, from "tag.class.class", its properties and its children. Empty children are dropped. */
export function element(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const count = d3.format(",");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const amount = (number) => (Number.isInteger(number) ? count(number) : d3.format(",.4~g")(number));
export const nodeName = (node) => (node ? `#${node - 1}` : "root");
export const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text);
export const ink = (background) => (d3.lab(background).l > 52 ? "#000" : "#fff");

export function scorePill(run, node) {
  const pill = element("span.pill", {}, node ? run.format(run.score[node]) : "root");
  if (node) Object.assign(pill.style, { background: run.color[node], color: ink(run.color[node]) });
  return pill;
}

/** A list of names and values, without the pairs whose value is empty. */
export function facts(pairs) {
  const present = pairs.filter(([, value]) => value);
  return element("dl", {}, present.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

/** Rows for `items`, a page at a time. */
export function pagedList(items, row, firstPage = 50) {
  const list = element("div.list");
  let shown = 0;
  const more = element("button.more", { onclick: () => extend(200) });
  function extend(size) {
    more.before(...Array.from(items.slice(shown, shown + size), (item, place) => row(item, shown + place)));
    shown += size;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
  }
  list.append(more);
  extend(firstPage);
  return list;
}
