"""The files outside a project that commands need. The sandbox shows these, and nothing else."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /snap /var/lib/snapd /home/linuxbrew".split()  # noqa: SIM905
# In the home folder. Parts only, where the whole would bring a login or other projects with it.
_TOOLCHAINS = """
    .pyenv .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/pipx .local/share/virtualenvs
    .local/share/mise/installs .asdf .rustup .cargo/bin .cargo/registry .cargo/git .cargo/config.toml go/bin go/pkg
    .nvm/versions .volta .bun .deno .rbenv .rvm .sdkman/candidates .m2/repository .ghcup .opam .julia/juliaup
    .julia/packages .julia/artifacts .elan .dotnet .nuget/packages scikit_learn_data nltk_data
    """.split()  # noqa: SIM905
_HOMES = "VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT RUSTUP_HOME GOROOT GOMODCACHE JAVA_HOME".split()  # noqa: SIM905
_READ_CACHES = ("pypoetry/virtualenvs", "huggingface/hub", "huggingface/datasets", "torch", "ms-playwright")
_BUILD_CACHES = ("uv", "pip", "go-build", "ccache", "zig", "node-gyp", "yarn")
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules", "lib/rustlib")
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include")
_MOST_LINKS = 20


def build_caches() -> list[Path]:
    """Tools write to these, and can do without them."""
    return [cache.resolve() for name in _BUILD_CACHES if (cache := _cache_home() / name).is_dir()]


def toolchains(programs: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """The usual ones, those that the environment names, and those of these programs."""
    yield from (Path.home() / name for name in _TOOLCHAINS)
    yield from (_cache_home() / name for name in _READ_CACHES)
    yield from (Path(os.environ[name]) for name in _HOMES if name in os.environ)
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        yield from map(Path, os.environ.get(name, "").split(os.pathsep))
    for folder in map(Path, os.get_exec_path()):
        yield from _installation(folder)
    for program in programs:
        if found := shutil.which(program):
            yield from _along_links(Path(found).absolute())
    yield Path("/etc/resolv.conf").resolve()


def _along_links(program: Path) -> Iterator[Path]:
    """A virtual environment's Python is a link into another installation, and a script may name its interpreter."""
    for _ in range(_MOST_LINKS):
        yield from _installation(program.parent) if program.parent.name == "bin" else [program]
        if program.is_symlink():
            program = Path(os.path.normpath(program.parent / program.readlink()))
        elif interpreter := _interpreter(program):
            program = interpreter
        else:
            return


def _interpreter(script: Path) -> Path | None:
    with suppress(OSError), script.open("rb") as file:
        if found := re.match(rb"#! ?(/\S+)", file.read(300)):
            return Path(os.fsdecode(found[1]))
    return None


def _installation(folder: Path) -> Iterator[Path]:
    """What the programs in a folder need. The folder above may be a project or a home, and then stays hidden."""
    yield folder
    if folder.name == "bin":
        prefix = folder.parent
        if any(os.path.lexists(prefix / mark) for mark in _INSTALLATION_MARKS):
            yield prefix
            with suppress(OSError, ValueError):
                if home := re.search(r"^home *= *(/.*)", (prefix / "pyvenv.cfg").read_text(), re.MULTILINE):
                    yield from (Path(home[1].strip()).parent / part for part in _PREFIX_PARTS)
        else:
            yield from (prefix / part for part in _PREFIX_PARTS)


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
