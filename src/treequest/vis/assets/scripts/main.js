// Starts the page, and follows a running search when `treequest show --watch` serves it.
import { connectControls, connectResizing } from "./controls.js";
import { byId } from "./dom.js";
import { makeViewer } from "./viewer.js";

const POLL_MILLISECONDS = 700;

async function follow(revision, load) {
  const update = await fetch(`data?after=${revision}`).then((response) => response.json()).catch(() => null);
  const problem = update ? update.problem : "no longer following";
  Object.assign(byId("live"), { textContent: problem ?? "live", className: problem ? "stale" : "" });
  if (!update) return;
  if (update.data) load(update.data);
  setTimeout(follow, POLL_MILLISECONDS, update.revision, load);
}

function start() {
  const { view, on } = makeViewer();
  connectResizing(on); // first, as filling in the captions may itself change the room for the tree
  on.load(JSON.parse(byId("data").textContent));
  byId("data").remove();
  connectControls(view, on);
  document.body.dataset.ready = "";
  if (byId("live")) follow(byId("live").dataset.revision, on.load);
}

start();
