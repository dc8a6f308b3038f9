"""An experiment's files, and what tells whether a saved result is still its own."""

import hashlib
import inspect
import json
import re
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

from treequest.common.atomic_write import write_atomically
from treequest.llm import Chat
from treequest.thoughts.tasks.task import Settings, Task


def digest(text: str, length: int = 10) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:length]


def make_subfolder(folder: Path, task: Task[Any], chat: Chat, settings: Settings) -> Path:
    """The folder for the results of this task, model and settings."""
    identity = {
        "task": type(task).__qualname__,
        "options": {name: value for name, value in vars(task).items() if isinstance(value, str | int | float)},
        "model": chat.model,
        "parameters": chat.parameters,
        "settings": asdict(settings),
    }
    description = json.dumps(identity, indent=2)
    subfolder = folder / f"{settings.search}-{digest(description)}"
    write_atomically(subfolder / "settings.json", description.encode("ascii"))
    return subfolder


def task_source(task: Task[Any]) -> str:
    """The code of the task and its base classes, and its attributes: when they change, so may a search."""
    try:
        files = [inspect.getfile(kind) for kind in type(task).__mro__ if issubclass(kind, Task)]
        return "".join(Path(file).read_text(encoding="latin-1") for file in files) + steady_repr(vars(task))
    except (OSError, TypeError):
        return uuid.uuid4().hex  # A class from a notebook has no file, so its results are never taken on trust.


def steady_repr(value: object) -> str:
    """Without addresses, which differ from one run to the next."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


class ServerNote:
    """The server on which a folder's replies of a model were made. On another, that name may be another model."""

    def __init__(self, folder: Path, chat: Chat) -> None:
        self._file, self._model, self._server = folder / "servers.json", chat.model, chat.server
        noted = self._read().get(self._model)
        self._is_written = noted is not None
        if noted not in (None, self._server):
            raise ValueError(
                f"{folder} holds the replies of {noted}, and this run is on {self._server}. Give it another output "
                f"folder. If it is the same model at a new address, delete {self._file} to go on with them."
            )

    def write(self) -> None:
        """Call it once the server has answered, so that a mistyped address is not held against the right one."""
        if not self._is_written:
            self._is_written = True
            write_atomically(self._file, json.dumps(self._read() | {self._model: self._server}, indent=2).encode())

    def _read(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._file.read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            raise ValueError(f"{self._file} is damaged. Delete it, and the next reply writes it again.") from None
