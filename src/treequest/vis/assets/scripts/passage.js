// Long text, and the difference between two texts.
import { count, counted, element } from "./dom.js";
import { literal } from "./filter.js";

const FIRST_CHARACTERS = 20000;
const CONTEXT_LINES = 3;

/** Text with its line breaks, and `query` marked. A very long one is laid out only when asked for. */
export function passage(text, query = "", length = FIRST_CHARACTERS) {
  const found = query ? text.search(literal(query)) : -1;
  const start = found + query.length > length ? found - 200 : 0;
  const part = text.slice(start, start + length);
  const pieces = query ? part.split(new RegExp(`(${literal(query).source})`, "i")) : [part];
  const block = element("pre.text");
  pieces.forEach((piece, place) => block.append(place % 2 ? element("mark", {}, piece) : piece));
  if (part.length === text.length) return block;
  const whole = element("div", {}, start > 0 && element("p.note", {}, "From the first match:"), block);
  const onclick = () => whole.replaceWith(passage(text, query, Infinity));
  whole.append(element("button.more", { onclick }, `Show all ${count(text.length)} characters`));
  return whole;
}

/** Lines removed and added, with the words that changed marked. */
export function difference(before, after) {
  if (before === after) return element("p.note", {}, "The same as its parent.");
  // Texts with little in common take long to compare, and are better shown as wholly replaced anyway.
  const replaced = [{ removed: true, value: before }, { added: true, value: after }];
  const ended = (text) => (text.endsWith("\n") ? text : `${text}\n`);
  const hunks = Diff.diffLines(ended(before), ended(after), { timeout: 250 }) ?? replaced;
  const deadline = performance.now() + 150;
  const block = element("div.difference");
  for (let place = 0; place < hunks.length; place++) {
    const [hunk, next] = hunks.slice(place, place + 2);
    const timeout = deadline - performance.now();
    const paired = hunk.removed && next?.added && timeout > 0;
    const words = paired && Diff.diffWordsWithSpace(hunk.value, next.value, { timeout });
    if (words) {
      block.append(changedLines("del", words.filter((word) => !word.added)));
      block.append(changedLines("ins", words.filter((word) => !word.removed)));
      place++;
    } else if (hunk.added || hunk.removed) {
      block.append(element(hunk.added ? "ins" : "del", {}, passage(hunk.value)));
    } else {
      block.append(...unchangedLines(hunk.value));
    }
  }
  return block;
}

function changedLines(tag, words) {
  const pieces = words.map((word) => (word.added || word.removed ? element("mark", {}, word.value) : word.value));
  return element(tag, {}, element("pre.text", {}, pieces));
}

function unchangedLines(text) {
  const lines = text.split(/(?<=\n)/);
  if (lines.length <= 2 * CONTEXT_LINES + 2) return [passage(text)];
  const middle = lines.slice(CONTEXT_LINES, -CONTEXT_LINES);
  const onclick = () => rest.replaceWith(passage(middle.join("")));
  const rest = element("button.more", { onclick }, counted(middle.length, "unchanged line"));
  return [passage(lines.slice(0, CONTEXT_LINES).join("")), rest, passage(lines.slice(-CONTEXT_LINES).join(""))];
}
