"""Optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name or module} is not installed. It comes with treequest's {extra!r} extra: "
            f'in your checkout of treequest, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
