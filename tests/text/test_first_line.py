"""A file's name and first line tell markup and annotation from prose."""

import pytest

from embeddings import Corpus
from embeddings.errors import InputError

REST = "\nThe otter swims, and the heron waits.\n"


@pytest.mark.parametrize(
    ("first_line", "fix"),
    [
        ("<!DOCTYPE html>", "StripMarkup"),
        ('<?xml version="1.0"?>', "StripMarkup"),
        ('<doc id="12" url="https://example.org" title="Otter">', "StripMarkup"),
        ("<p>An otter", "StripMarkup"),
        ("<title>An otter</title>", "StripMarkup"),
        ("A fine film.<br /><br />See it.", "StripMarkup"),
        (r"{\rtf1\ansi", "Extract the text"),
        ("WEBVTT - Otters (part 1)", "Extract the text"),
        ("# sent_id = 1", "CoNLL"),
        ("1\tThe\tthe\tDET\tDT\t_\t2\tdet\t_\t_", "CoNLL"),
        ("-DOCSTART- -X- -X- O", "CoNLL"),
        ("EU NNP B-NP B-ORG", "CoNLL"),
        ("The\tO", "CoNLL"),
        ("1\tThe otter swims fast.", "header=False"),
        ("The/DT otter/NN swims/VBZ", "tags on its words"),
        ("( (S (NP-SBJ (DT The) (NN otter))", "tags on its words"),
    ],
)
def test_it_is_refused_with_the_fix(tmp_path, first_line, fix):
    (path := tmp_path / "a.txt").write_text(f"\n{first_line}{REST}")
    with pytest.raises(InputError, match=fix):
        list(Corpus(path))
    assert len(list(Corpus(path, format="lines"))) == 3


@pytest.mark.parametrize(
    "first_line",
    [
        "<unk> said that <unk> would",
        "<user> hello <url>",
        "<s> the otter </s>",
        'Write <br> or <a href="x">this</a> to see it.',
        "<b>Otters</b> swim",
        "# Otters",
        "1\tIntroduction",
        "1. The otter (OK then) and TCP/IP and/or US/UK",
        "(AP) The otter (A mammal) (B team) (C list)",
        "The Story of O",
        "[1] The otter",
        "{name} swims",
    ],
)
def test_prose_is_read_whatever_it_quotes_later(tmp_path, first_line):
    (path := tmp_path / "a.txt").write_text(f"{first_line}\n" + '<p class="a">Like this.</p>\n' * 9)
    assert len(list(Corpus(path))) == 10
