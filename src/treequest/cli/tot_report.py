"""What `treequest tot` prints."""

import re
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from treequest.llm import Chat, Reply
from treequest.thoughts import Budget, Experiment, Outcome
from treequest.thoughts.outcome import mean_scores, total_tokens

RESUME = "The same command goes on from here, and pays for no reply twice."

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
    tqdm.write(re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "", text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spending(budget: Budget, chat: Chat) -> str:
    cost = f"cost {budget.cost:,.4f}" if chat.prices else f"{budget.cost:,.0f} tokens"
    return f"{count(budget.calls, 'call')}, {cost}"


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

    rows = {"Finished": f"{len(outcomes):,} of {count(len(problems), 'problem')}"}
    if results.resumed:
        rows["Finished"] += f" ({results.resumed:,} in earlier runs)"
    for name, mean in mean_scores(outcomes).items():
        rows[_SHARES.get(name, name.capitalize())] = f"{mean:.1%}" if name in _SHARES else f"{mean:.3g}"
    if outcomes:
        spent = Reply("", None, *total_tokens(outcomes))
        rows["Tokens"] = f"{spent.tokens:,} ({spent.input_tokens:,} in, {spent.output_tokens:,} out)"
        rows["Cost"] = f"{chat.cost_of([spent]):,.4f}" if chat.prices else "unknown without --prices"
        rows["Replies"] = f"{total('replies'):,} ({total('unreadable'):,} unreadable, {total('cut_off'):,} cut off)"
    if total("failed_calls"):
        rows["Failed calls"] = f"{total('failed_calls'):,}; a rerun makes them again for unsolved problems"
    rows["Paid in this run"] = spending(budget, chat)
    if chat.usage.estimated:
        rows["Paid in this run"] += f" (tokens estimated for {chat.usage.estimated:,} of the replies)"
    trees = (experiment.tree_path(index, problem) for index, problem in problems.items())
    if tree := next((tree for tree in trees if tree and tree.exists()), None):
        rows["To see a tree"] = f'treequest show "{tree}"'
    say("\n" + "\n".join(f"{name:<18}{value}" for name, value in rows.items()))

    if len(outcomes) < len(problems):
        for index, failure in sorted(results.failures.items())[:3]:
            say(f"Problem {index} failed: {failure}")
        say(f"Stopped because {budget.closed}. {RESUME}" if budget.closed else RESUME)
