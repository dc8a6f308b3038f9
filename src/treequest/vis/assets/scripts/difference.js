// The difference between two texts, line by line.
import { element } from "./dom.js";
import { replaceKeepingFocus } from "./passage.js";
import { counted, isRightToLeft } from "./words.js";

const CONTEXT_LINES = 3;
const CONTEXT_CHARACTERS = 60;
const LINES_AT_ONCE = 1000;
const LINE_END = /\r\n|\r|\n/g;
const LINE_END_NAMES = { "\r\n": "CRLF", "\r": "CR", "\n": "LF" };
const SIGNS = { del: "−", ins: "+", div: " " };

const linesOf = (text) => (text ? text.replace(/(\r\n|\r|\n)$/, "").split(LINE_END) : []);

/** Lines removed and added, with their numbers, and the words that changed marked. */
export function difference(before, after) {
  const [old, now] = [linesOf(before), linesOf(after)];
  // Texts with little in common take long to compare, and are better shown as wholly replaced anyway.
  const replaced = [{ removed: true, value: old }, { added: true, value: now }];
  const hunks = Diff.diffArrays(old, now, { timeout: 250 }) ?? replaced;
  const ends = before && after ? lineEndChanges(before, after) : "";
  if (!hunks.some((hunk) => hunk.added || hunk.removed)) {
    const words = before === after ? "No change." : `Only the line ends changed${ends && `: ${ends}`}.`;
    return element("p.note", {}, words);
  }
  const block = element("div.difference", {}, ends && element("p.note", {}, `The line ends changed too: ${ends}.`));
  block.style.setProperty("--digits", String(Math.max(old.length, now.length)).length);
  block.append(...firstRows(foldUnchanged(numberLines(hunks))));
  return block;
}

function lineEndChanges(before, after) {
  const kinds = (text) => [...new Set(text.match(LINE_END))].map((end) => LINE_END_NAMES[end]).sort().join(" and ");
  const [old, now] = [kinds(before), kinds(after)];
  const [wasEnded, isEnded] = [before, after].map((text) => /[\r\n]$/.test(text));
  const last = wasEnded !== isEnded && `a line end was ${isEnded ? "added" : "removed"} after the last line`;
  return [old && now && old !== now && `${old} to ${now}`, last].filter(Boolean).join(", and ");
}

/** For each hunk its lines: {tag, numbers, pieces}, where a piece is a text and whether it changed. */
function numberLines(hunks) {
  const deadline = performance.now() + 150;
  const marked = new Map();
  hunks.forEach((hunk, place) => {
    const [next, timeout] = [hunks[place + 1], deadline - performance.now()];
    if (!hunk.removed || !next?.added || timeout <= 0) return;
    const [old, now] = [hunk.value.join("\n"), next.value.join("\n")];
    const words = (/\w{200}/.test(old) ? Diff.diffChars : Diff.diffWordsWithSpace)(old, now, { timeout });
    if (!words) return;
    marked.set(hunk, piecesByLine(words.filter((word) => !word.added)));
    marked.set(next, piecesByLine(words.filter((word) => !word.removed)));
  });
  let [old, now] = [0, 0];
  return hunks.map((hunk) => hunk.value.map((line, place) => ({
    tag: hunk.added ? "ins" : hunk.removed ? "del" : "div",
    numbers: [hunk.added ? "" : ++old, hunk.removed ? "" : ++now],
    pieces: marked.get(hunk)?.[place] ?? [[line, false]],
    isAllChanged: (hunk.added || hunk.removed) && !marked.has(hunk),
  })));
}

function piecesByLine(words) {
  const lines = [[]];
  for (const { value, added, removed } of words) {
    value.split("\n").forEach((text, place) => {
      if (place) lines.push([]);
      if (text) lines.at(-1).push([text, added || removed]);
    });
  }
  return lines;
}

/** All the lines, but with a list of lines in place of the middle of each long unchanged stretch. */
function foldUnchanged(hunks) {
  return hunks.flatMap((lines, place) => {
    const [head, tail] = [place ? CONTEXT_LINES : 0, lines.length - (place < hunks.length - 1 ? CONTEXT_LINES : 0)];
    if (lines[0]?.tag !== "div" || tail - head <= 2) return lines;
    return [...lines.slice(0, head), lines.slice(head, tail), ...lines.slice(tail)];
  });
}

/** A button that gives way to `reveal()`. */
function opener(number, noun, reveal) {
  const onclick = () => replaceKeepingFocus(button, ...reveal());
  const button = element("button.more", { onclick }, counted(number, noun));
  return button;
}

/** An unchanged part of a line, with the middle of a long one left out. No character is cut in two. */
function shortened(text) {
  const [all, kept] = [[...text], CONTEXT_CHARACTERS];
  if (all.length < 5 * kept) return text;
  const [head, middle, tail] = [all.slice(0, kept), all.slice(kept, -kept), all.slice(-kept)];
  return [head.join(""), opener(middle.length, "unchanged character", () => [middle.join("")]), tail.join("")];
}

function firstRows(lines) {
  const folded = (hidden, noun) => opener(hidden.length, noun, () => firstRows(hidden));
  const row = (line) => (Array.isArray(line) ? folded(line, "unchanged line") : rowOf(line));
  const rows = lines.slice(0, LINES_AT_ONCE).map(row);
  return lines.length > LINES_AT_ONCE ? [...rows, folded(lines.slice(LINES_AT_ONCE), "more line")] : rows;
}

/** The indentation is a cell of its own, so that what follows it wraps below itself. */
function rowOf({ tag, numbers, pieces, isAllChanged }) {
  const [indentation, rest] = [[], []];
  for (const [text, isChanged] of pieces) {
    const blank = rest.length ? "" : /^[ \t]*/.exec(text)[0];
    const shown = (part) => (isChanged ? element("mark", {}, part) : isAllChanged ? part : shortened(part));
    if (blank) indentation.push(shown(blank));
    if (blank !== text) rest.push(shown(text.slice(blank.length)));
  }
  const dir = isRightToLeft(pieces.map(([text]) => text).join("")) ? "rtl" : "ltr";
  return element(
    `${tag}.line`,
    {},
    numbers.map((number) => element("span.number", {}, String(number))),
    element("span.sign", {}, SIGNS[tag]),
    element("span.indentation", {}, indentation),
    element("span.text", { dir }, rest),
  );
}
