// Which nodes the search box and the filters let through.
import { wordsOf } from "./markup.js";
import { actionOf } from "./run.js";

/** The text to find as a pattern that ignores case and gives no character a special meaning. */
export const literal = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");

/** One flag a node, or null when nothing is filtered. Limits that are not set are NaN. */
export function matchNodes(run, { query, minScore, maxScore, minDepth, maxDepth, action }) {
  if (!query && action === null && [minScore, maxScore, minDepth, maxDepth].every(Number.isNaN)) return null;
  const pattern = literal(query);
  return Uint8Array.from({ length: run.size }, (_, node) => {
    const [score, depth] = [run.score[node], run.depth[node]];
    if (!node || score < minScore || score > maxScore || depth < minDepth || depth > maxDepth) return false;
    if (action !== null && actionOf(run, node) !== action) return false;
    return query === `#${node - 1}` || pattern.test(actionOf(run, node)) || pattern.test(wordsOf(run, node));
  });
}
