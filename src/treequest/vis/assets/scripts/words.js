// How numbers, times and names are written.

export const count = d3.format(",");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = d3.format(".0%");

/** A cost or another measure, with no exponent short of the absurd. */
export function amount(number, digits = 4) {
  const size = Math.abs(number);
  if (size >= 1e15 || (size > 0 && size < 1e-9)) return d3.format(`.${digits}~g`)(number);
  return d3.format(size >= 10 ** (digits - 1) ? ",.0f" : `,.${digits}~r`)(number);
}

export const signed = (gain) => (gain > 0 ? "+" : "") + amount(gain, 3);
export const duration = (seconds) => (seconds < 1 ? `${amount(1000 * seconds, 2)} ms` : `${amount(seconds, 3)} s`);
export const clock = (time) => time && d3.timeFormat("%Y-%m-%d %H:%M:%S")(new Date(time));
export const costText = ({ costUnit }, cost) => cost && `cost ${amount(cost)} ${costUnit}`.trim();
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 1));
export const namedTexts = (notes = {}) => Object.entries(notes).map(([name, value]) => [name, asText(value)]);

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const CODE = /[={}]|\w[([]|^\s*(#|\/\/)/;

export const hasRightToLeft = (text) => RIGHT_TO_LEFT.test(text);

/** Whether a line reads from the right. Most of its words decide, since the first may be a name in Latin letters. */
export function isRightToLeft(line) {
  if (!hasRightToLeft(line)) return false;
  const words = line.match(/\p{L}[\p{L}\p{M}]*/gu) ?? [""];
  const opensSo = hasRightToLeft(words[0]);
  if (!opensSo && CODE.test(line)) return false;
  return 2 * words.filter(hasRightToLeft).length + Number(opensSo) > words.length;
}

/** One line that keeps its own direction among other words. */
export const isolated = (line) => (isRightToLeft(line) ? `\u2067${line}\u2069` : line);
