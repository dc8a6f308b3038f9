"""A task as a model is given it: its text, its images, and a system prompt."""

import base64
import hashlib
import json
import mimetypes
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TaskParts = str | Sequence[str | os.PathLike[str] | Mapping[str, Any]]
"""A text, or a list of parts: texts, the `Path`s of image files, and content parts as the chat API takes them."""

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True, kw_only=True)
class TaskPrompt:
    """What goes with every prompt about one task."""

    text: str
    images: tuple[Mapping[str, Any], ...] = ()
    system: str | None = None

    @classmethod
    def of(cls, task: TaskParts, system: str | None = None) -> "TaskPrompt":
        parts = [task] if isinstance(task, str) else task
        if not isinstance(parts, list | tuple):
            raise TypeError(f"task must be the text of the task, or a list of texts and images, not {task!r:.80}.")
        contents = [_as_content(part) for part in parts]
        text = "\n\n".join(part["text"] for part in contents if part["type"] == "text")
        if not text.strip():
            raise ValueError(f"task must be the text of the task, not {task!r:.80}.")
        if not isinstance(system, str | None):
            raise TypeError(f"system must be the text of the system prompt, not {system!r:.80}.")
        return cls(text=text, images=tuple(part for part in contents if part["type"] != "text"), system=system)

    @property
    def identity(self) -> str:
        """What tells this task from another, such as the same question about another image."""
        if not self.images:
            return self.text
        digest = hashlib.sha256(json.dumps(self.images, sort_keys=True).encode()).hexdigest()
        return f"{self.text}\n\n[images {digest[:16]}]"

    def prompt(self, text: str) -> str | list[dict[str, Any]]:
        """`text` alone if nothing goes with it, and otherwise a list of messages."""
        return self.messages(text) if self.images or self.system else text

    def messages(self, text: str) -> list[dict[str, Any]]:
        content = [*self.images, {"type": "text", "text": text}] if self.images else text
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": content}]


def _as_content(part: object) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, os.PathLike):
        path = Path(part)
        kind = "image/webp" if path.suffix.lower() == ".webp" else mimetypes.guess_type(path)[0]
        if kind not in _IMAGE_TYPES:
            raise ValueError(f"{path} is not a PNG, JPEG, GIF or WebP image. For a text file, give path.read_text().")
        data = base64.b64encode(path.read_bytes()).decode("ascii")
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
    if isinstance(part, Mapping) and "type" in part:
        return dict(part)
    raise TypeError(
        f"A part of a task is a text, an image's Path, or a content part with a 'type', not {part!r:.80}. "
        "For a system prompt, give system=."
    )
