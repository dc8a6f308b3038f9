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

export function showRunStatus(status) {
  const isLive = status?.kind === "running" && "live" in document.body.dataset;
  const words = isLive ? "live" : status && [status.words, clock(status.at)].filter(Boolean).join(", ");
  byId("status").className = isLive ? "live" : (status?.kind ?? "");
  patch(byId("status"), [words]);
  const meter = ({ name, share, text }) => {
    return element("label", { key: name }, element("progress", { value: share }), text);
  };
  patch(byId("limits"), status?.limits.map(meter) ?? []);
  showNotice("run", status?.error);
}

export function showLost(wayBack) {
  Object.assign(byId("status"), { className: "lost", textContent: "not connected" });
  showNotice("watcher", wayBack);
}

/** `findings` are sentences on what the search returned. */
export function showSummary(summary, findings = []) {
  patch(byId("summary"), [summary]);
  patch(byId("findings"), findings.map((finding) => element("span", {}, finding)));
}
