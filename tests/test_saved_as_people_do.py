"""Files as editors and spreadsheets save them give the clean file's result, or an error with the cause."""

import warnings

import pytest

from embeddings import Corpus, EmbeddingsError, load
from embeddings.errors import EmbeddingsWarning

REVIEWS = "id,price,text\nr1,4.5,fine tea\nr2,12,stale rye bread\nr3,7,sweet jam\n"
WORDS = [["fine", "tea"], ["stale", "rye", "bread"], ["sweet", "jam"]]
LOG = "user,item,amount\n7,tea,1\n8,jam,2\n7,rye,3\n"
VECTORS = {
    "otter": [0.5, -1.5, 2.5, 0.25],
    "heron": [3.5, 4.5, -5.5, 1.25],
    "vole": [6.5, 7.5, 8.5, -2.25],
    "newt": [-9.5, 0.25, 0.75, 3.25],
}
CELLS = "".join("\t".join(map(str, [key, *vector])) + "\n" for key, vector in VECTORS.items())
NAMES, TOTALS = "word\td1\td2\td3\td4\n", "Summe\t1.0\t10.75\t6.25\t2.5\n"
KEYLESS = "".join(line.partition("\t")[2] for line in (NAMES + CELLS).splitlines(keepends=True))
ENGLISH = "The parcel came a day late, but the box was whole and nothing in it was broken or missing. {}\n"


def documents(path):
    return list(Corpus(path))


def baskets(path):
    return list(Corpus(path, text="item", group_by="user"))


def lines(path):
    return [" ".join(words) for words in Corpus(path, format="lines", pretokenized=True)]


def vectors(path):
    loaded = load(path)
    return dict(zip(loaded.index_to_key, loaded.vectors.tolist(), strict=True))


def under_the_header(row, table):
    return table.replace("\n", f"\n{row}\n", 1)


def among_english(words):
    return "".join(map(ENGLISH.format, words.split()))


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
        return tmp_path / name

    return save


READ = {
    "a missing number": (documents, REVIEWS.replace("4.5", "NA"), WORDS),
    "an empty number": (documents, REVIEWS.replace("4.5", ""), WORDS),
    "a word for a number, beside a sentence": (
        documents,
        under_the_header("r0,free,came with the tea", REVIEWS),
        [["came", "with", "the", "tea"], *WORDS],
    ),
    "a named user, whose item recurs": (
        baskets,
        "user,item\nguest,tea\n7,jam\n7,tea\n",
        [(["tea"], ["guest"]), (["jam", "tea"], ["7"])],
    ),
    "a named user, beside a date": (
        baskets,
        "user,item,day\nguest,rye,2024-03-01\n7,jam,2024-03-02\n7,tea,2024-03-03\n",
        [(["rye"], ["guest"]), (["jam", "tea"], ["7"])],
    ),
    "vectors from a spreadsheet": (vectors, NAMES + CELLS, VECTORS),
    "a sum that the header counts": (
        vectors,
        f"5 4\n{CELLS}{TOTALS}",
        VECTORS | {"Summe": [1, 10.75, 6.25, 2.5]},
    ),
    "a header on two lines": (vectors, f"4\n4\n{CELLS}", VECTORS),
}
REFUSED = {
    "units": (documents, under_the_header(",EUR,", REVIEWS), "line 2: ',EUR,' looks like units.*removed"),
    "units in each column": (baskets, under_the_header("-,-,kg", LOG), "line 2.*units"),
    "a failed formula": (baskets, LOG.replace("8", "#REF!"), "line 3.*'#REF!'.*missing"),
    "totals of vectors": (vectors, NAMES + CELLS + TOTALS, "'Summe'.*row of totals.*Remove it"),
    "totals above vectors": (vectors, TOTALS + CELLS, "'Summe'.*row of totals"),
    "cut short under a header on two lines": (vectors, f"5\n4\n{CELLS}", "ends after 4 of the 5"),
    "a line counted after such a header": (vectors, f"5\n\n4\n{CELLS}pike\t1.5\n", "line 8 has 1 of the 4"),
    "named columns without keys": (vectors, KEYLESS, "numbers but no keys"),
    "a fault that ends the first vector": (vectors, CELLS.replace("0.25", "#N/A", 1), "line 1.*#N/A"),
    "decimal commas": (vectors, CELLS.replace(".", ","), "line 1 should end with 4 numbers.*0,5"),
    "negatives in brackets": (vectors, CELLS.replace("-1.5", "(1.5)"), r"line 1.*\(1.5\)"),
    "typeset minus signs": (
        vectors,
        CELLS.replace("-", "\N{MINUS SIGN}"),
        "line 1 should end with 4 numbers",
    ),
}
CODE_PAGES = {
    "a Polish table": ("miasto,liczba\nŁódź,1\nKraków,2\nGdańsk,3\n", "cp1250"),
    "Polish among English": (among_english("dziękuję proszę książka mężczyzna"), "cp1250"),
    "Russian among English": (among_english("спасибо хорошо посылка"), "cp1251"),
    "French among English": (among_english("café déjà crème"), "cp1252"),
    "a price among English": (among_english("£5 €7 don’t"), "cp1252"),
    "Spanish among figures": (
        "".join(f"{n},{'casa' if n % 9 else 'últimos'},{n * 7 % 90}.25,2024-01-15\n" for n in range(150)),
        "cp1252",
    ),
}


@pytest.mark.parametrize(("read", "text", "expected"), READ.values(), ids=READ)
def test_what_is_read(saved, read, text, expected):
    with warnings.catch_warnings(action="ignore", category=EmbeddingsWarning):
        assert read(saved(text)) == expected


@pytest.mark.parametrize(("read", "text", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_is_refused(saved, read, text, cause):
    with pytest.raises(EmbeddingsError, match=cause), warnings.catch_warnings(action="ignore"):
        read(saved(text))


def test_a_row_of_units_is_skipped_on_request(saved):
    path = saved(under_the_header("-,EUR,-", REVIEWS))
    with pytest.warns(EmbeddingsWarning, match="line 2.*units"):
        assert [words for words, _ in Corpus(path, tags="id", on_error="skip")] == WORDS


@pytest.mark.parametrize(("text", "encoding"), CODE_PAGES.values(), ids=CODE_PAGES)
def test_a_few_words_show_their_code_page(saved, text, encoding):
    assert lines(saved(text, encoding)) == text.splitlines()


def test_a_code_page_in_doubt_is_refused(saved):
    with pytest.raises(EmbeddingsError, match="line 1.*name its encoding"):
        lines(saved("Zażółć gęślą jaźń", "cp1250"))


@pytest.mark.parametrize("score", ["n/a", "#DIV/0!"])
def test_a_first_pair_without_its_score_is_no_header(saved, score):
    wv = load(saved(CELLS))
    pairs = f"otter,heron,{score}\notter,vole,7.5\nvole,newt,2.5\nheron,newt,4.5\n"
    with pytest.warns(EmbeddingsWarning, match="first line 1"):
        wv.evaluate_word_pairs(saved(pairs))
