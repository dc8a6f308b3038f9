"""States that JSON cannot hold, as pickles which refer to earlier answers and to stored texts."""

import copyreg
import io
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, Self

from treequest.state.copies import is_written_in_python
from treequest.storage import classes
from treequest.storage.errors import CheckpointError, UnstorableError


def dumps(value: Any, refer: Callable[[Any], str | None]) -> bytes:
    """`refer` gives the JSON that stands for an object which is stored apart, or None."""
    file = io.BytesIO()
    pickler = _Pickler(file, refer)
    try:
        pickler.dump(value)
        file.seek(0)
        # Some objects fail only here, and a run that saved must be able to resume.
        _Unpickler(file, pickler.referred.__getitem__, needs_classes=True).load()
    except Exception as error:
        raise UnstorableError(
            f"a checkpoint cannot hold this {type(value).__name__}, as it does not pickle ({error!r}). "
            "Keep the state shallow, and open files, locks, lambdas and clients out of it"
        ) from error
    return file.getvalue()


def loads(data: bytes, resolve: Callable[[str], Any], needs_classes: bool) -> Any:
    """`resolve` gives the object that some JSON stands for."""

    def referred(reference: str) -> Any:
        if reference.startswith("{"):
            return resolve(reference)
        return classes.lookup(reference) or unpickler.find_class(*reference.split(":", 1))

    unpickler = _Unpickler(io.BytesIO(data), referred, needs_classes)
    try:
        return unpickler.load()
    except (AttributeError, ImportError, TypeError, pickle.UnpicklingError) as error:
        raise CheckpointError(f"a state does not unpickle ({error!r}): define or import its class") from error


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, refer: Callable[[Any], str | None]) -> None:
        super().__init__(file, 5)
        self.referred: dict[str, Any] = {}
        self._refer = refer

    def persistent_id(self, value: Any) -> str | None:
        reference = _unlisted_name(value) if isinstance(value, type) else self._refer(value)
        if reference is not None:
            self.referred[reference] = value
        return reference


def _unlisted_name(cls: type) -> str | None:
    """The name of a class that pickle would not find, such as one defined in a function."""
    if issubclass(cls, _PickledStandIn):
        return cls._class_name
    name = classes.remember(cls)
    return name if is_written_in_python(cls) and classes.listed(name) is not cls else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, referred: Callable[[str], Any], needs_classes: bool) -> None:
        super().__init__(file)
        self._referred = referred
        self._needs_classes = needs_classes

    def persistent_load(self, reference: str) -> Any:
        value = self._referred(reference)
        # A class's __setstate__ may change what it is given, which other states share.
        return value.copy() if type(value) in (list, dict) and not reference.startswith('{"$":"node"') else value

    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except (AttributeError, ImportError):
            # A class that the generator defines cannot exist yet, so its stand-in has to do.
            if self._needs_classes and "<locals>" not in name:
                raise
            return _stand_in_class(f"{module}:{name}")


class _PickledStandIn(classes.StandIn):
    """Takes whatever a pickle gives an object of a missing class, and pickles as that object did."""

    _class_name: str
    _recipe: tuple[Any, tuple[Any, ...]]
    _pickled_state: Any = None

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __new__(cls, *arguments: Any) -> Self:
        self = super().__new__(cls)
        stored = classes.StoredObject(kind="pickle", class_name=cls._class_name, content=None, hidden=None)
        vars(self).update(_stored=stored, _recipe=(copyreg.__newobj__, (cls, *arguments)))  # type: ignore[attr-defined]
        return self

    def __init__(self, *arguments: Any) -> None:
        vars(self)["_recipe"] = type(self), arguments

    def __setstate__(self, state: Any) -> None:
        vars(self)["_pickled_state"] = state
        for part in state if isinstance(state, tuple) else [state]:  # the attributes, and the slots
            if isinstance(part, dict):
                dict.update(self, part.get("__dict__", part))  # pydantic nests them

    def __reduce__(self) -> tuple[Any, ...]:
        state = self._pickled_state
        return *self._recipe, dict(dict.items(self)) if isinstance(state, dict) and "__dict__" not in state else state


@cache
def _stand_in_class(name: str) -> type:
    return type("StandIn", (_PickledStandIn,), {"_class_name": name})
