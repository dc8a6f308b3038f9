"""Pictures beside TreeQuest's, and the page in Chromium: python -m benchmarks.pictures

Each library grows its own trees from the same generator, and draws it through the same call.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import treequest as tq

WORDS = "sort merge heap cache index window prefix stack queue graph bitset memo".split()  # noqa: SIM905
CASES = [
    ("html", {}),
    ("json", {}),
    ("json", {"indent": 2}),
    ("yaml", {}),
    ("md", {}),
    ("pdf", {}),
    ("pdf", {"max_nodes": None}),
]
TREE_CLICKS = [".node", ".fold", "#chart svg"]
# The end of the first frame in which the page has an element.
SHOWN = """window.shown = new Promise(function look(done) {
    requestAnimationFrame(() => (document.querySelector(%r) ? setTimeout(() => done(performance.now())) : look(done)));
})"""
LOADED = "performance.getEntriesByType('navigation')[0].loadEventStart"
# From the click to the end of the frame that shows its effect.
CLICK = """async (selector) => {
    const targets = document.querySelectorAll(selector);
    const target = targets[Math.floor(Math.random() * targets.length)];
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    await painted();
    const start = performance.now();
    target.dispatchEvent(new MouseEvent("click", {bubbles: true, clientX: 900 * Math.random(), clientY: 780}));
    await painted();
    return performance.now() - start;
}"""


def grow(algorithm, nodes, characters=200, actions=2, seed=0):
    """A search whose answers are lines of code, with simulated scores. It uses only what both libraries have."""
    noise = random.Random(seed)
    np.random.seed(seed)
    lines = [f"{noise.choice(WORDS)} = {noise.choice(WORDS)}(xs, {number})\n" for number in range(1000)]
    algo = getattr(tq, algorithm)()
    state = algo.init_tree()
    names = [f"model-{number}" for number in range(actions)]
    scores = []
    # TreeQuest's AB-MCTS-A slows as a node widens, so most of its trials are asked for at once.
    totals = [4, 12, 36, 108, 324] if algorithm == "ABMCTSA" else range(1, nodes)
    for total in [*(total for total in totals if total < nodes), nodes]:
        state, trials = algo.ask_batch(state, total - len(scores), names)
        for trial in trials:
            before = 0.3 if trial.parent_state is None else scores[trial.node_to_expand]
            scores.append(min(max(before + noise.gauss(0.05, 0.15) * (1 - before), 0.0), 1.0))
            text = "".join(noise.choices(lines, k=characters // 20))[:characters]
            state = algo.tell(state, trial.trial_id, (text, scores[-1]))
    return state


def shape(state):
    nodes = state.tree.get_nodes()
    return f"{max(node.depth for node in nodes)} deep, {max(len(node.children) for node in nodes):,} wide at most"


def grow_study(problems, calls, seed=0):
    """A simulated study with three priced actions, in which about half the problems reach the target."""
    noise = random.Random(seed)

    def generate(cost, parent):
        score = 1.0 if noise.random() < 0.7 / calls else 0.9 * noise.random()
        return tq.Result(" ".join(noise.choices(WORDS, k=33)), score, cost=cost)

    actions = {f"model-{cost}": partial(generate, cost) for cost in (1, 3, 10)}
    named = {f"problem-{number}": actions for number in range(problems)}
    return tq.search_many(named, tq.ABMCTSA(), budget_each=calls, target=1.0, seed=seed, progress=False)


def cpu_seconds():
    """This process's and its finished children's, which includes Graphviz's."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def draw(state, format, options):
    """The least CPU time of up to five runs, and the size of the file."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        while len(times) < 5 and sum(times) < 4:
            start = cpu_seconds()
            tq.render(state, Path(folder, "tree"), format=format, **options)
            times.append(cpu_seconds() - start)
        return min(times), Path(folder, f"tree.{format}").stat().st_size


def as_the_peer(algorithm, nodes, formats):
    state = grow(algorithm, nodes)
    results = {"shape": shape(state)}
    for format in formats:
        try:
            results[format] = draw(state, format, {})
        except tq.vis.RenderError:  # dot refuses the text that it writes for a wide node
            results[format] = None
    json.dump(results, sys.stdout)


def beside_the_peer(algorithm, nodes, formats):
    from benchmarks.peer import peer_python

    # Run as a file, so that `treequest` is the peer's own.
    command = [str(peer_python()), "-P", __file__, "--as-peer", algorithm, "--nodes", str(nodes)]
    command += ["--formats", *formats]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout)
    state = grow(algorithm, nodes)
    print(f"\n{algorithm}, {nodes:,} nodes of 200 characters, CPU seconds")
    print(f"Our tree: {shape(state)}. TreeQuest's: {theirs['shape']}.\n")
    print("| format | ours | our size | TreeQuest | its size | faster by |\n" + "| --- " * 6 + "|")
    for format, options in (case for case in CASES if case[0] in formats):
        seconds, size = draw(state, format, options)
        name = " ".join([format, *(f"{option}={value}" for option, value in options.items())])
        beside = "fails | |"
        if theirs[format]:
            their_seconds, their_size = theirs[format]
            beside = f"{their_seconds:.2f} | {their_size / 1e6:.2f} MB | {their_seconds / seconds:.1f}×"
        print(f"| {name} | {seconds:.3f} | {size / 1e6:.2f} MB | {beside} |", flush=True)


def use_page(browser, address, shown, targets):
    """Opening, to when `shown` is there and to the file's end, and clicks; by the clock and in the page's CPU time."""
    page = browser.new_page(viewport={"width": 1440, "height": 860})
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")

    def busy():
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    page.add_init_script(SHOWN % shown)
    page.goto(address, timeout=0)
    cells = [f"{page.evaluate('window.shown'):,.0f}", f"{page.evaluate(LOADED):,.0f} ({busy():,.0f})"]
    for target in targets:
        before = busy()
        times = [page.evaluate(CLICK, target) for _ in range(9)]
        cells.append(f"{statistics.median(times):.0f} ({(busy() - before) / len(times):.0f})")
    page.close()
    return " | ".join(cells)


def in_the_browser(searches, studies):
    from tests.vis.chromium import chromium

    print("\nWriting in CPU seconds. Chromium in ms by the clock (and of CPU); clicks are the median (mean) of nine\n")
    print("| nodes | state | actions | write html | write json | page | usable | all read | click | fold | chart |")
    print("| --- " * 11 + "|")
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        for nodes, characters, actions in searches:
            state = grow("ABMCTSA", nodes, characters, actions)
            (html, size), (exported, _) = draw(state, "html", {}), draw(state, "json", {})
            used = use_page(browser, tq.render(state, Path(folder, "tree")).as_uri(), "#state pre", TREE_CLICKS)
            written = f"{html:.2f} | {exported:.2f} | {size / 1e6:.1f} MB"
            print(f"| {nodes:,} | {characters:,} B | {actions} | {written} | {used} |", flush=True)
        print("\n| problems | calls | write html | page | usable | all read | sort |\n" + "| --- " * 7 + "|")
        for problems, calls in studies:
            study, start = grow_study(problems, calls), cpu_seconds()
            path = tq.render(study, Path(folder, "study"))
            written = f"{cpu_seconds() - start:.2f} | {path.stat().st_size / 1e6:.1f} MB"
            used = use_page(browser, path.as_uri(), "#problems a", ["#problems th button"])
            print(f"| {problems:,} | {study.calls:,} | {written} | {used} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="the size of the comparison with TreeQuest")
    parser.add_argument("--only", choices=["peer", "browser"])
    parser.add_argument("--formats", nargs="+", choices=dict(CASES), default=list(dict(CASES)), help="to compare")
    parser.add_argument("--quick", action="store_true", help="in the browser, only large states and a large study")
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_peer:
        as_the_peer(args.as_peer, args.nodes, args.formats)
        return
    if args.only != "browser":
        for algorithm in ("ABMCTSA", "StandardMCTS"):
            beside_the_peer(algorithm, args.nodes, args.formats)
    if args.only != "peer":
        searches = [(1000, 200, 2), (10_000, 200, 2), (100_000, 200, 2), (10_000, 200, 50), (1000, 100_000, 2)]
        studies = [(1000, 32), (10_000, 32)]
        in_the_browser(*((searches[-1:], [(10_000, 2)]) if args.quick else (searches, studies)))


if __name__ == "__main__":
    main()
