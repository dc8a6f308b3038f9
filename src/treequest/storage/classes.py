"""Users' classes in a checkpoint: found among those already imported, and rebuilt without running their code."""

import dataclasses
import enum
import inspect
import sys
from types import MemberDescriptorType
from typing import Any
from weakref import WeakValueDictionary

from treequest.storage.errors import CheckpointError

_stored: WeakValueDictionary[str, type] = WeakValueDictionary()


class StandIn(dict[str, Any]):
    """The fields of an object whose class has not been imported, as keys and as attributes. It saves as it was."""

    def __init__(self, kind: str, class_name: str, content: Any, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self._original = kind, class_name, content

    # One may stand for a key or a set's member.
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._original[1])

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"{name!r} is not a stored field; import the state's class before you load the file")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.items())
        return f"<stand-in for {self._original[1].partition(':')[2]}({fields})>"


def kind_of(cls: type) -> str | None:
    if issubclass(cls, enum.Enum):
        return "enum"
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple"
    if "pydantic" in sys.modules and issubclass(cls, sys.modules["pydantic"].BaseModel):
        return "pydantic"
    if cls.__module__ == "pydantic.networks" and hasattr(cls, "unicode_string"):
        return "url"
    # One that is also a list or an exception, say, keeps data outside its attributes.
    if dataclasses.is_dataclass(cls) and all(base.__module__ != "builtins" for base in cls.__mro__[:-1]):
        return "dataclass"
    return None


def _name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def take_apart(value: Any) -> tuple[str, str, Any] | None:
    """An object's kind, class name and content, if it is of a kind that can be rebuilt."""
    if isinstance(value, StandIn):
        return value._original
    cls = type(value)
    kind = kind_of(cls)
    if kind is None:
        return None
    name = _name(cls)
    _stored[name] = cls
    if kind == "enum":
        return kind, name, {"name": value.name, "value": value.value if isinstance(value, enum.Flag) else None}
    if kind == "namedtuple":
        return kind, name, dict(zip(value._fields, value, strict=True))
    if kind == "url":
        return kind, name, {"url": str(value)}
    if kind == "pydantic":
        return kind, name, sys.modules["pydantic"].BaseModel.__getstate__(value)
    slots = {field.name: getattr(value, field.name) for field in dataclasses.fields(cls) if hasattr(value, field.name)}
    return kind, name, slots | {k: v for k, v in getattr(value, "__dict__", {}).items() if k != "__orig_class__"}


def find(kind: str, name: str) -> type | None:
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        found = inspect.getattr_static(found, part, None)  # a plain getattr can make a lazy module import
    if not issubclass(type(found), type):
        found = _stored.get(name) or _find_unreachable(name)
    if found is None and "[" in name:
        # Pydantic makes Model[int] on first use, and counts its objects equal to Model's.
        return find(kind, name.partition("[")[0])
    return found if found is not None and kind_of(found) == kind else None


def _find_unreachable(name: str) -> type | None:
    """A class that its module does not list, such as one defined in a function."""
    seen, stack = {id(object)}, [object]
    while stack:
        cls = stack.pop()
        if _name(cls) == name:
            return cls
        for subclass in type.__subclasses__(cls):
            if id(subclass) not in seen:
                seen.add(id(subclass))
                stack.append(subclass)
    return None


def stand_in(kind: str, name: str, content: dict[str, Any]) -> StandIn:
    fields = content["__dict__"] | (content["__pydantic_extra__"] or {}) if kind == "pydantic" else content
    return StandIn(kind, name, content, fields)


def rebuild(kind: str, cls: Any, content: dict[str, Any]) -> Any:
    try:
        if kind == "enum":
            return cls[content["name"]] if content["value"] is None else cls(content["value"])
        if kind == "namedtuple":
            values = cls._field_defaults | content
            return tuple.__new__(cls, [values[field] for field in cls._fields])
        if kind == "url":
            return cls(content["url"])
        value = object.__new__(cls)
        if kind == "pydantic":
            for name, field in cls.model_fields.items():
                if name not in content["__dict__"] and not field.is_required():
                    content["__dict__"][name] = field.get_default(call_default_factory=True)
            sys.modules["pydantic"].BaseModel.__setstate__(value, content)
            return value
        for name, field_value in (_missing_fields(cls, content) | content).items():
            slot = getattr(cls, name, None)
            if isinstance(slot, MemberDescriptorType):
                slot.__set__(value, field_value)
            else:
                value.__dict__[name] = field_value
        return value
    except (KeyError, AttributeError, ValueError) as error:
        raise CheckpointError(
            f"the class {_name(cls)} has changed since it was stored ({error!r}): "
            "put it back, or give its new fields defaults"
        ) from error


def _missing_fields(cls: Any, content: dict[str, Any]) -> dict[str, Any]:
    """Defaults for the fields that a dataclass has gained since it was stored."""
    defaults = {}
    for field in dataclasses.fields(cls):
        if field.name not in content and field.init:
            if field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
            elif field.default is not dataclasses.MISSING:
                defaults[field.name] = field.default
            else:
                raise KeyError(field.name)
    return defaults
