"""A search in a real Jupyter kernel."""

import pytest

CELLS = [
    """
import asyncio, random, treequest as tq
async def generate(parent):
    await asyncio.sleep(0.001)
    return f"<b>{random.random()}</b>", random.random()
tq.search(generate, budget=20, concurrency=4)
""",
    "(await tq.asearch(generate, budget=20, concurrency=4, progress=False)).state",
    "tq.search(lambda parent: ('x', 0.5), tq.StandardMCTS(), budget=2001, progress=False)",
    """
import os, signal
async def interrupted(parent):
    if not os.path.exists("sent"):
        open("sent", "w").close()
        os.kill(os.getpid(), signal.SIGINT)
    await asyncio.sleep(0.2)
    return "paid for", 0.5
try:
    await tq.asearch(interrupted, budget=99, concurrency=3, progress=False)
except KeyboardInterrupt as stopped:
    result = stopped.result
result.calls, len(result.state.tree) - 1
""",
]


@pytest.mark.slow
def test_searches_run_display_and_can_be_interrupted(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    result, state, large, interrupted = (cell.outputs[-1].data for cell in notebook.cells)
    assert "20/20" in "".join(output.get("text", "") for output in notebook.cells[0].outputs)
    assert "calls=20" in result["text/html"]
    assert all("<iframe" in shown["text/html"] and "<b>" not in shown["text/html"] for shown in (result, state))
    assert list(large) == ["text/plain"]
    assert interrupted["text/plain"] == "(3, 3)"
