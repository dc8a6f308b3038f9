"""Users' classes in a checkpoint: found among those already imported, and rebuilt without running their code."""

import dataclasses
import enum
import inspect
import re
import sys
from types import MemberDescriptorType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from treequest.state.copies import per_class
from treequest.storage.errors import CheckpointError

# Where a file does not say which fields are hidden, as in format 1, their names have to tell.
_SECRET_NAME = re.compile(r"^_|key$|token$|secret|passw|credential|(^|_)(keys|auth|authorization|cookies?)($|_)", re.I)

_remembered: WeakValueDictionary[str, type] = WeakValueDictionary()


class StoredObject(NamedTuple):
    """An object taken apart."""

    kind: str
    class_name: str
    content: Any
    hidden: list[str] | None  # the fields that its repr leaves out; None if that is not known


class StandIn(dict[str, Any]):
    """The fields of an object whose class has not been imported, as keys and as attributes. It saves as one."""

    _stored: StoredObject

    def __init__(self, stored: StoredObject) -> None:
        content = stored.content
        is_model = stored.kind == "pydantic"
        super().__init__(content["__dict__"] | (content["__pydantic_extra__"] or {}) if is_model else content)
        vars(self)["_stored"] = stored if is_model else stored._replace(content=None)

    # One may stand for a key or a set's member.
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._stored.class_name)

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"{name!r} is not a stored field; import the state's class before you load the file")

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in (shown_fields(self) or {}).items())
        return f"<stand-in for {self._stored.class_name.partition(':')[2]}({fields})>"


def shown_fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, model, named tuple or stand-in, but for those marked `repr=False`; else None."""
    cls: Any = type(value)
    if isinstance(value, StandIn):
        hidden = value._stored.hidden
        if hidden is None:
            hidden = list(filter(_SECRET_NAME.search, value))
        return {name: item for name, item in dict.items(value) if name not in hidden}
    if hasattr(cls, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in _shown_names(cls) if hasattr(value, name)}
    kind = stored_kind(cls)
    if kind == "pydantic":
        return dict(value.__repr_args__())
    return dict(zip(value._fields, value, strict=True)) if kind == "namedtuple" else None


@per_class
def _shown_names(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls) if field.repr]


@per_class
def stored_kind(cls: type) -> str | None:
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


def class_name(value: Any) -> str:
    return value._stored.class_name if isinstance(value, StandIn) else _name(type(value))


def remember(cls: type) -> str:
    """The name under which `lookup` finds a class in this process, even if its module does not list it."""
    name = _name(cls)
    if _remembered.get(name) is not cls:
        _remembered[name] = cls
    return name


def take_apart(value: Any) -> StoredObject | None:
    """An object as it is stored, if it is of a kind that can be rebuilt."""
    if isinstance(value, StandIn):
        return _as_stored(value) if type(value) is StandIn else None
    cls: Any = type(value)
    kind = stored_kind(cls)
    if kind is None:
        return None
    hidden = []
    if kind == "enum":
        content = {"name": value.name, "value": value.value if isinstance(value, enum.Flag) else None}
    elif kind == "namedtuple":
        content = dict(zip(value._fields, value, strict=True))
    elif kind == "url":
        content = {"url": str(value)}
    elif kind == "pydantic":
        content = sys.modules["pydantic"].BaseModel.__getstate__(value)
        declared = cls.model_fields
        hidden = [name for name in content["__dict__"] if name not in declared or not declared[name].repr]
    else:
        content = {
            field.name: getattr(value, field.name) for field in dataclasses.fields(cls) if hasattr(value, field.name)
        }
        content |= {name: item for name, item in getattr(value, "__dict__", {}).items() if name != "__orig_class__"}
        hidden = [name for name in content if name not in _shown_names(cls)]
    return StoredObject(kind=kind, class_name=remember(cls), content=content, hidden=hidden)


def _as_stored(stand_in: StandIn) -> StoredObject:
    stored, fields = stand_in._stored, dict(dict.items(stand_in))
    if stored.kind != "pydantic":
        return stored._replace(content=fields)
    extra = stored.content["__pydantic_extra__"]
    extra = extra and {name: fields.pop(name) for name in extra if name in fields}
    return stored._replace(content=stored.content | {"__dict__": fields, "__pydantic_extra__": extra})


def listed(name: str) -> type | None:
    """The class that an imported module has under this name."""
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        found = inspect.getattr_static(found, part, None)  # a plain getattr can make a lazy module import
    return found if issubclass(type(found), type) else None


def lookup(name: str) -> type | None:
    found = listed(name) or _remembered.get(name) or _find_unreachable(name)
    if found is None and "[" in name:
        # Pydantic makes Model[int] on first use, and counts its objects equal to Model's.
        return lookup(name.partition("[")[0])
    return found


def find(kind: str, name: str) -> type | None:
    found = lookup(name)
    return found if found is not None and stored_kind(found) == kind else None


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
