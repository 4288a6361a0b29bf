"""Running a page of the manual as its reader would."""

import contextlib
import gzip
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from embeddings import Corpus, Doc2Vec, FastText, Word2Vec, to_gensim

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SPEECHES = ROOT / "corpora" / "sotu.jsonl.xz"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def python_program(page):
    return "\n".join(blocks(page, "python"))


def shown_output(page):
    """The `text` blocks that follow its `python` blocks."""
    pattern = r"^```python\n(?:(?!```).*\n)*```\n\n```text\n((?:(?!```).*\n)*)```"
    return "".join(re.findall(pattern, page.read_text("utf-8"), re.MULTILINE))


def shell_program(page):
    """Its commands of ours, less those that need another machine or a benchmark's data."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines(keepends=True)
    ours = [line for line in lines if re.search(r"(^|\| )embeddings ", line)]
    return "" if "benchmarks" in page.parts else "".join(line for line in ours if "tcp://" not in line)


def run_python(program, folder):
    """In a folder that holds only the shipped corpora. Returns what it printed."""
    if "gensim" in program:
        pytest.importorskip("gensim")
    if "import torch" in program and os.environ.get("EMBEDDINGS_REQUIRE_TORCH") != "1":
        pytest.importorskip("torch")
    return _run([sys.executable, "-c", program], folder)


def run_shell(program, folder, readers_files):
    if "--trust-pickle" in program or "embeddings evaluate" in program:
        pytest.importorskip("gensim")
    shutil.copytree(readers_files, folder, dirs_exist_ok=True)
    command = 'embeddings() { "$PYTHON" -m embeddings "$@"; }'
    _run(["bash", "-e", "-o", "pipefail", "-c", f"{command}\n{program}"], folder)


def _run(command, folder):
    os.symlink(ROOT / "corpora", folder / "corpora")
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONIOENCODING": "utf-8"}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    assert run.returncode == 0, run.stderr
    return run.stdout


def make_readers_files(folder):
    """Small stand-ins for the files that shell examples take to be the reader's own."""
    pandas = pytest.importorskip("pandas")
    with lzma.open(SPEECHES) as lines:
        table = pandas.DataFrame(map(json.loads, lines))
    table = table[table.party.isin(["Democratic", "Republican"])].groupby("party").sample(75, random_state=0)
    table = table.assign(id=range(len(table)), stars=[1, 3, 5] * 50, text=table.text.str[:4000])
    for name in ("new", "reviews", "test", "training", "held_out", "today"):
        table.to_csv(folder / f"{name}.csv", index=False)
    texts = "".join(" ".join(text.split()) + "\n" for text in table.text)
    events = (f"u{n // 10},i{(n // 10 + n % 10) % 40},{n}\n" for n in range(3000))
    for name, content in {
        "new.txt": texts,
        "labels.txt": "".join(table.party + "\n"),
        "questions.txt": ": sides\nwar peace army navy\nnorth south east west\n",
        "judgements.csv": "war,peace,3\narmy,navy,8\ntariff,school,1\n",
        "log.csv": "user,item,time\n" + "".join(events),
    }.items():
        (folder / name).write_text(content, "utf-8")
    (folder / "big.txt.gz").write_bytes(gzip.compress(texts.encode()))
    small = {"vector_size": 16, "epochs": 2}
    words = Word2Vec(Corpus(SPEECHES), **small)
    words.save(folder / "words.emb")
    words.save(folder / "news.emb")
    Doc2Vec(Corpus(folder / "new.csv", tags="name"), dm=0, **small).save(folder / "speeches.emb")
    FastText(Corpus(folder / "new.txt"), bucket=1000, **small).save(folder / "subwords.emb")
    with contextlib.suppress(ImportError):  # gensim has no wheel for the newest Python
        to_gensim(words).save(str(folder / "old.model"))
