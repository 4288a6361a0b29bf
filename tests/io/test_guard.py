"""What is never overwritten, and what may be."""

import os
import stat
import sys
import zlib
from pathlib import Path

import pytest

from embeddings import Corpus, KeyedVectors, LineSentence, Phrases, Word2Vec, load
from embeddings.errors import FileError, SettingError
from embeddings.text import Lowercase, Pipeline, StopWords, UnicodeWords
from tests.cli.running import LINES, TABLE, TINY, runner

SMALL = {"vector_size": 8, "sample": 0, "workers": 1}
FIT = "fit posts.csv --label topic --embeddings m.emb -o"
EXTRAS = {
    "parquet": "pyarrow",
    "gensim": "gensim",
    "fit": "sklearn",
    "score": "sklearn",
    "plot": "matplotlib",
}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    run(f"train lines.txt -o m.emb --subwords --bucket 50 {TINY}")
    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"train lines.txt {TINY} -o", "out.emb"),
        (f"train lines.txt {TINY} -o", "out.emb.gz"),
        ("train lines.txt --continue m.emb -o", "out"),
        ("vocab lines.txt --save", "out.emb"),
        (FIT, "out.emb"),
        *(("score f.emb lines.txt -o", f"out.{suffix}") for suffix in ("csv", "jsonl", "parquet")),
        ("score f.emb lines.txt --layer 0 -o", "out.csv"),
        *(("infer m.emb lines.txt -o", f"out.{end}") for end in ("npy", "tsv.gz", "jsonl", "parquet")),
        *(("plot m.emb -o", f"out.{suffix}") for suffix in ("png", "svg", "pdf")),
        *(("export m.emb", f"out.{suffix}") for suffix in ("vec", "txt.xz", "parquet", "emb")),
        ("export --dtype int8 m.emb", "out.emb"),
        *((f"export --format {f} m.emb", "out") for f in ("glove", "word2vec-binary", "fasttext", "gensim")),
    ],
)
def test_a_command_replaces_its_own_output_and_nothing_else(run, command, name):
    for word, module in EXTRAS.items():
        if word in command + name:
            pytest.importorskip(module)
    if command.startswith("score"):
        run(f"{FIT} f.emb")
    Path(name).touch()
    run(f"{command} {name}")
    run(f"{command} {name}")
    for precious in (LINES, TABLE, '{"text": "a vector"}\n', "12 2\n7 8 9\n", "%PDF-1.4 a thesis"):
        Path(name).write_text(precious)
        before = contents()
        err = run(f"{command} {name}", 2).err
        assert name in err and "epoch" not in err and contents() == before


@pytest.mark.parametrize(
    "line",
    [
        f"train lines.txt --pretrained m.emb -o m.emb {TINY}",
        f"train lines.txt --pretrained m.emb -o link.emb {TINY}",
        f"train lines.txt --pretrained run/checkpoint.emb --checkpoint run -o new.emb {TINY}",
        f"train lines.txt -o data/c.emb {TINY}",
        "vocab data --save data/c.emb",
        "vocab lines.txt --save m.emb",
        "export run/checkpoint.emb m.emb --dtype int8",
    ],
)
@posix
def test_neither_an_input_nor_another_kind_of_our_files_is_replaced(run, line):
    os.mkdir("data")
    os.symlink("m.emb", "link.emb")
    run("vocab lines.txt --save data/c.emb")
    run(f"train lines.txt -o other.emb --checkpoint run {TINY}")
    before = contents()
    assert "Choose another name" in run(line, 2).err and contents() == before


@pytest.mark.parametrize("name", ["lines.txt", "more.txt", "stop.txt", "pairs.txt"])
def test_python_saves_over_nothing_that_it_has_read_as_data(run, name):
    for path, text in {
        "more.txt": LINES,
        "stop.txt": "the\n",
        "pairs.txt": "fig saw 1\nfig pear 9\n",
    }.items():
        Path(path).write_text(text)
    corpus = Corpus("lines.txt", pipeline=Pipeline([UnicodeWords(), Lowercase(), StopWords("stop.txt")]))
    model = Word2Vec(corpus, validation="pairs.txt", **SMALL)
    Phrases(LineSentence("more.txt"))
    before = contents()
    for save in (model.save, model.wv.save, model.wv.save_word2vec_format, corpus.save):
        with pytest.raises(SettingError, match="overwrite the input"):
            save(name)
    assert contents() == before


def test_python_saves_over_what_it_loaded_and_over_what_it_never_read(run):
    Path("scratch").write_text("anything")
    load("m.emb").save("scratch")
    load("scratch").wv.save("scratch")
    load("scratch").save_word2vec_format("scratch")
    load("scratch").save("scratch")
    assert "fig" in load("scratch")


def test_python_does_not_save_a_model_over_its_pretrained_one(run):
    model = Word2Vec(Corpus("lines.txt"), pretrained="m.emb", **SMALL)
    before = contents()
    with pytest.raises(SettingError, match="overwrite the input"):
        model.save("m.emb")
    assert contents() == before


@pytest.mark.parametrize(("format", "name"), [("model2vec", "config.json"), ("projector", "metadata.tsv")])
def test_a_folder_is_exported_to_only_over_an_earlier_export(run, format, name):
    vectors = Word2Vec(Corpus("lines.txt"), **SMALL).wv
    vectors.export("ours", format)
    vectors.export("ours", format)
    os.mkdir("theirs")
    Path("theirs", name).write_text('{\n    "model_type": "model2vec"\n}')
    before = contents()
    with pytest.raises(SettingError, match=f"{name} is not part of an earlier export"):
        vectors.export("theirs", format)
    assert contents() == before


def test_a_read_only_file_stays(run):
    os.chmod("m.emb", 0o444)
    before = contents()
    assert "epoch" not in (err := run(f"train lines.txt -o m.emb {TINY}", 1).err) and "read-only" in err
    with pytest.raises(FileError, match="read-only"):
        load("m.emb").save("m.emb")
    assert contents() == before


@pytest.mark.parametrize("name", ["n.emb", "n.emb.gz"])
def test_the_later_of_two_updates_keeps_both(run, name):
    Word2Vec(Corpus("lines.txt"), **SMALL).save(name)
    first, second = load(name), load(name)
    for model, word in ((first, "monday"), (second, "tuesday")):
        model.update(Corpus.from_texts([f"{word} fig"] * 9))
    first.save(name)
    first.save(name)
    with pytest.raises(FileError, match="has been replaced since") as caught:
        second.save(name)
    (kept,) = Path().glob("*conflict*")
    assert kept.name in str(caught.value)
    assert "monday" in load(name).wv and "tuesday" in load(kept).wv
    assert not list(Path().glob(".*"))


@pytest.fixture
def first_modes(tmp_path, monkeypatch):
    """Of each partial file while it is still empty: a save sums its header before it writes that."""
    modes, crc32 = {}, zlib.crc32

    def look_and_sum(*arguments):
        for path in tmp_path.glob(".*.partial"):
            if not path.stat().st_size:
                modes.setdefault(path.name.split(".")[1], stat.S_IMODE(path.stat().st_mode))
        return crc32(*arguments)

    monkeypatch.setattr(zlib, "crc32", look_and_sum)
    return modes


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replacement_has_its_access_before_its_first_byte(tmp_path, first_modes, mode):
    (path := tmp_path / "m").touch()
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    owners = path.stat().st_uid, path.stat().st_gid
    KeyedVectors(2).save(path)
    assert first_modes["m"] == stat.S_IMODE(path.stat().st_mode) == mode
    assert (path.stat().st_uid, path.stat().st_gid) == owners


@posix
def test_input_that_is_kept_with_a_checkpoint_is_its_owners_alone(tmp_path, first_modes):
    Word2Vec(map(str.split, LINES.splitlines()), checkpoint=tmp_path, **SMALL)
    assert first_modes["corpus"] == stat.S_IMODE((tmp_path / "corpus.emb").stat().st_mode) == 0o600


@posix
def test_a_group_that_cannot_be_kept_passes_on_no_rights(tmp_path, monkeypatch):
    if os.geteuid():
        pytest.skip("only root can give a file to a foreign group")
    (path := tmp_path / "m").touch()
    path.chmod(0o660)
    os.chown(path, -1, 5678)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    KeyedVectors(2).save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
