"""One problem of a task: its search, and its scores."""

from collections.abc import Iterable
from statistics import fmean

from treequest.thoughts.baselines import majority, whole_answers
from treequest.thoughts.calls import calling
from treequest.thoughts.methods import Sampler
from treequest.thoughts.run import Candidate, ProblemT, Run, ThoughtPath
from treequest.thoughts.search import bfs, dfs, guarded
from treequest.thoughts.tasks.task import Settings, Task


def solve(
    task: Task[ProblemT], problem: ProblemT, chat: Sampler, settings: Settings | None = None, concurrency: int = 1
) -> Run[ProblemT]:
    """Search for a solution, by default with the task's own settings. `task.output` spells out a path."""
    settings = settings or task.settings
    if settings.search == "naive":
        with guarded(Run(problem), concurrency) as run:
            answers = whole_answers(chat, task, problem, settings.prompt_sample, settings.n_generate_sample)
            run.outputs = [(answer,) for answer in answers]
            run.candidates = {path: Candidate() for path in run.outputs}
        return run
    propose, evaluate = task.generator(chat, settings), task.evaluator(chat, settings)
    if settings.search == "dfs":
        limits = (settings.max_children, settings.prune_below, settings.max_nodes)
        return dfs(
            problem, propose, evaluate, settings.steps, *limits, task.verify, concurrency=concurrency, key=task.key
        )
    beam = (settings.n_select_sample, settings.method_select, settings.seed)
    return bfs(problem, propose, evaluate, settings.steps, *beam, concurrency, task.verify, key=task.key)


def output_of(task: Task[ProblemT], problem: ProblemT, path: ThoughtPath, settings: Settings) -> str:
    return path[0] if settings.search == "naive" else task.output(problem, path)


def leading_to_solution(
    task: Task[ProblemT], problem: ProblemT, paths: Iterable[ThoughtPath], settings: Settings
) -> set[ThoughtPath]:
    """The paths that the task's check accepts, and all that they begin with."""
    right = (path for path in paths if task.check(problem, output_of(task, problem, path, settings)))
    return {path[:length] for path in right for length in range(1, len(path) + 1)}


def score_run(task: Task[ProblemT], run: Run[ProblemT], settings: Settings, chat: Sampler) -> dict[str, float]:
    """The task's measures of the first output; whether `any` is right; and for samples, their `mean` and `majority`."""
    outputs = [output_of(task, run.problem, path, settings) for path in run.outputs] or [""]
    right = [float(task.check(run.problem, output)) for output in outputs]
    with calling(run):
        scores = task.score(run.problem, outputs[0], chat) | {"any": max(right)}
    if settings.search == "naive":
        scores |= {"mean": fmean(right), "majority": right[outputs.index(majority(outputs, task.final_answer))]}
    return scores
