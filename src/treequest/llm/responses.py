"""OpenAI's Responses API, translated to and from Chat Completions, so that one reader serves both."""

from collections.abc import Mapping
from typing import Any

_USAGE_NAMES = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "input_tokens_details": "prompt_tokens_details",
}


def as_responses_request(body: Mapping[str, Any]) -> dict[str, Any]:
    fields = {"store": False, **body}  # Unlike Chat Completions, this API keeps every reply unless told not to.
    fields["input"] = [_as_input(message) for message in fields.pop("messages")]
    for name in ("stop", "stream_options"):  # A stop is applied to the reply, and a stream always ends with its usage.
        fields.pop(name, None)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in fields:
            fields["max_output_tokens"] = fields.pop(name)
    if form := fields.get("response_format"):
        fields["response_format"] = {"type": form["type"], **form.get("json_schema", {})}
    for name, group, inner in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if name in fields:
            fields[group] = {**fields.get(group, {}), inner: fields.pop(name)}
    return fields


def as_completion(response: Mapping[str, Any]) -> dict[str, Any]:
    parts: list[Mapping[str, Any]] = []
    thoughts: list[Mapping[str, Any]] = []
    for item in response.get("output") or ():
        if item["type"] == "reasoning" or item.get("phase") == "commentary":
            thoughts += item.get("content") or item.get("summary") or ()
        elif item["type"] == "message":
            parts += item["content"]
    message = {
        "content": "".join(part.get("text", "") for part in parts),
        "refusal": "".join(part.get("refusal", "") for part in parts),
        "reasoning": "\n\n".join(part.get("text", "") for part in thoughts),
    }
    status, why = response.get("status"), (response.get("incomplete_details") or {}).get("reason")
    error = response.get("error") or (None if status in (None, "completed", "incomplete") else status)
    return {
        "choices": [{"message": message, "finish_reason": f"{status}: {why}" if why else status, "error": error}],
        "usage": {_USAGE_NAMES.get(name, name): count for name, count in (response.get("usage") or {}).items()},
        "service_tier": response.get("service_tier"),
    }


def last_response(events: list[Mapping[str, Any]]) -> dict[str, Any]:
    """A stream's last event holds the whole response, or an error."""
    for event in reversed(events):
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return dict(event["response"])
        if event.get("type") == "error":
            return {"error": event.get("error") or event}
    raise ValueError("the stream ended before the response did")


def _as_input(message: Mapping[str, Any]) -> dict[str, Any]:
    content = message["content"]
    if isinstance(content, list | tuple):
        content = [_as_part(part, message["role"]) for part in content]
    return {"role": message["role"], "content": content}


def _as_part(part: Mapping[str, Any], role: str) -> Mapping[str, Any]:
    if part["type"] == "text":
        return {"type": "output_text" if role == "assistant" else "input_text", "text": part["text"]}
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {"type": "input_file", **part["file"]} if part["type"] == "file" else part
