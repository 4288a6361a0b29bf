import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from embeddings import FastText, load, load_facebook_model, load_facebook_vectors, save_facebook_model
from embeddings.errors import EmbeddingsError, EmbeddingsWarning, FormatError
from tests.interop.samples import SETTINGS, assert_same_model, current_loss, sentences, train_on, trained
from tests.vectors.samples import gensim_data

WORDS = ["apple", "saw", "apples", "žluťoučký", "日本語"]
needs_fasttext = pytest.mark.skipif(not shutil.which("fasttext"), reason="fastText is not installed")


def fasttexts_vectors(path, words):
    command = ["fasttext", "print-word-vectors", path]
    lines = subprocess.run(command, input="\n".join(words).encode(), capture_output=True, check=True).stdout
    return np.array([line.split()[1:] for line in lines.splitlines()], float)


@pytest.mark.parametrize(
    "name", ["lee_fasttext", "toy-model", "crime-and-punishment", "pang_lee_polarity_fasttext"]
)
def test_fasttexts_files_hold_the_vectors_that_it_printed(name):
    printed = load(gensim_data(f"{name}.vec"), encoding="latin-1" if "pang" in name else "utf-8")
    vectors = load_facebook_vectors(gensim_data(f"{name}.bin"), "latin-1" if "pang" in name else "utf-8")
    np.testing.assert_allclose(vectors[printed.index_to_key], printed.vectors, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["lee_fasttext.bin", "lee_fasttext_new.bin", "non_ascii_fasttext.bin"])
def test_unseen_words_get_gensims_vectors(name):
    theirs = pytest.importorskip("gensim.models.fasttext").load_facebook_vectors(gensim_data(name))
    np.testing.assert_allclose(load(gensim_data(name)).wv[WORDS], theirs[WORDS], atol=1e-5)


@pytest.mark.parametrize("name", ["m.bin", "m.bin.gz"])
@pytest.mark.parametrize("variant", ["fasttext", "fasttext-hs"])
def test_a_model_survives_the_format_and_trains_on(tmp_path, variant, name):
    model = trained(variant)
    save_facebook_model(model, tmp_path / name)
    loaded = load(tmp_path / name)
    assert_same_model(model, loaded)
    assert current_loss(loaded) == pytest.approx(current_loss(model))
    loaded.build_vocab([["kiwi", "apple"]], update=True)
    train_on(loaded)
    assert "kiwi" in loaded.wv.key_to_index


def test_gensim_reads_what_we_write(tmp_path):
    model = trained("fasttext")
    save_facebook_model(model, tmp_path / "m.bin")
    theirs = pytest.importorskip("gensim.models.fasttext").load_facebook_model(str(tmp_path / "m.bin"))
    np.testing.assert_allclose(theirs.wv[WORDS], model.wv[WORDS], atol=1e-6)
    np.testing.assert_array_equal(theirs.syn1neg, model.syn1neg)


@needs_fasttext
@pytest.mark.parametrize(("bucket", "words"), [(200, WORDS), (0, WORDS[:2])])
def test_fasttext_reads_what_we_write(tmp_path, bucket, words):
    model = trained("fasttext", bucket=bucket)
    save_facebook_model(model, tmp_path / "m.bin")
    np.testing.assert_allclose(
        fasttexts_vectors(tmp_path / "m.bin", words), model.wv[words], rtol=1e-4, atol=1e-6
    )


@needs_fasttext
@pytest.mark.parametrize(("loss", "variant"), [("ns", "fasttext"), ("hs", "fasttext-hs")])
def test_fasttexts_own_model_keeps_its_output_layer(tmp_path, loss, variant):
    (tmp_path / "text").write_text("".join(" ".join(words) + "\n" for words in sentences()))
    flags = f"-dim 12 -ws 2 -t 1 -bucket 200 -thread 1 -epoch 20 -verbose 0 -loss {loss}".split()
    subprocess.run(
        ["fasttext", "skipgram", "-input", "text", "-output", "m", *flags], cwd=tmp_path, check=True
    )
    model = load_facebook_model(tmp_path / "m.bin")
    np.testing.assert_allclose(
        model.wv[WORDS], fasttexts_vectors(tmp_path / "m.bin", WORDS), rtol=1e-4, atol=1e-6
    )
    save_facebook_model(model, tmp_path / "again.bin")
    assert (tmp_path / "again.bin").read_bytes() == (tmp_path / "m.bin").read_bytes()
    model.negative = trained(variant).negative
    assert current_loss(model) < 1.15 * current_loss(trained(variant))


def test_a_tree_that_the_format_cannot_hold_is_announced(tmp_path):
    model = trained("fasttext-hs")
    model.build_vocab([["kiwi", "lime"]], update=True)
    with pytest.warns(EmbeddingsWarning, match="syn1"):
        save_facebook_model(model, tmp_path / "m.bin")
    np.testing.assert_array_equal(load(tmp_path / "m.bin").wv.vectors, model.wv.vectors)


def test_a_classifier_gives_vectors_but_no_model():
    path = gensim_data("pang_lee_polarity_fasttext.bin")
    assert not hasattr(load(path, encoding="latin-1"), "wv")
    with pytest.raises(NotImplementedError, match="load_facebook_vectors"):
        load_facebook_model(path)


def test_what_the_format_would_change_is_refused(tmp_path):
    refused = {
        "this Word2Vec has none": trained("skipgram"),
        "strings": FastText([[1, 2, 3]], bucket=10, **SETTINGS),
        "encoding='cp852'": load_facebook_model(gensim_data("cp852_fasttext.bin"), "cp852"),
        "no vocabulary": FastText(),
    }
    for message, model in refused.items():
        with pytest.raises(EmbeddingsError, match=message):
            save_facebook_model(model, tmp_path / "m.bin")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("read", [load_facebook_model, load_facebook_vectors])
def test_a_file_cut_anywhere_is_refused(tmp_path, read):
    path = Path(tmp_path, "m.bin")
    save_facebook_model(trained("fasttext"), path)
    whole = path.read_bytes()
    for length in [*range(0, 400, 13), *range(len(whole) - 1, 400, -499)]:
        path.write_bytes(whole[:length])
        with pytest.raises(FormatError):
            read(path)
