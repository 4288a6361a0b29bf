import numpy as np
import pytest

from embeddings import Corpus, KeyedVectors, Pipeline, TextClassifier
from embeddings.errors import BlankDocumentWarning, InputError
from embeddings.models.classifier import features
from embeddings.text import Whitespace
from embeddings.training.classifier import weights
from tests.classifier.planted import TOPICS, one_label_each, several_labels_each


@pytest.fixture(scope="module")
def classifier():
    return TextClassifier().fit(*one_label_each(300))


def test_it_finds_the_planted_labels_in_texts_sorted_by_label(classifier):
    texts, labels = one_label_each(200, seed=1)
    assert classifier.classes_.tolist() == sorted(TOPICS)
    assert classifier.predict(texts).tolist() == labels
    assert np.allclose(classifier.predict_proba(texts).sum(axis=1), 1)
    assert classifier.settings_["held_out_texts"] == 300 and classifier.settings_["held_out_accuracy"] > 0.98


def test_the_result_is_the_same_for_any_workers_and_in_any_batch():
    texts = [f"word{n % 40} and other{n % 7}" for n in range(400)]
    one, many = (TextClassifier(workers=n).fit(texts, [n % 40 for n in range(400)]) for n in (1, 5))
    together = one.predict_proba(texts * 30)  # enough for the kernel's scanner, and for a second thread
    assert np.array_equal(together, many.predict_proba(texts * 30))
    assert np.allclose(together[-3:], [one.predict_proba([text])[0] for text in texts[-3:]], atol=1e-6)


def test_spelling_speaks_for_an_unseen_word_unless_it_is_turned_off(classifier):
    assert classifier.predict(["hammers", "melons", "parisian"]).tolist() == ["tools", "fruit", "towns"]
    with pytest.warns(BlankDocumentWarning):
        blind = TextClassifier(char_ngrams=False).fit(*one_label_each(60)).predict_proba(["hammers"])
    assert np.allclose(blind, 1 / 3)


def test_word_order_and_punctuation_count():
    pairs = {"dog bites man": "dull", "man bites dog": "news", "it rains .": "told", "it rains ?": "asked"}
    fitted = TextClassifier().fit(list(pairs) * 10, list(pairs.values()) * 10)
    assert fitted.predict(["Dog bites man", "Man bites dog", "It rains.", "It rains?"]).tolist() == [
        *pairs.values()
    ]


def test_scripts_without_spaces_need_no_segmenter():
    texts = ["我喜欢吃苹果", "苹果很好吃", "今天天气很冷", "天气不好", "ฉันชอบกินข้าว", "ข้าวอร่อยมาก"]
    fitted = TextClassifier().fit(texts, ["fruit", "fruit", "weather", "weather", "rice", "rice"])
    assert fitted.predict(["他买了苹果", "明天的天气", "เขาซื้อข้าว"]).tolist() == ["fruit", "weather", "rice"]


def test_long_texts_go_without_character_ngrams():
    texts, labels = one_label_each(60)
    fitted = TextClassifier().fit([text * 20 for text in texts], labels)
    assert not fitted.settings_["char_ngrams"] and fitted.score(*one_label_each(50, seed=1)) == 1


def test_noisy_labels_get_a_lower_cost_and_honest_probabilities(classifier):
    noisy = TextClassifier().fit(*one_label_each(3000, wrong_share=0.45))
    figures = noisy.evaluate(*one_label_each(3000, seed=1, wrong_share=0.45))
    assert noisy.settings_["cost"] < classifier.settings_["cost"]
    assert figures["accuracy"] == pytest.approx(0.7, abs=0.03) and figures["calibration_error"] < 0.05


def test_labels_that_mean_nothing_get_no_confidence():
    fitted = TextClassifier().fit(*one_label_each(600, wrong_share=1))
    assert fitted.predict_proba(one_label_each(100, seed=1)[0]).max() < 0.5


def test_a_given_cost_is_kept():
    assert TextClassifier(cost=0.02).fit(*one_label_each(90)).settings_["cost"] == 0.02


@pytest.mark.parametrize("text", ["", "   ", "жук", "qzx vvk jjq", "qzx vvk jjq wwf xxv the zzk qqj"])
def test_a_text_with_next_to_nothing_known_gets_no_confident_label(text):
    texts, _ = one_label_each(500)
    fitted = TextClassifier().fit(texts, ["rare" if "lima" in x and "oslo" in x else "usual" for x in texts])
    with pytest.warns(BlankDocumentWarning, match="knows nothing"):
        assert fitted.predict_proba([text, ""]).max() < 0.55
    with pytest.warns(BlankDocumentWarning):
        assert fitted.predict([text, ""]).tolist() == ["usual"] * 2


@pytest.mark.parametrize("fewest", [0, 1])
def test_several_labels_are_given_by_a_fitted_threshold(fewest):
    fitted = TextClassifier().fit(*several_labels_each(600, fewest=fewest))
    texts, labels = several_labels_each(200, seed=1, fewest=fewest)
    assert np.mean([sorted(a) == b for a, b in zip(fitted.predict(texts), labels, strict=True)]) > 0.97
    assert 0 < fitted.settings_["threshold"] < 1
    with pytest.warns(BlankDocumentWarning):
        assert fitted.predict(["жук"]) == [[]] and not fitted.predict_proba(["жук"]).any()


def test_several_labels_come_likeliest_first():
    fitted, (texts, _) = TextClassifier().fit(*several_labels_each(200)), several_labels_each(30, seed=1)
    for labels, row in zip(fitted.predict(texts), fitted.predict_proba(texts), strict=True):
        assert labels == fitted.classes_[np.argsort(-row)][: len(labels)].tolist()


def test_a_few_texts_are_enough():
    fitted = TextClassifier().fit(["good film", "bad film"], [True, False])
    assert fitted.predict(["so good", "so bad"]).tolist() == [True, False]
    assert fitted.settings_["held_out_texts"] == 0


def test_hundreds_of_labels_are_learned_within_the_budgets(monkeypatch):
    """Wide blocks, a count that has to forget, and a cut of both features and weights."""
    monkeypatch.setattr(features, "MOST_FEATURES", 4000)
    monkeypatch.setattr(features, "_MOST_COUNTED", 10_000)
    monkeypatch.setattr(weights, "_MOST_WEIGHTS", 30_000)
    labels = list(range(300)) * 8
    texts = [f"key{label} noise{n} more{n * 7}" for n, label in enumerate(labels)]
    fitted = TextClassifier(char_ngrams=False).fit(texts, labels)
    assert fitted.score([f"key{label}" for label in range(300)], range(300)) == 1
    assert len(fitted._fitted.features) == 4000 and len(fitted._fitted.weights.words) < 33_000


def test_word_vectors_teach_words_that_no_text_has(tmp_path):
    random, vectors = np.random.default_rng(0), KeyedVectors(8)
    for number, words in enumerate(TOPICS.values()):
        vectors.add_vectors(
            [word.title() for word in words], np.eye(8)[number] + random.normal(0, 0.1, (5, 8))
        )
    known = [(word, topic) for topic, words in TOPICS.items() for word in words[:2]]
    unseen = [(word, topic) for topic, words in TOPICS.items() for word in words[2:]]
    fitted = TextClassifier(embeddings=vectors, char_ngrams=False).fit(*zip(*known, strict=True))
    fitted.save(tmp_path / "saved.emb")
    for each in (fitted, TextClassifier.load(tmp_path / "saved.emb")):
        assert each.score(*zip(*unseen, strict=True)) == 1 and each.settings_["word_vectors"]
    with pytest.raises(InputError, match="know no word"):
        TextClassifier(embeddings=vectors).fit(["one", "two"], [1, 2])


def test_token_lists_meet_the_same_words_as_raw_text(classifier):
    assert np.array_equal(classifier.predict_proba([["Apple", "."]]), classifier.predict_proba(["apple."]))
    ids = TextClassifier(pipeline=Pipeline([Whitespace()])).fit([[1, 2], [3, 4]] * 3, ["a", "b"] * 3)
    assert ids.predict([[2, 9], [4]]).tolist() == ["a", "b"]


def test_a_corpus_gives_its_pipeline_and_its_phrases():
    texts, labels = one_label_each(90)
    fitted = TextClassifier().fit(Corpus.from_texts(texts, labels, pretokenized=True, phrases=True))
    assert fitted.pipeline_.steps == (Whitespace(),) and fitted.score(texts, labels) == 1


def test_the_words_that_decided_come_first(classifier):
    text = "There we met the very old hammer with a plum, and a hammer"
    assert classifier.explain(text, topn=1)[0][0] == "hammer"
    effects = dict(classifier.explain(text, "fruit", topn=50))
    assert max(effects, key=effects.get) == "plum" and effects["hammer"] < 0
    assert classifier.explain("жук") == classifier.explain("") == []


def test_a_pair_is_explained_by_both_its_words():
    fitted = TextClassifier().fit(
        ["not good", "good", "not bad", "bad"] * 10, ["no", "yes", "yes", "no"] * 10
    )
    assert (
        all(effect > 0 for _, effect in fitted.explain("not good")) and len(fitted.explain("not good")) == 2
    )


def test_probabilities_are_honest_where_most_of_many_labels_are_absent():
    def tagged(count, seed):
        """A text names two of 200 tags, and has the first of them, and the second half of the time."""
        random = np.random.default_rng(seed)
        named = random.integers(200, size=(count, 2)).tolist()
        texts = [f"surely{first} perhaps{second}" for first, second in named]
        return texts, [own[: random.integers(1, 3)] for own in named], np.array(named)

    fitted = TextClassifier(char_ngrams=False).fit(*tagged(6000, 0)[:2])
    texts, _, named = tagged(500, 1)
    probabilities = fitted.predict_proba(texts)
    assert np.take_along_axis(probabilities, named, axis=1).mean(axis=0) == pytest.approx([1, 0.5], abs=0.1)
    assert probabilities.sum(axis=1).mean() == pytest.approx(1.5, abs=0.1)
