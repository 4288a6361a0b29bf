"""Searching, changing and storing a TextIndex."""

import collections
import copy
import io
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from embeddings import Corpus, FastText, Phrases, Pipeline, TextEncoder, TextIndex, Word2Vec, load
from embeddings.errors import (
    BlankDocumentWarning,
    FileError,
    FormatError,
    InputError,
    SettingError,
    StateError,
    UnsavedFunctionWarning,
)
from embeddings.io.model_file import open_kind
from tests.on_devices import device, torch  # noqa: F401
from tests.search.samples import QUERIES, SMALL, TEXTS, Hashing, assert_same_hits, tags, words_of
from tests.topics import TOPICS


@pytest.fixture(scope="module")
def trained():
    return TextIndex(TEXTS, **SMALL)


@pytest.fixture
def index(trained):
    return copy.deepcopy(trained)


def reference_scores(texts, query, encoder):
    """The plain statement of the ranking, for a query with no rare id."""
    documents, asked = [Pipeline()(text) for text in texts], collections.Counter(Pipeline()(query))
    lengths = np.array(list(map(len, documents)))

    def weighted(word, spell):
        counts = np.array([sum(spell(each) == spell(word) for each in words) for words in documents])
        holders = np.count_nonzero(counts)
        weight = asked[word] * math.log1p((len(texts) - holders + 0.5) / (holders + 0.5)) if holders else 0
        return weight, counts / (counts + 1.5 * (0.25 + 0.75 * lengths / lengths.mean()))

    words = [weighted(word, str) for word in asked]
    stems = [weighted(word, lambda each: each if each[-1].isdigit() else each[:5]) for word in asked]
    heaviest, total = (measure(weight for weight, _ in words) for measure in (max, sum))
    matches = sum(weight * counts for weight, counts in words + stems if weight > 0.15 * heaviest)
    share, vectors = 0.2 + 2 * (heaviest / total) ** 3, np.array(encoder.embed([query, *texts]))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors[1:] @ vectors[0] + share * matches / matches.max()) / (1 + share)


@pytest.mark.parametrize("topn", [1, 7, 1000])
def test_the_ranking_is_exactly_that_of_cosines_plus_bm25(topn, device):  # noqa: F811
    chance = random.Random(0)
    texts = [
        " ".join(word + chance.choice(["", "s", "ing"]) for word in text[:-1].split()[: 3 + n % 9])
        for n, text in enumerate(TEXTS)
    ]
    queries = [" ".join(text.split()[:3]) for text in texts[:12]]
    for query, hits in zip(
        queries, TextIndex(texts, encoder=Hashing()).search(queries, topn, device=device), strict=True
    ):
        expected = reference_scores(texts, query, Hashing())
        np.testing.assert_allclose([hit.score for hit in hits], np.sort(expected)[::-1][:topn], atol=1e-5)
        np.testing.assert_allclose([hit.score for hit in hits], expected[tags(hits)], atol=1e-5)
        assert [hit.text for hit in hits] == [texts[tag] for tag in tags(hits)]


def test_it_finds_texts_on_the_topic_that_lack_the_querys_words(trained):
    for topic in range(TOPICS):
        [hits] = trained.search([query := words_of(topic)[0]], 30)
        assert {tag % TOPICS for tag in tags(hits)} == {topic}
        holds_it = [query in hit.text.lower() for hit in hits]
        assert holds_it == sorted(holds_it, reverse=True) and holds_it[0] and not holds_it[-1]


def test_a_query_gets_the_same_hits_in_any_company(trained):
    queries = [*QUERIES, QUERIES[0].split(), "", None, "?!", "zzzzqqqq", QUERIES[0].upper()]
    found = trained.search(iter(queries))
    assert_same_hits(found, [trained.search([query])[0] for query in queries])
    assert found[-5:-1] == [[]] * 4 and found[-1] == found[0] == found[-6]
    assert trained.search([]) == [] and trained.search(QUERIES[:1], 0) == [[]]


@pytest.mark.parametrize("is_added", [False, True])
@pytest.mark.parametrize("encoder", [None, Hashing()])
def test_an_id_or_a_rare_name_is_found(encoder, is_added):
    rare = [f"{TEXTS[1]} {TEXTS[2]} See XJ-4471.", f"{TEXTS[3]} Ask Lovelace.", f"{TEXTS[1]} See XJ-4472."]
    index = TextIndex(TEXTS if is_added else TEXTS + rare, encoder=encoder, **({} if encoder else SMALL))
    if is_added:
        index.add(rare)
    found = index.search(["xj-4471", "Lovelace", f"{QUERIES[0]} 4472"], 1)
    assert list(map(tags, found)) == [[300], [301], [302]]


def test_each_word_of_a_phrase_is_found():
    texts = [*TEXTS, *(f"{text} By Ada Lovelace." for text in TEXTS[:12])]
    index = TextIndex(Corpus.from_texts(texts, phrases=Phrases(threshold=2)), **SMALL)
    assert "ada" not in index.encoder.key_to_index
    for hits in index.search(["Ada", "lovelace"], 12):
        assert min(tags(hits)) == 300 and len(hits) == 12


def test_filters_only_shorten_the_ranking(trained):
    whole, chance = trained.search(QUERIES, 300), random.Random(0)
    allowed, for_all = chance.sample(range(300), 100), tags(whole[0][:5])
    for_each = [[*map(str, tags(hits[:3])), "unknown"] for hits in whole]
    for keywords, is_open in [
        ({"allowed": allowed}, lambda _, tag: tag in allowed),
        ({"exclude": for_all}, lambda _, tag: tag not in for_all),
        (
            {"allowed": np.array(allowed), "exclude": for_each},
            lambda n, tag: tag in allowed and str(tag) not in for_each[n],
        ),
        ({"allowed": []}, lambda *_: False),
    ]:
        expected = [[hit for hit in hits if is_open(n, hit.tag)][:10] for n, hits in enumerate(whole)]
        assert_same_hits(trained.search(QUERIES, **keywords), expected)
    with pytest.raises(InputError, match="2 lists, for 24 queries"):
        trained.search(QUERIES, exclude=for_each[:2])


def test_after_any_changes_it_is_as_if_built_anew(tmp_path):
    chance, held = random.Random(0), dict(enumerate(TEXTS[:40]))
    index = TextIndex(held.values(), encoder=Hashing())
    for step in range(1, 150):
        if step % 3:
            index.add(new := [chance.choice(TEXTS) + f" news{step}"])
            held[40 + step - step // 3 - 1] = new[0]
        else:
            index.remove(gone := chance.sample(sorted(held), 2))
            held = {tag: text for tag, text in held.items() if tag not in gone}
        if step in (1, 3, 8, 149):
            index.save(tmp_path / "index")
            index = TextIndex.load(tmp_path / "index", mmap="r", encoder=Hashing())
            anew = TextIndex(Corpus.from_texts(held.values(), held), encoder=Hashing())
            assert len(index) == len(held)
            assert_same_hits(index.search([*QUERIES, "news1"]), anew.search([*QUERIES, "news1"]))


def test_a_removed_text_leaves_the_file_and_its_number_is_not_used_again(index):
    index.add(["The password is swordfish."])
    with pytest.raises(KeyError, match="tag 999, so nothing was removed"):
        index.remove([300, 999])
    index.remove(["300"])
    index.save(file := io.BytesIO())
    assert b"swordfish" not in file.getvalue() and index.search(["swordfish"]) == [[]]
    index.remove(range(300))
    assert (len(index), index.search(QUERIES[:1]), index.duplicates()) == (0, [[]], [])
    index.add(TEXTS[:1])
    assert tags(index.search(TEXTS[:1])[0]) == [301]


def test_documents_go_by_each_of_their_tags():
    index = TextIndex(Corpus.from_texts(TEXTS[:4], [["a", 1], ["a", 2], "b", "7"]), encoder=Hashing())
    index.add(TEXTS[4:5])

    def found(**filters):
        return set(tags(index.search(["c1"], **filters)[0]))

    assert found() == {"a|1", "a|2", "b", "7", 8}
    assert found(allowed=["a", 7], exclude=[2]) == {"a|1", "7"}
    index.remove(["a|1", "b"])
    assert found() == {"a|2", "7", 8}


@pytest.mark.parametrize("way", ["lines", "table", "pipe", "generator", "saved", "tokens"])
def test_any_corpus_is_read_once_and_shows_its_texts(way, trained, tmp_path):
    lines = "".join(f"{text}\r\n" for text in TEXTS).encode()
    (tmp_path / "a.txt").write_bytes(lines)
    (tmp_path / "a.csv").write_text("id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(TEXTS)))
    Corpus(tmp_path / "a.txt").save(tmp_path / "saved")
    corpus = {
        "lines": Corpus(tmp_path / "a.txt"),
        "table": Corpus(tmp_path / "a.csv"),
        "pipe": Corpus(io.BytesIO(lines)),
        "generator": iter(TEXTS),
        "saved": Corpus(tmp_path / "saved"),
        "tokens": map(Pipeline(), TEXTS),
    }[way]
    expected = trained.search(QUERIES)
    if way in ("saved", "tokens"):
        expected = [[hit._replace(text=hit.text.lower()[:-1]) for hit in hits] for hits in expected]
    assert_same_hits(TextIndex(corpus, **SMALL).search(QUERIES), expected)


def test_added_tokens_are_spelled_as_the_queries_will_be(index):
    index.add([["Zebra", "Crossing"]])
    assert tags(index.search(["Zebra Crossing"])[0]) == [300]
    with pytest.raises(SettingError, match="tokenized differently"):
        index.add(Corpus.from_texts(["Hello World"], pretokenized=True))


@pytest.mark.parametrize("texts", [["hello"], ["hello there"] * 3, ["hello", "world"]])
def test_the_smallest_collections_work(texts):
    [hits] = TextIndex(texts, **SMALL).search(["Hello"])
    assert hits[0].tag == 0 and 0.5 < hits[0].score <= 1


@pytest.mark.parametrize("encoder", [None, Hashing()])
def test_a_blank_document_keeps_its_number_and_is_never_found(encoder):
    with pytest.warns(BlankDocumentWarning, match="3 of 5"):
        index = TextIndex(iter([None, "red wine", "...", "", "red tape"]), encoder=encoder)
    assert list(map(tags, index.search(["wine", ""]))) == [[1, 4], []] and index.duplicates() == []


@pytest.mark.parametrize(
    ("texts", "query"),
    [
        (["北京是中国的首都。", "猫喜欢吃鱼。", "今天下雨了。"], "猫吃什么"),
        (["Die Sonne scheint.", "Die Versicherungen zahlen nicht.", "Der Hund bellt."], "Versicherung"),
        (["Солнце светит.", "Электрического поля нет.", "Собака лает."], "электрическое"),
    ],
)
def test_other_languages_need_no_settings(texts, query):
    assert TextIndex(texts).search([query])[0][0].tag == 1


@pytest.mark.parametrize("kind", [Word2Vec, FastText, TextEncoder])
def test_it_keeps_and_saves_a_copy_of_our_own_models(kind, tmp_path):
    model = kind(Corpus.from_texts(TEXTS), **SMALL, **({"bucket": 100} if kind is FastText else {}))
    expected = (index := TextIndex(TEXTS, encoder=model)).search(QUERIES)
    model.update(Corpus.from_texts(QUERIES * 9))
    index.save(tmp_path / "index")
    assert index.search(QUERIES) == load(tmp_path / "index", mmap="r").search(QUERIES) == expected


def test_another_programs_encoder_has_to_be_given_again(tmp_path):
    (index := TextIndex(TEXTS, encoder=Hashing())).save(path := tmp_path / "index")
    assert TextIndex.load(path, encoder=Hashing()).search(QUERIES) == index.search(QUERIES)
    assert pickle.loads(pickle.dumps(index)).search(QUERIES) == index.search(QUERIES)
    with pytest.raises(StateError, match=r"TextIndex.load\(path, encoder="):
        load(path).search(QUERIES)
    for other in (Hashing(salt=1), Hashing(size=9)):
        with pytest.raises(InputError, match="not the encoder"):
            TextIndex.load(path, encoder=other)


def test_a_function_in_the_pipeline_is_supplied_again(tmp_path):
    index = TextIndex(Corpus.from_texts(TEXTS, pipeline=Pipeline().then(str.upper)), **SMALL)
    index.save(tmp_path / "index")
    with pytest.warns(UnsavedFunctionWarning):
        loaded = load(tmp_path / "index")
    loaded.pipeline.supply(str.upper)
    assert loaded.search(QUERIES) == index.search(QUERIES)


def test_damage_in_a_mapped_file_is_never_followed_or_saved(index, tmp_path):
    index.save(path := tmp_path / "index")
    postings = open_kind(path, None).tensors["postings.documents"].tobytes()
    path.write_bytes(path.read_bytes().replace(postings, b"\x7f\xff" * (len(postings) // 2)))
    mapped = load(path, mmap="r")
    assert all(mapped.search(QUERIES))
    with pytest.raises(FormatError):
        mapped.save(tmp_path / "copy")


def test_one_programs_additions_do_not_replace_anothers(index, tmp_path):
    index.save(path := tmp_path / "index")
    first, second = load(path), load(path)
    for each in (first, second):
        each.add(TEXTS[:1])
    first.save(path)
    with pytest.raises(FileError):
        second.save(path)


@pytest.mark.timeout(60)
def test_threads_search_while_others_add(index):
    def work(number):
        index.add(Corpus.from_texts([f"token{number}"], [f"new{number}"]))
        return tags(index.search([f"token{number}"], 1)[0])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(24))) == [[f"new{number}"] for number in range(24)]
    assert len(index) == 324


class Giving:
    def __init__(self, make):
        self.embed = lambda texts: make(len(texts))


@pytest.mark.parametrize(
    ("call", "error", "said"),
    [
        (lambda index: index.search("one query"), TypeError, r"search\(\['one query'\]\)"),
        (lambda index: index.search(QUERIES, -1), SettingError, "topn"),
        (lambda index: index.search(QUERIES, allowed="a"), TypeError, "list of keys"),
        (lambda index: index.remove("12"), TypeError, "list of keys"),
        (lambda index: index.remove([1.5]), TypeError, "where a key belongs"),
        (lambda index: index.duplicates(0.2), SettingError, "threshold"),
        (lambda _: TextIndex([]), InputError, "no words"),
        (lambda _: TextIndex("posts.txt"), TypeError, r"Corpus\(path\)"),
        (lambda _: TextIndex(TEXTS, vectorsize=3), TypeError, "no argument 'vectorsize'"),
        (lambda _: TextIndex(TEXTS, encoder=Hashing(), seed=3), SettingError, "Leave out either"),
        (lambda _: TextIndex(TEXTS, encoder="model.emb"), TypeError, "embeddings.load"),
        (lambda _: TextIndex(TEXTS, encoder=TextEncoder), TypeError, "is the class"),
        (lambda _: TextIndex(TEXTS, encoder=Giving(np.ones)), InputError, "a row of numbers for each"),
        (lambda _: TextIndex(TEXTS, encoder=Giving(lambda n: np.full((n, 2), np.nan))), InputError, "NaN"),
    ],
)
def test_a_mistake_is_named(trained, call, error, said):
    with pytest.raises(error, match=said):
        call(trained)
