"""What is public is a promise to every later release, so a change to it has to be deliberate.

After adding to it, run `python -m tests.test_public_surface` and review the difference.
"""

import inspect
import re
from pathlib import Path

import embeddings
import embeddings.text
from embeddings.cli.main import COMMANDS, build_parser
from embeddings.models.options import Options

SNAPSHOT = Path(__file__).parent / "data" / "public-surface.txt"


def signature(function):
    whole = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in whole.parameters.values()]
    return re.sub(" at 0x[0-9a-f]+", "", str(whole.replace(parameters=bare, return_annotation=whole.empty)))


def describe(name, value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, BaseException)):
        yield name
        return
    yield name + signature(value)
    if inspect.isclass(value):
        own = [kind for kind in value.__mro__ if kind.__module__.startswith("embeddings")]
        for member in sorted({member for kind in own for member in vars(kind) if not member.startswith("_")}):
            found = getattr(value, member)
            yield f"{name}.{member}{signature(found) if inspect.isroutine(found) else ''}"


def surface():
    for module in (embeddings, embeddings.text):
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    yield from describe("FastText().wv", type(embeddings.FastText(bucket=1).wv))
    yield "options" + signature(Options)
    (commands,) = build_parser(list(COMMANDS))._subparsers._group_actions
    for command, parser in commands.choices.items():
        yield from (f"embeddings {command} {flag}" for flag in sorted(parser._option_string_actions))


def test_the_public_surface_is_the_recorded_one():
    assert list(surface()) == SNAPSHOT.read_text().splitlines()


def test_every_exported_name_is_in_the_reference():
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert [name for name in embeddings.__all__ if f"`{name}" not in reference] == []


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in surface()))
