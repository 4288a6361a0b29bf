"""The parts of a corpus, each read alone as on a cluster, together give exactly the whole.

Parts are private. A public call would show them only on a cluster with a worker for each.
"""

import csv
import gzip
import json
import pickle

import numpy as np
import pytest

from embeddings import Corpus, Phrases, Pipeline
from embeddings.corpus.encoder import encode
from embeddings.corpus.last_item_holdout import HoldoutCorpus
from embeddings.errors import InputError
from embeddings.text import SplitSentences
from embeddings.training.cluster.reading import file_parts
from tests.corpus.samples import sentences_of, tags_of, zipf_sentences

SENTENCES = zipf_sentences()
TEXTS = [" ".join(tokens).replace("w2 ", "é. W2 ") for tokens in SENTENCES]
RECORDS = [{"id": f"d{number}", "story": text} for number, text in enumerate(TEXTS)]
JSON_LINES = "\n".join(map(json.dumps, RECORDS))


def split(corpus, count):
    parts = [encode(pickle.loads(pickle.dumps(part)), tagged=None) for part in file_parts(corpus, count)]
    whole = encode(corpus, tagged=None)
    assert whole.word_count and 1 <= len(parts) <= count
    for view in (sentences_of, tags_of):
        assert [document for part in parts for document in view(part)] == view(whole)
    return len(parts)


@pytest.mark.parametrize("count", [1, 2, 7, 500])
@pytest.mark.parametrize(
    ("end", "encoding", "divisible"),
    [("\n", "utf-8", True), ("\r\n", "utf-8-sig", True), ("\r", "utf-8", False), ("\r\n", "utf-16", False)],
)
def test_lines(tmp_path, count, end, encoding, divisible):
    (path := tmp_path / "a.txt").write_bytes(end.join(TEXTS).encode(encoding))
    parts = split(Corpus(path, pipeline=Pipeline([SplitSentences()])), count)
    assert parts >= min(count, 100) if divisible else parts == 1


def test_a_line_that_looks_like_another_format_may_open_a_part(tmp_path):
    lines = ['{"text": 1}', "text,id", "GIF89a", "%PDF-1.4", "BZh91AY&SY", "a\rb\rc\rd", "\ufeffmarked"]
    (path := tmp_path / "a.txt").write_bytes("\n".join(["plain\n\n", *lines]).encode())
    assert split(Corpus(path), 100) > len(lines)


def test_binary_data_is_refused_before_it_is_divided(tmp_path):
    (path := tmp_path / "a.txt").write_text("%PDF-1.4\n" * 50)
    with pytest.raises(InputError, match="PDF"):
        file_parts(Corpus(path), 4)


def test_json_lines_share_one_choice_of_column(tmp_path):
    rows = [{"story": "a b c d e f", "note": "x"}] * 300 + [{"story": "x", "note": "a b c d e f"}] * 600
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert split(Corpus(path), 3) == 3
    path.write_text(JSON_LINES)
    assert split(Corpus(path, tags="id"), 5) == 5
    path.write_text(json.dumps(RECORDS, indent=1))
    assert split(Corpus(path, tags="id"), 5) == 1


def test_parquet_is_cut_between_row_groups(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.Table.from_pylist(RECORDS), path := tmp_path / "a.parquet", row_group_size=30)
    assert split(Corpus(path, tags="id"), 3) == 3


def test_a_folder_of_mixed_files(tmp_path):
    with open(tmp_path / "a.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "story"], *(record.values() for record in RECORDS)])
    (tmp_path / "b.txt").write_text("\n".join(TEXTS), "utf-8")
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(JSON_LINES.encode()))
    (tmp_path / "d.txt").touch()
    assert split(Corpus(tmp_path), 8) > 3
    (tmp_path / "c.jsonl.gz").unlink()
    assert split(Corpus(tmp_path, format="files"), 3) > 1


def test_phrases_divide_only_once_they_are_learned(tmp_path):
    (path := tmp_path / "a.txt").write_text("\n".join(TEXTS), "utf-8")
    assert split(Corpus(path, phrases=Phrases(SENTENCES, 1, 0.5)), 4) == 4
    assert split(Corpus(path, phrases=True), 4) == 1


def test_parts_split_no_group_and_may_match_nothing(tmp_path):
    rows = [{"user": f"u{number // 20}", "item": "tea"} for number in range(200)]
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert len(file_parts(Corpus(path, text="item", group_by="user"), 4)) == 1
    parts = file_parts(Corpus(path, text="item", where={"user": "u9"}), 4)
    assert [encode(pickle.loads(pickle.dumps(part))).document_count for part in parts] == [0, 0, 0, 20]
    with pytest.raises(InputError, match="Its values are"):
        file_parts(Corpus(path, text="item", where={"user": "nobody"}), 4)


def test_selected_documents_keep_their_sentences_and_tags():
    texts, tags = ["A b. C", "", "Dd. Ee ff. G", "h"], [["x"], [], ["y", "x", 3], ["z"]]
    whole = encode(Corpus.from_texts(texts, tags, pipeline=Pipeline([SplitSentences()])), tagged=None)
    assert whole.check()[:2] == (2, 3)
    for chosen in (slice(1, 3), slice(2, 9), slice(2, 2), np.array([3, 0, 1]), np.array([], int)):
        part, numbers = whole.select(chosen), np.arange(4)[chosen]
        part.check()
        for view in (sentences_of, tags_of):
            assert view(part) == [view(whole)[number] for number in numbers]
    assert np.shares_memory(whole.select(slice(2, 3)).ids, whole.ids)


def test_held_out_items_do_not_travel_with_a_part():
    corpus = HoldoutCorpus.of(encode([["a", "b"], ["c", "d"]]), None)
    assert sentences_of(part := corpus.select(slice(1, 2))) == [[["c"]]] and not hasattr(part, "whole")
