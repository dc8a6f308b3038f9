"""One problem of a task: its search, and its scores."""

from statistics import fmean

from treequest.thoughts.baselines import majority, whole_answers
from treequest.thoughts.calls import calling
from treequest.thoughts.methods import ChatFunction
from treequest.thoughts.run import Candidate, Path, Problem, Run
from treequest.thoughts.search import bfs, dfs, guarded
from treequest.thoughts.tasks.task import Settings, Task


def solve(
    task: Task[Problem], problem: Problem, chat: ChatFunction, settings: Settings | None = None, concurrency: int = 1
) -> Run[Problem]:
    """Search for a solution, by default with the task's own settings. `task.output` spells out a path."""
    settings = settings or task.settings
    if settings.search == "naive":
        with guarded(Run(problem), concurrency) as run:
            prompt = task.answer_prompt(problem, settings.prompt_sample)
            run.outputs = [(answer,) for answer in whole_answers(chat, prompt, settings.n_generate_sample)]
            run.candidates = {path: Candidate(path) for path in run.outputs}
        return run
    propose, evaluate = task.generator(chat, settings), task.evaluator(chat, settings)
    if settings.search == "dfs":
        limits = (settings.max_children, settings.prune_below, settings.max_nodes)
        return dfs(
            problem, propose, evaluate, settings.steps, *limits, task.verify, concurrency=concurrency, key=task.key
        )
    beam = (settings.n_select_sample, settings.method_select, settings.seed)
    return bfs(problem, propose, evaluate, settings.steps, *beam, concurrency, task.verify, key=task.key)


def output_of(task: Task[Problem], problem: Problem, path: Path, settings: Settings) -> str:
    return path[0] if settings.search == "naive" else task.output(problem, path)


def score_run(task: Task[Problem], run: Run[Problem], settings: Settings, chat: ChatFunction) -> dict[str, float]:
    """The task's measures of the first output; whether `any` is right; and for samples, their `mean` and `majority`."""
    outputs = [output_of(task, run.problem, path, settings) for path in run.outputs] or [""]
    right = [float(task.check(run.problem, output)) for output in outputs]
    with calling(1, run):
        scores = task.score(run.problem, outputs[0], chat) | {"any": max(right)}
    if settings.search == "naive":
        scores |= {"mean": fmean(right), "majority": right[outputs.index(majority(outputs, task.final_answer))]}
    return scores
