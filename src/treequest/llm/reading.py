"""The one reader of replies: from a server's JSON, a recorded text or a function's text, to a `Reply`."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from treequest.llm.reply import Flaw, Reply
from treequest.llm.responses import as_completion, last_response
from treequest.llm.thinking import split_thinking

# Each server has its own words for a `finish_reason`. Any other is taken for a normal end.
_ENDINGS: dict[Flaw, re.Pattern[str]] = {
    "refused": re.compile(
        r"filter|safety|recitation|blocklist|prohibited|spii|refusal|sensitive|guardrail|armor", re.I
    ),
    "cut off": re.compile(r"length|max_\w*tokens|token_limit|context_window|repetition|incomplete|pause_turn", re.I),
    "failed": re.compile(r"error|abort|cancel|insufficient|malformed|time_?(out|limit)|^other$", re.I),
}
_THINKING_FIELDS = ("reasoning_content", "reasoning")


@dataclass
class ReplyStyle:
    """What a model's earlier replies have shown."""

    has_replied: bool = False
    thinks: bool = False
    omits_opening_tag: bool = False


def read_text(
    text: str,
    flaw: Flaw | None = None,
    *,
    thinking: str = "",
    reason: str | None = None,
    stop: Sequence[str] = (),
    style: ReplyStyle | None = None,
) -> Reply:
    """The reply in a text: its answer is apart from its thinking, and ends at the first of `stop`.

    `flaw`, `reason` and `thinking` are what the server said beside the text. `style` is consulted and updated.
    """
    style = style or ReplyStyle()
    # JSON can carry half a surrogate pair, which no file or database would take.
    text, thinking = (part.encode("utf-8", "replace").decode("utf-8") for part in (text, thinking))
    if thinking:
        text = text.lstrip("\n")  # Servers leave the blank line that followed the thinking, and a stop may match it.
    else:
        parts = split_thinking(text, is_cut_off=flaw == "cut off")
        style.omits_opening_tag |= parts.is_unopened
        if flaw == "cut off" and style.omits_opening_tag and parts.answer == text:
            thinking, text = text, ""
        else:
            thinking, text = parts.thinking, parts.answer
        if parts.is_unfinished:
            flaw = flaw or "cut off"
        style.thinks |= parts.is_unfinished or parts.is_unopened
    style.thinks |= bool(thinking)
    style.has_replied |= bool(text or thinking)

    if ends := [text.index(mark) for mark in stop if mark in text]:
        text = text[: min(ends)]
        if flaw == "cut off":
            flaw = None
    if flaw is None:
        return Reply(text=text, flaw=None if text.strip() else "empty", thinking=thinking)
    return Reply(text=text, flaw=flaw, thinking=thinking, reason=reason)


def read_choice(choice: Mapping[str, Any], stop: Sequence[str], style: ReplyStyle) -> Reply:
    message = choice.get("message") or {}
    text, thinking = _text_and_thinking(message)
    reason = str(choice.get("finish_reason") or "")
    flaw = next((flaw for flaw, words in _ENDINGS.items() if words.search(reason)), None)
    if error := choice.get("error"):
        flaw, reason = "failed", str(error.get("message", error) if isinstance(error, dict) else error)
    elif message.get("refusal"):
        flaw, reason, text = "refused", "refusal", text or message["refusal"]
    return read_text(text, flaw, thinking=thinking, reason=reason or None, stop=stop, style=style)


def written_in(choice: Mapping[str, Any]) -> str:
    """All that the model wrote, which is billed whether or not it is part of the answer."""
    return " ".join(filter(None, _text_and_thinking(choice.get("message") or {})))


def read_body(body: bytes) -> Any:
    """The JSON of a response, whatever its content type and API. A stream is joined into the completion it spells."""
    is_stream = body.lstrip().startswith((b"data:", b"event:", b":"))
    read = _join_stream(body) if is_stream else json.loads(body)
    return as_completion(read) if isinstance(read, dict) and "output" in read and "choices" not in read else read


def _join_stream(body: bytes) -> dict[str, Any]:
    events = [line.removeprefix(b"data:").strip() for line in body.splitlines() if line.startswith(b"data:")]
    chunks = [json.loads(event) for event in events if event not in (b"", b"[DONE]")]
    if any("sequence_number" in chunk or "response" in chunk for chunk in chunks) and "choices" not in chunks[0]:
        return last_response(chunks)
    completion: dict[str, Any] = {}
    choices: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    deltas: defaultdict[int, list[Mapping[str, Any]]] = defaultdict(list)
    for chunk in chunks:
        completion |= {name: value for name, value in chunk.items() if value}
        for choice in chunk.get("choices") or ():
            index = choice.get("index") or 0
            choices[index] |= {name: value for name, value in choice.items() if value}
            deltas[index].append(choice.get("delta") or {})
    if not choices and "error" not in completion:
        raise ValueError("the stream ended before the reply began")
    for index, choice in choices.items():
        texts, thoughts = zip(*map(_text_and_thinking, deltas[index]), strict=True)
        refusal = "".join(delta.get("refusal") or "" for delta in deltas[index])
        choice["message"] = {"content": "".join(texts), "reasoning": "".join(thoughts), "refusal": refusal}
        if "error" in completion and choice.get("finish_reason", "error") == "error":
            choice["error"] = completion["error"]
        elif "finish_reason" not in choice and b"[DONE]" not in events[-1:]:
            choice["error"] = "the stream ended early"
    return completion | {"choices": [choices[index] for index in sorted(choices)]}


def _text_and_thinking(message: Mapping[str, Any]) -> tuple[str, str]:
    content = message.get("content")
    fields = (message.get(name) for name in _THINKING_FIELDS)
    thinking = next((field for field in fields if field and isinstance(field, str)), "")
    if isinstance(content, list):
        thinking += "".join(_join_text(part.get("thinking")) for part in content)
    return _join_text(content), thinking


def _join_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part.get("type") == "text")
