"""Optional dependencies."""

import importlib
from contextlib import suppress
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name or module} is not installed. It comes with treequest's {extra!r} extra. {_remedy(extra)}",
            name=error.name,
        ) from error


def _remedy(extra: str) -> str:
    """Never `treequest[extra]`: on PyPI that name is another project's."""
    from importlib import metadata  # slow to load

    remedy = f'In a checkout of treequest, run: pip install ".[{extra}]"'
    with suppress(metadata.PackageNotFoundError):
        declared = (line.partition(";") for line in metadata.requires("treequest") or ())
        if packages := [f'"{package.strip()}"' for package, _, marker in declared if f"'{extra}'" in marker]:
            remedy += f". Elsewhere: pip install {' '.join(packages)}"
    return remedy
