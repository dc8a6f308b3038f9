"""What `treequest tot` prints."""

from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from treequest.common.wording import counted, visible_lines
from treequest.llm import Chat
from treequest.thoughts import Budget, Experiment, Outcome
from treequest.thoughts.outcome import mean_scores, total_cost, total_tokens

_SHARES = {
    "solved": "Solved",
    "any": "Any output right",
    "mean": "Samples right",
    "majority": "Majority right",
    "letters": "Letters right",
    "words": "Words right",
}


def say(text: str) -> None:
    """Print above the progress bar. A model's text must not steer the terminal."""
    tqdm.write(visible_lines(text))


def spending(budget: Budget, chat: Chat) -> str:
    cost = f"cost {budget.cost:,.4f}" if chat.prices else f"{budget.cost:,.0f} tokens"
    return f"{counted(budget.calls, 'call')}, {cost}"


def outcome(result: Outcome, in_full: bool) -> None:
    verdict = "solved" if result.scores["solved"] else "not solved"
    problem = result.problem if len(result.problem) <= 40 and "\n" not in result.problem else ""
    say(f"{result.index:>5}  {verdict:<10} {result.tokens:>9,} tokens  {problem}".rstrip())
    if in_full and result.output:
        say(f"\n{result.output}")


def summary(experiment: Experiment[Any], problems: Mapping[int, Any]) -> None:
    results, budget, chat = experiment.results, experiment.budget, experiment.chat
    outcomes = results.outcomes

    def total(name: str) -> int:
        return sum(getattr(one, name) for one in outcomes)

    rows = {"Finished": f"{len(outcomes):,} of {counted(len(problems), 'problem')}"}
    if results.resumed:
        rows["Finished"] += f" ({results.resumed:,} in earlier runs)"
    for name, mean in mean_scores(outcomes).items():
        rows[_SHARES.get(name, name.capitalize())] = f"{mean:.1%}" if name in _SHARES else f"{mean:.3g}"
    if outcomes:
        (asked, said), cost = total_tokens(outcomes), total_cost(outcomes, chat)
        rows["Tokens"] = f"{asked + said:,} ({asked:,} in, {said:,} out)"
        rows["Cost"] = "unknown without --prices" if cost is None else f"{cost:,.4f}"
        rows["Replies"] = f"{total('replies'):,} ({total('unreadable'):,} unreadable, {total('cut_off'):,} cut off)"
    if total("failed_calls"):
        rows["Failed calls"] = f"{total('failed_calls'):,}; a rerun makes them again where that could help"
    rows["Paid in this run"] = spending(budget, chat)
    if chat.usage.estimated:
        rows["Paid in this run"] += f" (tokens estimated for {chat.usage.estimated:,} of the replies)"
    trees = (experiment.tree_path(index, problem) for index, problem in problems.items())
    if tree := next((tree for tree in trees if tree and tree.exists()), None):
        rows["To see a tree"] = f'treequest show "{tree}"'
    say("\n" + "\n".join(f"{name:<18}{value}" for name, value in rows.items()))

    if len(outcomes) < len(problems):
        failures = [(index, why) for index, why in sorted(results.failures.items()) if why not in (budget.closed or "")]
        for index, failure in failures[:3]:
            say(f"Problem {index} failed: {failure}")
        say(why_stopped(budget))


def why_stopped(budget: Budget) -> str:
    resume = "The same command goes on from here, and pays for no reply twice."
    return f"Stopped because {budget.closed.rstrip('.')}. {resume}" if budget.closed else resume
