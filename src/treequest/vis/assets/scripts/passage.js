// Long text, with its matches marked and each line in its own direction.
import { element } from "./dom.js";
import { literal } from "./filter.js";
import { count, hasRightToLeft, isRightToLeft } from "./words.js";

const FIRST_CHARACTERS = 20000;
const EARLIER_ANSWER = /\[(?:answer #(\d+)|the root)\]/;

/** `text`, with each match of `pattern` made into `wrap(match)` and the rest into `rest(text)`. */
function wrapMatches(text, pattern, wrap, rest) {
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(new RegExp(pattern, `${pattern.flags}g`))) {
    pieces.push(rest(text.slice(end, match.index)), wrap(match));
    end = match.index + match[0].length;
  }
  return [pieces, rest(text.slice(end))];
}

function decorated(text, { query, select }) {
  const mark = ([found]) => element("mark", {}, found);
  const marked = (part) => (query ? wrapMatches(part, literal(query), mark, String) : part);
  const link = ([words, id]) => element("button.link", { onclick: () => select(id ? Number(id) + 1 : 0) }, words);
  return select ? wrapMatches(text, EARLIER_ANSWER, link, marked) : marked(text);
}

/**
 * Text with its line breaks. A very long one is laid out only when asked for.
 * The options are a `query` to mark, the `length` shown at first, and `select` to follow links to earlier answers.
 */
export function passage(text, options = {}) {
  const { query = "", length = FIRST_CHARACTERS } = options;
  const found = query ? text.search(literal(query)) : -1;
  const start = found + query.length > length ? found - 200 : 0;
  const part = text.slice(start, start + length);
  const line = (words) => element("div", { dir: isRightToLeft(words) ? "rtl" : "ltr" }, decorated(words, options));
  const content = hasRightToLeft(part) ? part.split(/(?<=\n)/).map(line) : decorated(part, options);
  const block = element("pre.text", {}, content);
  if (part.length === text.length) return block;
  const whole = element("div", {}, start > 0 && element("p.note", {}, "From the first match:"), block);
  const onclick = () => replaceKeepingFocus(whole, passage(text, { ...options, length: Infinity }));
  whole.append(element("button.more", { onclick }, `Show all ${count(text.length)} characters`));
  return whole;
}

/** Replaces what holds a button that was just pressed. The focus goes to the box around it. */
export function replaceKeepingFocus(old, ...fresh) {
  old.closest("[tabindex]").focus({ preventScroll: true });
  old.replaceWith(...fresh);
}
