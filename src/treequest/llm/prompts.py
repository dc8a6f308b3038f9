"""A refiner's prompts, and what they say of the parent."""

import difflib
import math
import re

from treequest.common.call import Attempt, current_call, current_parent

FRESH_PROMPT = "{task}"
REFINE_PROMPT = """\
{task}

Here is an earlier answer:

{answer}

Feedback on it:

{feedback}

{tried}Write a better answer. Give the whole of it, and nothing else."""

_FIELDS = ("task", "answer", "feedback", "tried")
_FIELD = re.compile(rf"\{{({'|'.join(_FIELDS)})\}}")
_MOST_TRIED = 3
_LONGEST_TRIED, _LONGEST_FEEDBACK = 800, 300


def check_templates(fresh: object, refine: object) -> None:
    for template in (fresh, refine):
        for name in re.findall(r"\{(\w+)\}", template) if isinstance(template, str) else ():
            if name not in _FIELDS and (meant := difflib.get_close_matches(name.lower(), _FIELDS, cutoff=0.8)):
                raise ValueError(f"A prompt has {{{name}}}, which would be sent as it is. Write {{{meant[0]}}}.")
    if isinstance(refine, str) and "{answer}" not in refine and "{feedback}" not in refine:
        raise ValueError("refine_prompt has neither {answer} nor {feedback}, so the model would not see the parent.")


def fill(template: str, task: str, answer: str = "", feedback: str = "") -> str:
    # One pass over a few names, so that braces in a template, a task or an answer stay text.
    fields = {"task": task, "answer": answer, "feedback": feedback}
    return _FIELD.sub(lambda match: _tried(answer) if match[1] == "tried" else fields[match[1]], template)


def feedback_on_parent() -> str:
    parent = current_parent()
    return parent.feedback or describe_score(parent.score)


def describe_score(score: float | None) -> str:
    """The feedback on an answer whose evaluator gave none."""
    if score is None:
        return "None yet."
    if math.isinf(score):
        return "It was rejected."
    call = current_call()
    return f"It scored {score:.3g}, where {'lower' if call and call.minimize else 'higher'} is better."


def _tried(original: str) -> str:
    """A paragraph for each of the parent's latest children, or nothing."""
    attempts = [attempt for attempt in current_parent().tried if attempt.score is not None][-_MOST_TRIED:]
    if not attempts:
        return ""
    paragraphs = ["These were tried already, so try something else.", *(_describe(a, original) for a in attempts)]
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs)


def _describe(attempt: Attempt, original: str) -> str:
    label, text = "Tried", str(attempt.state)
    if len(text) > _LONGEST_TRIED:  # The start of a long answer would not show what was new in it.
        lines = difflib.unified_diff(original.splitlines(), text.splitlines(), n=0, lineterm="")
        changes = "\n".join(line for line in list(lines)[2:] if not line.startswith("@@"))
        if 0 < len(changes) < len(text):
            label, text = "Tried these changes", changes
    outcome = f"{describe_score(attempt.score)} {_shorten(attempt.feedback or '', _LONGEST_FEEDBACK)}"
    if attempt.feedback == describe_score(attempt.score):
        outcome = attempt.feedback
    return f"{label}:\n{_shorten(text, _LONGEST_TRIED)}\n{outcome.strip()}"


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} [...]"
