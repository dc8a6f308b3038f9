"""The layout of the source, as CONTRIBUTING.md gives it."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

from treequest.run.options import Keywords, Options

SOURCE = Path(__file__).resolve().parents[2] / "src"

# A package or module may import only those on earlier lines, and its neighbours on its own line.
ORDER = [
    "version types common programs",
    "state trial",
    "bayes",
    "algos ranker",
    "storage",
    "scoring",
    "run",
    "comparison",
    "llm",
    "vis visualization",
    "thoughts",
    "improve",
    "demo",
    "cli",
    "__main__",
    "__init__",
]
LEVEL = {name: level for level, names in enumerate(ORDER) for name in names.split()}

MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
    for path in (SOURCE / "treequest").rglob("*.py")
}


def imports_of(tree):
    """Wherever they stand. A name that is put together for `import_module` counts as all that it could be."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                assert not level, "imports are absolute"
                yield from (name if (name := f"{module}.{alias.name}") in MODULES else module for alias in aliases)
            case ast.Call(func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"), args=[name]):
                match name:
                    case ast.Constant(value=module):
                        yield module
                    case ast.JoinedStr(values=[ast.Constant(value=prefix), *_]):
                        yield from (module for module in MODULES if module.startswith(prefix))


IMPORTS = {name: {*imports_of(tree)} & MODULES.keys() - {name} for name, tree in MODULES.items()}


def level(module):
    return LEVEL[[*module.split("."), "__init__"][1]]


def test_imports_are_found_in_functions_and_by_name():
    assert "treequest.run.executors" in IMPORTS["treequest.run.runner"]
    assert "treequest.cli.tot" in IMPORTS["treequest.cli"]


def test_packages_import_in_order():
    assert [(name, other) for name in IMPORTS for other in IMPORTS[name] if level(other) > level(name)] == []


def test_no_import_runs_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_posteriors_know_no_tree():
    for name in IMPORTS:
        if level(name) == LEVEL["bayes"]:
            assert all(level(other) != LEVEL["state"] for other in IMPORTS[name]), name


def test_every_keyword_of_a_search_is_an_option():
    assert vars(Options(budget=1)).keys() == Keywords.__annotations__.keys()


def test_no_two_classes_have_one_name():
    classes = [node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(node.name.lstrip("_") for node in classes).items() if count > 1] == []
