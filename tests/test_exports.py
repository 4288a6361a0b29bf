"""The names that the package exports are the same for programs, editors and the reference."""

import ast
import importlib
from pathlib import Path

import embeddings


def test_editors_see_each_exported_name_as_it_is():
    stub = ast.parse(Path(embeddings.__file__).with_suffix(".pyi").read_text("utf-8"))
    exported = {
        alias.name: getattr(importlib.import_module(line.module), alias.name)
        for line in stub.body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
        if alias.asname == alias.name  # which is how a stub exports a name
    }
    assert exported == {name: getattr(embeddings, name) for name in embeddings.__all__}


def test_every_exported_name_is_in_the_reference():
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert [name for name in embeddings.__all__ if f"`{name}" not in reference] == []
