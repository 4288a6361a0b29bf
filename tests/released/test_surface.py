"""What is public is a promise to every later release, so a change to it has to be deliberate."""

import ast
import importlib
from pathlib import Path

import pytest

import embeddings
from tests.released.surface import SNAPSHOT, as_text, from_text, surface

RELEASED = sorted(SNAPSHOT.parent.glob("public-surface-*.txt"))  # each written once, by its release
REMOVED = {"embeddings.errors.RandomVectorsWarning"}  # CHANGELOG.md has the upgrade step


@pytest.fixture(scope="module")
def today():
    return surface()


def broken_promises(released, today):
    lost = [subject for subject in released if subject not in today]
    changed = [
        f"{s}: {trait}" for s in released for trait in released[s] if trait not in today.get(s, [trait])
    ]
    demanded = [
        f"{subject} is new, and not optional"
        for subject, traits in today.items()
        if subject not in released and subject.partition("(")[0] in released and "optional" not in traits
    ]
    return lost + changed + demanded


@pytest.mark.parametrize("release", RELEASED, ids=lambda path: path.stem)
def test_all_that_was_released_is_still_there(release, today):
    assert set(broken_promises(from_text(release.read_text("utf-8")), today)) <= REMOVED


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        ("f\nf(a) | position 0 | optional\nf(b) | optional\ng\ng(c)", []),
        ("f", ["f(a)"]),
        ("f\nf(b) | position 0 | optional\nf(a) | position 1", ["f(a): position 0"]),
        ("f\nf(a) | position 0\nf(b) | position 1", ["f(b) is new, and not optional"]),
    ],
)
def test_only_what_breaks_a_program_counts_as_a_break(today, broken):
    assert broken_promises(from_text("f\nf(a) | position 0"), from_text(today)) == broken


def test_nothing_became_public_unnoticed(today):
    """After a deliberate addition, run `python -m tests.released.surface`."""
    assert set(as_text(today).splitlines()) ^ set(SNAPSHOT.read_text("utf-8").splitlines()) == set()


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
    reference = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
    assert [name for name in embeddings.__all__ if f"`{name}" not in reference] == []
