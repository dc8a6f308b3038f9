// Starts the page, and moves between a study and its problems.
import { readAddress, setAddress } from "./address.js";
import { connectControls } from "./controls.js";
import { byId } from "./dom.js";
import { readEmbedded } from "./embedded.js";
import { showNotice, showRunStatus } from "./header.js";
import { followWatcher } from "./live.js";
import { makeStudy } from "./study.js";
import { makeViewer } from "./viewer.js";
import { isolated } from "./words.js";

function start() {
  const { view, on } = makeViewer();
  const studyView = makeStudy(visit);
  const request = ("live" in document.body.dataset ? followWatcher : readEmbedded)(show);
  let shown = null; // {identity, problem}

  async function show({ identity, status, study, problem, search, texts }) {
    const isReplaced = shown !== null && shown.identity !== identity;
    const isNew = shown === null || isReplaced || shown.problem !== problem;
    const isProblem = Boolean(study && search);
    shown = { identity, problem };
    byId("search").hidden = !search;
    byId("study").hidden = Boolean(search);
    byId("back").hidden = !isProblem;
    byId("problem").textContent = isProblem ? isolated(problem) : "";
    showRunStatus(status);
    if (isReplaced) setAddress({ node: null });
    if (search) await on.load(search, texts, isNew);
    else studyView.show(study, isNew);
    const isUnknown = problem !== null && !isProblem;
    showNotice("problem", isUnknown && `There is no problem named “${problem}” here.`);
    if (isNew) followNode();
    if (isNew && isProblem) byId("tree").focus({ preventScroll: true });
    if (isReplaced) showNotice("node", "The checkpoint was replaced. This is the new search.");
    document.body.dataset.ready = "";
  }

  function followNode() {
    const { node } = readAddress();
    const isAsked = node !== null && !byId("search").hidden;
    const isKnown = isAsked && /^(-1|\d+)$/.test(node) && Number(node) + 1 < view.run.size;
    if (isKnown) on.inspect(Number(node) + 1);
    showNotice("node", isAsked && !isKnown && `This search has no node #${node}.`);
  }

  function open() {
    request(readAddress().problem).catch((error) => showNotice("problem", error.message));
  }

  function visit(problem) {
    setAddress({ problem, node: null }, "pushState");
    open();
  }

  connectControls(view, on);
  byId("back").addEventListener("click", () => visit(null));
  addEventListener("hashchange", () => (readAddress().problem === shown?.problem ? followNode() : open()));
  open();
}

start();
