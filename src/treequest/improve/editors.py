"""The generators: a model that replies with edits, and an agent that makes them itself."""

import os
import re
import shlex
import shutil
import textwrap
from contextlib import suppress
from pathlib import Path

from treequest.common.call import current_parent
from treequest.improve.edits import apply_edits
from treequest.improve.output import output_of, shorten
from treequest.improve.project import MOST_BYTES, MOST_READ_BYTES, Files, decode
from treequest.improve.prompts import Prompts
from treequest.improve.replies import EditError, read_edits
from treequest.improve.scope import Scope
from treequest.improve.workspaces import Workspaces
from treequest.llm.models import ChatModel, UsesModel
from treequest.run.problem import UNKNOWN_COST
from treequest.types import FailedCall

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")


class ModelEditor(UsesModel):
    def __init__(self, model: ChatModel, prompts: Prompts, scope: Scope) -> None:
        self._model, self._prompts, self._scope = model, prompts, scope

    def __call__(self, files: Files) -> Files:
        reply = self._model.ask(self._prompts.for_model(files, current_parent()))
        flaw = f"The reply {reply.describe_flaw()}." if reply.flaw else None
        if flaw and not reply.has_answer:
            raise FailedCall(flaw)
        try:
            # More edits may have been coming, unless it had already given the only file whole.
            if flaw and (len(files) > 1 or self._scope.folders or read_edits(reply.text)[0]):
                raise EditError
            return self._edited(reply.text, files)
        except EditError as error:
            raise FailedCall(flaw or str(error), result=reply.text) from None

    def _edited(self, reply: str, files: Files) -> Files:
        scope, shown = self._scope, self._scope.editable(files)
        try:
            edited = apply_edits(reply, shown, scope.may_add)
        except EditError:
            with suppress(EditError):  # its SEARCH lines may reach into what is around a part
                if scope.parts and not scope.fault(whole := apply_edits(reply, files, scope.may_add)):
                    return whole
            raise
        for path, part in scope.parts.items():
            edited[path] = part.before + _indented_like(shown[path], edited[path]) + part.after
        return edited


def _indented_like(old: str, new: str) -> str:
    """A model often gives a method at the margin."""
    margin = old[: len(old) - len(old.lstrip(" \t"))]
    return new if new[:1].isspace() or textwrap.dedent(old) == old else textwrap.indent(new, margin)


class AgentEditor:
    cost_unit = UNKNOWN_COST  # or the search would take it to be free, and prefer it to every model

    def __init__(
        self, arguments: list[str], prompts: Prompts, scope: Scope, workspaces: Workspaces, timeout: float
    ) -> None:
        self._arguments = arguments
        self._prompts = prompts
        self._scope = scope
        self._workspaces = workspaces
        self._timeout = timeout

    def __call__(self, files: Files) -> Files:
        project = self._workspaces.snapshot.project
        prompt = self._prompts.for_agent(files, current_parent(), project.folder.relative_to(project.root).as_posix())
        arguments = [argument.replace("{prompt}", prompt) for argument in self._arguments]
        with self._workspaces.holding(files) as workspace:
            result = workspace.run(arguments, self._timeout, input=prompt if arguments == self._arguments else None)
            said = shorten(output_of(result), 1000)
            try:
                added = [
                    name
                    for name in workspace.written()
                    if self._scope.may_add(name) and _is_text(workspace.folder / name)
                ]
                edited = {name: _read(workspace.folder, name) for name in dict.fromkeys([*files, *added])}
            except ValueError as error:
                raise FailedCall(str(error), result=said) from None
        # Edits are paid for, so they are scored even if the agent then failed.
        if edited != files:
            return edited
        if result.timed_out:
            raise FailedCall(f"The agent did not end within {self._timeout:g} seconds. {said}")
        if result.returncode:
            raise FailedCall(f"The agent failed, with exit code {result.returncode}. {said}")
        return files


def agent_arguments(command: str, folder: Path) -> list[str]:
    """An agent's command as a list, into which a prompt can go without being read as code."""
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        raise ValueError(f"--agent must be a command with its quotes closed, not {command!r}.") from None
    program = os.path.expanduser(program)  # noqa: PTH111  (Path would drop a leading ./)
    if not shutil.which(folder / program if "/" in program else program):
        raise ValueError(f"The agent {program!r} is no program that can be run. It is not given to a shell.")
    for before, argument in zip([program, *arguments], arguments, strict=False):
        is_script = re.fullmatch(r"-\w*c", before) and any(Path(word).name in _SHELLS for word in (program, *arguments))
        if "{prompt}" in argument and (is_script or not re.fullmatch(r"(-[\w-]+=)?\{prompt\}", argument)):
            raise ValueError(
                f"In --agent, {{prompt}} must be an argument of its own, not part of {argument!r}, where it could be "
                """run as code. For a shell, write: sh -c 'my-agent "$1"' sh {prompt}"""
            )
    return [program, *arguments]


def _is_text(path: Path) -> bool:
    """Not what an agent built on the way."""
    return path.is_file() and path.stat().st_size <= MOST_BYTES and b"\0" not in path.read_bytes()


def _read(folder: Path, name: str) -> str:
    path = folder / name
    if not path.is_file() or path.resolve() != path or path.stat().st_size > MOST_READ_BYTES:
        raise ValueError(f"{name} was removed, replaced by a link, or made too large.")
    return decode(name, path.read_bytes())
