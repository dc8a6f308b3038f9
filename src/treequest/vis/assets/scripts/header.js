// The top of the page: how the run stands, how far it has come, and anything that the reader should know.
import { byId, element, patch } from "./dom.js";
import { clock, isolated } from "./words.js";

const notices = new Map();

/** Shows `text` until the same `source` gives another, or none. */
export function showNotice(source, text) {
  if (text) notices.set(source, text);
  else notices.delete(source);
  patch(byId("notices"), [...notices].map(([key, words]) => element("p", { key }, isolated(words))));
}

/** `status` is a RunStatus of sources.py, or null. */
export function showRunStatus(status) {
  const [kind = "", words, seconds, error, limits = {}] = status ?? [];
  const isLive = kind === "running" && "live" in document.body.dataset;
  byId("status").className = isLive ? "live" : kind;
  patch(byId("status"), [isLive ? "live" : [words, clock(1000 * seconds)].filter(Boolean).join(", ")]);
  const meter = ([text, value]) => element("label", {}, element("progress", { value }), text);
  patch(byId("limits"), Object.entries(limits).map(meter));
  showNotice("run", error);
}

/** `findings` are sentences on what the search returned. */
export function showSummary(summary, findings = []) {
  patch(byId("summary"), [summary]);
  patch(byId("findings"), findings.map((finding) => element("span", {}, finding)));
}
