"""Evaluation sets in the layouts that they are published in. The words and scores are made up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings.errors import EmbeddingsWarning, InputError
from embeddings.vectors.evaluation.benchmark_files import read_word_pairs
from tests.damage import SEEDED, damaged, outcome
from tests.evaluation.samples import pearson_in, pearson_of, sections_in, validation_score
from tests.vectors.samples import random_vectors, royal_vectors, vectors_of

PAIRS = [("apple", "pear", 9.5), ("king", "queen", 7.25), ("pear", "king", 1.5), ("man", "woman", 0.5)]
QUESTIONS = [("man", "woman", "king", "queen"), ("king", "queen", "man", "woman")]
QUESTIONS += [question[::-1] for question in QUESTIONS]
PAIR_LAYOUTS = {
    "plain": ("", "{1}\t{2}\t{3}"),
    "SimLex-999": ("word1\tword2\tPOS\tSimLex999\tconc(w1)\tSD(SimLex)\n", "{1}\t{2}\tN\t{3}\t2.{0}\t0.4"),
    "four columns": ("word1 word2 POS score\n", "{1} {2} N {3}"),
    "pandas": (",word1,word2,similarity\n", "{0},{1},{2},{3}"),
    "pandas with tabs": ("\tw1\tw2\tsim\n", "{0}\t{1}\t{2}\t{3}"),
    "R": ('"word1" "word2" "score"\n', '"{0}" "{1}" "{2}" {3}'),
    "score first": ("My pairs\n,similarity,word1,word2,relation\n", "{0},{3},{1},{2},none"),
    "reversed": ("score,word2,word1\n", "{3},{2},{1}"),
    "a title among spaces": ("My 4 word pairs\nword1 word2 score\n", "{1}  {2}  {3}"),
    "a title and other names": ("My own word pairs\nleft right value\n", "{1} {2} {3}"),
    "spaces after commas": ("My word pairs\n", "{1}, {2}, {3}"),
    "aligned by tabs": ("", "{1}\t\t{2}\t{3}"),
    "each judge": ("Word 1,Word 2,Human (mean),1,2\n", "{1},{2},{3},4,5"),
    "Rare Words": ("", "{1}\t{2}\t{3}\t4\t5"),
    "spread first": ("Word 1;Word 2;SD;Mean\n", "{1};{2};0.{0};{3}"),
}
GUESSED_LAYOUTS = {
    "SimVerb-3500": ("", "{1}\t{2}\tV\t{3}\tNONE"),
    "a kind first": ("", "t\t{1}\t{2}\t{3}"),
    "numbered": ("", "{0} {1} {2} {3}"),
    "other names": ("Nr;links;rechts;Wert\n", "{0};{1};{2};{3}"),
    "SCWS": ("", "{0}\t{1}\tn\t{2}\tn\tthis is about a {1}\tthat is about a {2}\t{3}\t4\t5"),
}
QUESTION_LAYOUTS = {
    "plain": (": all\n", "{1} {2} {3} {4}"),
    "names": ("word1,word2,word3,word4\n", "{1},{2},{3},{4}"),
    "reversed": ("word4,word3,word2,word1\n", "{4},{3},{2},{1}"),
    "pandas": (",type,word1,word2,word3,target\n", "{0},all,{1},{2},{3},{4}"),
    "numbered": ("", "{0}\t{1}\t{2}\t{3}\t{4}"),
    "a category among the words": ("", "{1} {2} {3} NN_NNS {4}"),
}
LINES = st.sampled_from([b"", b"king", b"king queen", b"1 2", b"<<<<<<< HEAD", b'"', b"\xff"])


def laid_out(layout, items):
    return (layout[0] + "".join(layout[1].format(n, *item) + "\n" for n, item in enumerate(items))).encode()


def questions_in(path):
    return [question for part in sections_in(path).values() for question in part]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("sets") / "set.txt"

    def save(data):
        path.write_bytes(data)
        return path

    return save


@pytest.mark.parametrize("name", PAIR_LAYOUTS | GUESSED_LAYOUTS)
def test_pairs_are_found_and_a_guess_is_announced(saved, name):
    path = saved(laid_out((PAIR_LAYOUTS | GUESSED_LAYOUTS)[name], PAIRS))
    found, said = outcome(lambda: pearson_in(path))
    assert found == pearson_of(PAIRS) and len(said) == (name in GUESSED_LAYOUTS)
    assert outcome(lambda: validation_score(path)) == (pytest.approx(1), said)


@pytest.mark.parametrize("name", QUESTION_LAYOUTS)
def test_questions_are_found(saved, name):
    path = saved(laid_out(QUESTION_LAYOUTS[name], QUESTIONS))
    assert outcome(lambda: questions_in(path))[0] == QUESTIONS
    assert outcome(lambda: validation_score(path))[0] == 0.5  # two of the four hold in these vectors


@pytest.mark.parametrize("read", [pearson_in, validation_score])
@pytest.mark.parametrize("row", ["{1}\t{2}\t4.0\t5.0\t{3}", "{1} {2} 0.{0} {3}", "{1};{2};N;0.{0};{3}"])
def test_a_score_that_could_be_in_several_columns_is_refused(saved, row, read):
    with pytest.raises(InputError, match="could each be the score"):
        read(saved(laid_out(("", row), PAIRS)))


def test_a_column_of_categories_gives_the_sections(saved):
    found = sections_in(saved(b"type,word1,word2,word3,target\nx,a,b,c,d\ny,e,f,g,h\nx,i,j,k,l\n"))
    assert [(name, len(part)) for name, part in found.items()] == [("x", 2), ("y", 1)]


def test_words_that_count_up_are_no_header(saved):
    assert len(questions_in(saved(b"w1 w2 w3 w4\nw5 w6 w7 w8\n"))) == 2


def test_a_missing_score_is_not_replaced_by_the_next_column(saved):
    data = laid_out(PAIR_LAYOUTS["SimLex-999"], PAIRS).replace(b"7.25", b"")
    with pytest.warns(EmbeddingsWarning, match="first line 3"):
        assert pearson_in(saved(data)) == pearson_of([PAIRS[0], *PAIRS[2:]])


def test_parts_of_speech_are_dropped_unless_the_keys_have_them(saved):
    path, plain = saved(laid_out(("", "{1}-n {2}-n {3}"), PAIRS)), royal_vectors()
    with pytest.warns(EmbeddingsWarning, match="'apple-n'"):
        result = plain.evaluate_word_pairs(path)
    tagged = vectors_of([f"{key}-n" for key in plain.index_to_key], plain.vectors)
    assert result[2] == 0 and outcome(lambda: tagged.evaluate_word_pairs(path)) == (result, [])


def test_a_set_that_matches_nothing_shows_a_sample(saved):
    with pytest.raises(InputError, match=r"\('apple', 'pear', 9.5\).*'w0'"):
        random_vectors().evaluate_word_pairs(saved(laid_out(PAIR_LAYOUTS["plain"], PAIRS)))
    with pytest.warns(EmbeddingsWarning, match="'woman'.*'w0'"):
        random_vectors().evaluate_word_analogies(saved(laid_out(QUESTION_LAYOUTS["plain"], QUESTIONS)))


@settings(SEEDED, max_examples=75)
@given(st.data(), st.sampled_from(list((PAIR_LAYOUTS | GUESSED_LAYOUTS).values())))
def test_damaged_pairs_are_right_or_announced(saved, data, layout):
    """By the private reader, since a correlation does not show which pair was misread."""
    broken = data.draw(damaged(laid_out(layout, PAIRS * 2), LINES))
    found, said = outcome(lambda: read_word_pairs(saved(broken)))
    if found is not None and not said:
        whole = found.pairs[: None if broken.endswith(b"\n") else -1]  # a cut number is still a number
        assert set(whole) <= set(PAIRS) and len(found.pairs) >= broken.count(b"\n") - 3


@settings(SEEDED, max_examples=75)
@given(st.data(), st.sampled_from(list(QUESTION_LAYOUTS.values())))
def test_damaged_analogies_are_right_or_announced(saved, data, layout):
    broken = data.draw(damaged(laid_out(layout, QUESTIONS * 2), LINES))
    found, said = outcome(lambda: questions_in(saved(broken)))
    if found is not None and not said:
        whole = found[: None if broken.endswith(b"\n") else -1]
        assert set(whole) <= set(QUESTIONS) and len(found) >= broken.count(b"\n") - 2
