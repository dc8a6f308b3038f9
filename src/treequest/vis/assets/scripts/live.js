// The data of a page that `treequest show --watch` serves.
import { showNotice, showRunStatus } from "./header.js";
import { makeTexts } from "./texts.js";

const POLL_MILLISECONDS = 700;
const FIRST_WAIT_MILLISECONDS = 4000;
const LONGEST_WAIT_MILLISECONDS = 120000;
const LONGEST_PRESS_MILLISECONDS = 5000;

const WAY_BACK = {
  TimeoutError: "The watcher is not answering. Trying again; if this lasts, start treequest show --watch again.",
  NotFoundError: "The watcher was restarted at a new address. Open the one that treequest show --watch printed.",
};
const UNREACHABLE = `The watcher cannot be reached. Trying again; if it has stopped, run treequest show --watch again
  and open the address that it prints.`;

async function ask(path, query, wait) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(wait) });
  if (!response.ok) throw new DOMException(response.statusText, response.status === 404 ? "NotFoundError" : "Error");
  return response.json();
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Returns a function that waits while a button is down, as a click is lost if its target moves before it is up. */
function watchPresses() {
  let pressedAt = -Infinity;
  addEventListener("pointerdown", () => (pressedAt = performance.now()), true);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (pressedAt = -Infinity), true);
  return async () => {
    while (performance.now() - pressedAt < LONGEST_PRESS_MILLISECONDS) await pause(50);
  };
}

/** As `readEmbedded`, but `show` is called again whenever what was asked for has changed. */
export function followWatcher(show) {
  const released = watchPresses();
  let [wanted, version, identity, texts, wake] = [null, "", null, null, null];
  let wait = FIRST_WAIT_MILLISECONDS;

  async function poll() {
    const problem = wanted;
    const update = await ask("data", { version, ...(problem !== null && { problem }) }, wait).catch((error) => {
      // A large search is slow to read, and must get its turn in the end.
      if (error.name === "TimeoutError") wait = Math.min(2 * wait, LONGEST_WAIT_MILLISECONDS);
      showRunStatus(["lost", "not connected"]);
      showNotice("watcher", WAY_BACK[error.name] ?? UNREACHABLE);
    });
    await released();
    if (!update || problem !== wanted) return;
    wait = FIRST_WAIT_MILLISECONDS;
    showNotice("watcher", update.notice);
    showRunStatus(update.status);
    if (!update.content) return;
    if (update.identity !== identity) {
      identity = update.identity;
      texts = makeTexts((id) => ask("texts", { identity: update.identity, id }, LONGEST_WAIT_MILLISECONDS));
    }
    await show({ ...update.content, identity, status: update.status, problem, texts });
    if (problem === wanted) version = update.version;
  }

  async function follow() {
    for (;;) {
      const woken = new Promise((resolve) => (wake = resolve));
      await poll().catch(reportError);
      await Promise.race([woken, pause(POLL_MILLISECONDS)]);
    }
  }

  return async (problem) => {
    [wanted, version] = [problem, ""];
    if (wake) wake();
    else follow();
  };
}
