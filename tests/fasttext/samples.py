"""Tiny classifiers that fastText 0.9.2 trained, and what it printed for them.

`python -m tests.fasttext.samples` wrote them to tests/data/fasttext, with the `fasttext` program.
"""

import functools
import json
import lzma
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from embeddings import fasttext

FOLDER = Path(__file__).parents[1] / "data" / "fasttext"
TEST_FILE = FOLDER / "labelled.txt"
_PAIRS, _LETTERS = "-wordNgrams 2 -bucket 301", "-minn 2 -maxn 4 -bucket 301"
# Each file's number of labels, and its flags for training and for quantizing.
RECIPES = {
    "words.bin": (3, "-dim 6", None),
    "pairs.bin": (3, f"-dim 7 {_PAIRS}", None),
    "triples-ova.bin": (6, "-dim 5 -loss ova -wordNgrams 3 -bucket 256", None),
    "letters-hs.bin": (7, f"-dim 12 -loss hs {_LETTERS}", None),
    "both-ns.bin": (4, "-dim 8 -loss ns -minn 1 -maxn 3 -wordNgrams 2 -bucket 211", None),
    "prefix.bin": (3, f"-dim 4 -label # {_PAIRS}", None),
    "version11.bin": (3, f"-dim 4 {_LETTERS} -wordNgrams 2", None),
    "one-label.bin": (1, "-dim 2 -loss hs", None),
    "pairs.ftz": (3, f"-dim 6 {_PAIRS}", ""),
    "odd-ova.ftz": (5, f"-dim 7 -loss ova {_PAIRS}", "-dsub 3 -qnorm"),
    "pruned-hs.ftz": (9, "-dim 4 -loss hs -minn 2 -maxn 4 -wordNgrams 2 -bucket 2003", "-cutoff 600 -qnorm"),
    "qout.ftz": (260, f"-dim 3 {_PAIRS}", "-qout -qnorm -dsub 4"),
}
LONG_WORD = "supercalifragilisticexpialidocious"
WORDS = ["the", "w3", "žluťoučký", "日本語", LONG_WORD, LONG_WORD[:23], LONG_WORD[:24], "unseen", "é", "</s>"]
LINES = [
    "",
    " \t ",
    "w0",
    "w1 w7 the w13 w1",
    "  w2\tw8\vw14\fw20\rw26\0w32 ",
    "w0\x1cw6 w1\xa0w7 w2\u2003w8 w3\x85w9",  # whitespace to Python, and not to fastText
    "w4 __label__1 w10 __label__unknown w16 __label_ #1 #unknown w22",
    "__label__0",
    "unseen wörds ünd 日本語 žluťoučký 🙂🙂 <w1> < >",
    f"{LONG_WORD} {LONG_WORD[:23]} {LONG_WORD[:24]} {LONG_WORD}x {LONG_WORD[:-1]}z w5",
    "w3 " + "long" * 70 + " " + "長" * 90,
    *(" ".join(f"w{random.Random(seed * n).randrange(80)}" for n in range(seed**2)) for seed in range(2, 15)),
]


@functools.cache
def model(name):
    return fasttext.load_model(FOLDER / name)


@functools.cache
def printed():
    return json.loads(lzma.decompress((FOLDER / "printed.json.xz").read_bytes()))


def labelled_lines(labels, count, seed, prefix="__label__"):
    """Each label favours some words, and the first labels are the commonest."""
    chance = random.Random(seed)
    for line in range(count):
        label = line if line < labels else min(chance.randrange(labels), chance.randrange(labels))
        own = [f"w{(label + labels * chance.randrange(10)) % 60}" for _ in range(3)]
        words = [*own, *chance.sample(WORDS[:7], 2), f"w{chance.randrange(60)}"]
        second = [f"{prefix}{chance.randrange(labels)}"] * (line % 5 == 0)
        yield " ".join([f"{prefix}{label}", *chance.sample(words, len(words)), *second]) + "\n"


def _fasttext(*arguments, lines=()):
    given = "".join(f"{line}\n" for line in lines).encode()
    done = subprocess.run(["fasttext", *map(str, arguments)], input=given, capture_output=True, check=True)
    return [line.split() for line in done.stdout.decode().split("\n")[:-1]]


def _train(name, scratch):
    labels, training, quantizing = RECIPES[name]
    lines = labelled_lines(labels, 900, 0, "#" if "-label" in training else "__label__")
    (scratch / "text").write_text("".join(lines), "utf-8")
    files = ["-input", scratch / "text", "-output", scratch / "m", "-thread", 1]
    _fasttext("supervised", *files, "-lr", 0.5, *training.split())
    if quantizing is not None:
        _fasttext("quantize", *files, *quantizing.split())
    shutil.copy(scratch / f"m{Path(name).suffix}", FOLDER / name)
    if "version11" in name:
        with open(FOLDER / name, "r+b") as file:
            file.seek(4)
            file.write(bytes([11]))


def _outputs(path):
    return {
        "all": _fasttext("predict-prob", path, "-", -1, lines=LINES),
        "two": _fasttext("predict-prob", path, "-", 2, 0.1, lines=LINES),
        "sentences": _fasttext("print-sentence-vectors", path, lines=LINES),
        "words": [row[1:] for row in _fasttext("print-word-vectors", path, lines=WORDS)],
        "test": _fasttext("test", path, TEST_FILE, 2, 0.1),
    }


if __name__ == "__main__":
    odd = [
        "w1 w2\n",
        "\n",
        "__label__1\n",
        "__label__new w1\n",
        "__label__0 w0 </s> __label__1 w1\n",
        "#1 w1\n",
    ]
    last = "__label__2 __label__2 w2"
    TEST_FILE.write_text("".join([*labelled_lines(4, 40, 1), *odd, last]), "utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        for name in RECIPES:
            _train(name, Path(scratch))
    outputs = {name: _outputs(FOLDER / name) for name in RECIPES}
    (FOLDER / "printed.json.xz").write_bytes(lzma.compress(json.dumps(outputs).encode()))
