import numpy as np
import pytest

from embeddings import load
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from tests.evaluation.samples import ROYAL, pearson_in, pearson_of, sections_in, validation_score
from tests.vectors.samples import gensim_data, gensim_twin, random_vectors, royal_vectors, vectors_of

ANALOGIES = ": family\nMan Woman King Queen\nman woman king apple\n: unknown\nman woman uncle aunt\n"
PAIRS = "apple\tpear\t9.5\nking\tqueen\t7\nking\tapple\t1\nman\twoman\t0.5\nking\tduke\t8\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "set.txt").write_bytes(text.encode(encoding))
        return tmp_path / "set.txt"

    return save


@pytest.mark.parametrize("rule", ["most_similar", "most_similar_cosmul"])
def test_planted_analogies_are_found(saved, rule):
    score, sections = royal_vectors().evaluate_word_analogies(saved(ANALOGIES), similarity_function=rule)
    assert score == 0.5 and [section["section"] for section in sections] == [
        "family",
        "unknown",
        "Total accuracy",
    ]
    assert sections[-1]["correct"] == [("MAN", "WOMAN", "KING", "QUEEN")]
    assert royal_vectors().evaluate_word_analogies(saved(ANALOGIES), dummy4unknown=True)[0] == 1 / 3


def test_the_multiplicative_rule_answers_as_most_similar_cosmul_does(saved):
    vectors = random_vectors()
    asked = [(f"w{n}", f"w{n + 1}", f"w{n + 2}") for n in range(60)]
    path = saved(
        "".join(f"{a} {b} {c} {vectors.most_similar_cosmul([b, c], [a])[0][0]}\n" for a, b, c in asked)
    )
    assert vectors.evaluate_word_analogies(path, similarity_function="3CosMul")[0] == 1
    assert vectors.evaluate_word_analogies(path)[0] < 1
    with pytest.raises(SettingError):
        vectors.evaluate_word_analogies(path, similarity_function="other")


def test_scores_for_validation(saved):
    for text, expected in ((ANALOGIES, 0.5), (PAIRS, 1)):
        assert validation_score(saved(text)) == pytest.approx(expected)
        with pytest.raises(InputError, match="too few of its words"):
            validation_score(saved(text), random_vectors(size=3))


@pytest.mark.parametrize(
    "options", [{}, {"case_insensitive": False, "dummy4unknown": True, "restrict_vocab": 900}]
)
def test_scores_equal_gensims(options):
    words = load(gensim_data("euclidean_vectors.bin"))
    # Some words stand twice, in two cases, with vectors that are close.
    keys = words.index_to_key[:1500] + [key.title() for key in words.index_to_key[:1500:3]]
    vectors = vectors_of(keys, np.vstack([words.vectors[:1500], words.vectors[:1500:3] + 0.05]))
    twin = gensim_twin(vectors)
    analogies, pairs = gensim_data("questions-words.txt"), gensim_data("simlex999.txt")
    assert vectors.evaluate_word_analogies(analogies, **options) == twin.evaluate_word_analogies(
        analogies, **options
    )
    ours, theirs = (each.evaluate_word_pairs(pairs, **options) for each in (vectors, twin))
    np.testing.assert_allclose([*ours[0], *ours[1], ours[2]], [*theirs[0], *theirs[1], theirs[2]], atol=1e-5)


@pytest.mark.parametrize(("count", "noise"), [(3, 1), (10, 0.1), (400, 1), (3000, 90)])
def test_correlations_equal_scipys(saved, count, noise):
    stats, generator = pytest.importorskip("scipy.stats"), np.random.default_rng(count)
    # Row n has n of its 64 signs turned, so its cosine with row 0 is exact in float32.
    vectors = vectors_of([f"w{n}" for n in range(65)], 1 - 2 * np.tri(65, 64, -1))
    rows = generator.integers(0, 65, count)
    cosines = 1 - rows / 32
    scores = cosines + noise * generator.normal(size=count)
    path = saved("".join(f"w0\tw{row}\t{score}\n" for row, score in zip(rows, scores, strict=True)))
    pearson, spearman, _ = vectors.evaluate_word_pairs(path)
    np.testing.assert_allclose(pearson, stats.pearsonr(cosines, scores), rtol=1e-7)
    np.testing.assert_allclose(spearman, stats.spearmanr(cosines, scores), rtol=1e-7, atol=1e-7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PAIRS, "utf-8-sig"),
        (PAIRS.replace("\n", "\r\n\r\n"), "utf-16"),
        (PAIRS.replace("\t", " "), "utf-8"),
        ("My pairs\n\nWord 1,Word 2,Score\n" + PAIRS.replace("\t", ",").replace("king", '"king"'), "utf-8"),
        (PAIRS.replace("\t", ";").replace(".", ",") + ";;\n", "utf-8"),
    ],
)
def test_pairs_as_people_save_them(saved, text, encoding):
    assert ROYAL.evaluate_word_pairs(saved(text, encoding)) == ROYAL.evaluate_word_pairs(saved(PAIRS))
    assert validation_score(saved(text, encoding)) == pytest.approx(1)


def test_analogies_need_no_headings(saved):
    path = saved("man,woman,king,queen\n")
    assert sections_in(path) == {"set.txt": [("man", "woman", "king", "queen")]}
    assert validation_score(path) == 1


def test_lines_that_are_not_understood_are_announced(saved):
    with pytest.warns(EmbeddingsWarning, match="first line 6"):
        ROYAL.evaluate_word_pairs(saved(PAIRS + "king\tqueen\thigh\n"))
    with pytest.raises(InputError, match="no line of four words"):
        ROYAL.evaluate_word_analogies(saved(PAIRS))
    with pytest.raises(InputError, match="empty"):
        validation_score(saved(""))
    with pytest.raises(InputError, match="unknown word"):
        random_vectors().evaluate_word_pairs(saved(PAIRS))


def test_columns_after_the_score_are_passed_over(saved):
    path = saved("A,B,Score,Note\nking,queen,8.5,royal\nman,pear,1,none\napple,pear,7,fruit\n")
    assert pearson_in(path) == pearson_of([("king", "queen", 8.5), ("man", "pear", 1), ("apple", "pear", 7)])
    assert validation_score(path) == pytest.approx(0.5)


def test_a_faulty_first_pair_is_not_taken_for_the_header(saved):
    with pytest.warns(EmbeddingsWarning, match="line 2"):
        ROYAL.evaluate_word_pairs(saved("A\tB\tScore\nking\tqueen\tn/a\nman\tpear\t1\n"))


@pytest.mark.parametrize("text", ["Word 1,Word 2,Score\n" + "king,queen,8,5\n" * 3, "king,queen,8,5\n"])
def test_columns_that_cannot_be_told_are_refused(saved, text):
    with pytest.raises(InputError, match="two words and a score"):
        ROYAL.evaluate_word_pairs(saved(text))
