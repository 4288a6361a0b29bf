"""What keeps the package readable. The order of its layers is import-linter's to hold, in setup.cfg."""

import ast
import collections
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import embeddings

ROOT = Path(embeddings.__file__).parent
TREES = {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in sorted(ROOT.rglob("*.py"))}
# Python documents these, despite their underscores.
SHARED = {"_asdict", "_fields", "_make", "_replace", "_current_frames", "_getframe"}


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name not in SHARED


def defined_names(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                yield name


def private_uses(trees):
    """Imports of other packages' private names, and private attributes that a package does not define."""
    owners = collections.defaultdict(set)
    for path, tree in trees.items():
        for name in defined_names(tree):
            owners[name].add(path.parts[0].removesuffix(".py"))
    for path, tree in trees.items():
        package = path.parts[0].removesuffix(".py")
        for node in ast.walk(tree):
            match node:
                case ast.ImportFrom(module=str(module), names=aliases) if module.startswith("embeddings."):
                    _, home, *inner = module.split(".")
                    names = [*inner, *(alias.name for alias in aliases)]
                    foreign = list(filter(is_private, names)) if home != package else []
                case ast.Attribute(attr=name) | ast.Call(
                    ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(str(name)), *_]
                ):
                    foreign = [name] if is_private(name) and package not in owners[name] else []
                case _:
                    foreign = []
            yield from (f"{path.as_posix()}:{node.lineno} {name}" for name in foreign)


def test_no_private_name_is_used_across_packages():
    assert not (found := list(private_uses(TREES))), "\n".join(found)


def test_each_way_of_using_a_private_name_is_found():
    sources = {
        "a/one.py": "class A:\n def _run(self): self._held = 1",
        "a/two.py": "from embeddings.a.one import _x\nA()._run()",
        "b/one.py": "from embeddings.a import _x\nA()._run()\nt._replace(x=A._held)\nhasattr(A, '_run')",
    }
    found = private_uses({Path(path): ast.parse(source) for path, source in sources.items()})
    assert sorted(found) == ["b/one.py:1 _x", "b/one.py:2 _run", "b/one.py:3 _held", "b/one.py:4 _run"]


def import_circle(trees):
    """Modules that import each other, if only in a function or for the type checker; or None."""
    modules = {".".join(("embeddings", *p.with_suffix("").parts)).removesuffix(".__init__"): p for p in trees}
    sorter = graphlib.TopologicalSorter()
    for module, path in modules.items():
        for node in ast.walk(trees[path]):
            if isinstance(node, ast.Import):
                sorter.add(module, *(alias.name for alias in node.names))
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                sorter.add(module, *(name if name in modules else node.module for name in named))
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return " imports ".join(reversed(error.args[1]))


def test_imports_run_one_way():
    assert import_circle(TREES) is None


def test_no_module_reaches_upward_through_the_top_level():
    """Its names load on first use, so no check of circles would see that."""
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                bound = [alias.name if alias.asname else alias.name.partition(".")[0] for alias in node.names]
                assert "embeddings" not in bound, path
            elif isinstance(node, ast.ImportFrom):
                assert node.module != "embeddings", path


def test_the_files_that_the_architecture_names_exist():
    project = ROOT.parent
    named = re.findall(r"`([\w./]+(?:\.py|/))`", (project / "docs" / "architecture.md").read_text("utf-8"))
    assert (
        named and [name for name in named if not ((ROOT / name).exists() or (project / name).exists())] == []
    )


def test_a_hidden_import_circle_is_found():
    sources = {
        "a/__init__.py": "from embeddings.a import b",
        "a/b.py": "if TYPE_CHECKING:\n import embeddings.c",
        "c.py": "def f():\n from embeddings.a import g",
    }
    assert (
        import_circle({Path(path): ast.parse(text) for path, text in sources.items()}).count("imports") == 3
    )


def test_no_class_name_stands_twice():
    places = collections.defaultdict(list)
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(path.as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_kernel_returns_an_array():
    returned = {
        node.name: ast.unparse(node.returns)
        for tree in TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).startswith("kernel") for each in node.decorator_list)
    }
    numbers = re.compile(r"(None|np.int64|int|float|bool|tuple|\W)+")
    assert returned and [name for name, kind in returned.items() if not numbers.fullmatch(kind)] == []


def test_plain_training_loads_nothing_for_scoring_or_going_on():
    code = "import sys, embeddings; embeddings.Word2Vec([['a', 'b'] * 9], sample=0); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=300
    )
    loaded = {name.removeprefix("embeddings.") for name in done.stdout.split()}
    assert "models.session" in loaded
    unneeded = {f"models.{name}" for name in ("predicting", "pretrained", "updating", "validation")}
    unneeded |= {"corpus.last_item_holdout", "corpus.sources.logs", "vectors.evaluation.last_items"}
    assert all((ROOT / f"{name.replace('.', '/')}.py").exists() for name in unneeded)
    assert not loaded & unneeded
