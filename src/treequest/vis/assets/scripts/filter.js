// Which nodes and trials the search box and the filters let through.
import { wordsOf } from "./markup.js";
import { actionOf, evaluationsOf, fieldsOf, textsOf } from "./run.js";
import { namedTexts } from "./words.js";

/** The text to find as a pattern that ignores case, takes any space for any other, and has no special characters. */
export const literal = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "i");

export const evaluationTexts = (run, { text, error, feedback }) => [text, error, run.texts.get(feedback)];

/** The numbers of the texts that a query looks through. They must be loaded before it is matched. */
export function* searchedTexts(run) {
  for (let node = 0; node < run.size; node++) yield* textsOf(run, node);
  for (const trial of run.trials) yield trial.reply;
  for (const evaluation of run.evaluations) yield evaluation.feedback;
}

/** {nodes, trials}: a flag for each node, and a set. Null when nothing is filtered. A limit that is not set is NaN. */
export function findMatches(run, { query, minScore, maxScore, minDepth, maxDepth, action }) {
  const anyScore = Number.isNaN(minScore) && Number.isNaN(maxScore);
  if (!query && action === null && anyScore && Number.isNaN(minDepth) && Number.isNaN(maxDepth)) return null;
  const pattern = literal(query);
  const says = (...texts) => !query || texts.some((text) => text && pattern.test(text));
  const fits = (name, depth) => (action === null || name === action) && !(depth < minDepth || depth > maxDepth);

  const nodes = Uint8Array.from({ length: run.size }, (_, node) => {
    const [score, name] = [run.score[node], actionOf(run, node)];
    if (!(node || run.hasStart) || !fits(name, run.depth[node])) return false;
    if (score === null ? !anyScore : score < minScore || score > maxScore) return false;
    const marks = [run.rejected.has(node) && "rejected", node === run.leader && "leader"];
    const notes = namedTexts(run.nodeAnnotations[node]).flat();
    if (query === `#${node - 1}` || says(name, run.texts.get(run.feedback[node]), ...marks, ...notes)) return true;
    if (evaluationsOf(run, node).some((evaluation) => says(...evaluationTexts(run, evaluation)))) return true;
    return fieldsOf(run, node).some((field) => says(field.name, wordsOf(run, node, field.id)));
  });
  const trials = run.trials.filter(({ action: number, parent, status, error, reply }) => {
    const name = run.actions[number];
    return anyScore && fits(name, run.depth[parent] + 1) && says(name, status, error, run.texts.get(reply));
  });
  return { nodes, trials: new Set(trials) };
}
