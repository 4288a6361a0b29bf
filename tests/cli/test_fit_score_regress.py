import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from embeddings import Corpus, DenseModel, KeyedVectors
from tests.cli.running import TOPICS, runner

pytest.importorskip("sklearn")

WORDS = [*TOPICS["fruit"], *TOPICS["tools"], "the"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Returns a command's output, or on failure its message."""
    run = runner(capsys, monkeypatch, tmp_path)

    def call(line, status=0, stdin=None):
        result = run(line, status, stdin)
        return result.err if status else result.out

    return call


def write_csv(path, header, body, **options):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows([header, *body])


def column(text, name):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


@pytest.fixture
def posts(run, random):
    labels = list(TOPICS) * 40
    texts = [
        " ".join(random.choice([*TOPICS[label], "the", "unheard"], 12)).title() + "." for label in labels
    ]
    write_csv("posts.csv", ["id", "Label", "body"], zip(range(100, 180), labels, texts, strict=True))
    vectors = KeyedVectors(6)
    vectors.add_vectors(WORDS, random.normal(size=(9, 6)))
    vectors.save("words.emb")
    return texts, labels, vectors


@pytest.fixture
def table(run, random):
    X = random.normal(size=(120, 4))
    y = 5 + 2 * X[:, 1] - X[:, 3] + 0.01 * random.normal(size=120)
    write_csv("table.csv", [*"abcd", "y"], np.column_stack([X, y]).tolist())
    return X, y


def test_from_labelled_texts_through_word_vectors_to_predictions(run, posts, device):
    texts, labels, vectors = posts
    assert (
        json.loads(run("fit posts.csv --embeddings words.emb -o f.emb --json"))["validation"]["accuracy"] == 1
    )
    out = run(f"score f.emb posts.csv --tags id --probabilities --device {device}")
    assert column(out, "prediction") == labels and column(out, "id")[-1] == "179"
    expected = DenseModel.load("f.emb").predict_proba(vectors.embed(texts))[:, 1]
    np.testing.assert_allclose(np.array(column(out, "probability_tools"), float), expected, atol=1e-5)
    metrics = json.loads(run("score f.emb posts.csv --label label --json -o out.jsonl"))
    assert metrics["confusion_matrix"] == [[40, 0], [0, 40]] and metrics["auc"] == 1
    with open("out.jsonl") as file:
        assert [json.loads(line)["row"] for line in file] == list(range(80))


def test_a_table_of_several_batches_keeps_its_order(run, posts):
    words, labels = ["apple", "saw", "fig"] * 2800, ["fruit", "tools", "fruit"] * 2800
    write_csv("long.csv", ["label", "text"], zip(labels, words, strict=True))
    run("fit long.csv --embeddings words.emb -o f.emb --penalty 1")
    metrics = json.loads(run("score f.emb long.csv --label label --json -o out.csv"))
    assert metrics["confusion_matrix"] == [[5600, 0], [0, 2800]]
    out = Path("out.csv").read_text()
    assert column(out, "prediction") == labels and column(out, "row") == list(map(str, range(8400)))


def test_through_paragraph_vectors(run, posts):
    from embeddings import Doc2Vec

    model = Doc2Vec(Corpus("posts.csv"), dm=0, vector_size=8, min_count=1, sample=0, epochs=30, workers=1)
    model.save("docs.emb")
    run("fit posts.csv --embeddings docs.emb -o f.emb")
    out = run("score f.emb posts.csv")
    assert column(out, "prediction") == posts[1]
    np.save("inferred.npy", model.infer_vectors(Corpus("posts.csv")))
    assert run("score f.emb inferred.npy") == out


def test_fasttext_lines_plain_lines_and_standard_input(run, posts, tmp_path):
    (tmp_path / "train.txt").write_text(
        "".join(f"__label__{y} {x}\n" for x, y in zip(*posts[:2], strict=True))
    )
    run("fit train.txt --embeddings words.emb -o f.emb")
    out = run("score f.emb -", stdin="Apple, pear\n\nsaw and axe\n")
    assert column(out, "prediction")[::2] == ["fruit", "tools"]  # a blank line keeps its place


def test_the_embedding_model_is_found_again_and_checked(run, posts, tmp_path):
    run("fit posts.csv --embeddings words.emb -o f.emb")
    posts[2].save_word2vec_format("same.txt")
    assert run("score f.emb posts.csv --embeddings same.txt") == run("score f.emb posts.csv")
    (tmp_path / "moved").mkdir()
    shutil.move("f.emb", "moved")
    assert "--embeddings" in run("score moved/f.emb posts.csv", 2)
    posts[2].vectors += 1
    posts[2].save("moved/words.emb")
    assert "is not the model" in run("score moved/f.emb posts.csv", 1)


def test_a_table_of_numbers_is_regressed_and_matched_by_name(run, table):
    X, y = table
    assert "rmse" in run("fit table.csv --label y -o f.emb")
    write_csv("new.csv", ["note", *"DCBA"], [["x", *row] for row in X[:, ::-1].tolist()], delimiter=";")
    np.testing.assert_allclose(
        np.array(column(run("score f.emb new.csv"), "prediction"), float), y, atol=0.05
    )
    assert json.loads(run("score f.emb table.csv --label y --json"))["rmse"] < 0.02


def test_arrays_with_labels_beside_or_among_them(run, table, tmp_path):
    X, labels = table[0], (table[0][:, 0] > 0).astype(int)
    np.save("X.npy", X)
    np.save("both.npy", np.column_stack([labels, X]))
    np.savetxt("y.txt", labels, "%d")
    run("fit X.npy --labels y.txt -o beside.emb --hidden 5 --epochs 3")
    run("fit both.npy --label 1 -o among.emb --hidden 5 --epochs 3")
    assert run("score beside.emb X.npy") == run("score among.emb both.npy") == run("score among.emb X.npy")
    assert DenseModel.load("beside.emb").classes.tolist() == [0, 1]
    assert run("score beside.emb X.npy --layer 0").startswith("row,hidden1_0,hidden1_1")
    assert "'hidden1'" in run("score beside.emb X.npy --layer code", 2)
    assert "5 numbers, and the model takes 4" in run("score beside.emb both.npy", 1)
    (tmp_path / "y.txt").write_text("a\nb\n")
    assert "2 labels for 120 rows" in run("fit X.npy --labels y.txt -o f.emb", 1)


def test_rows_without_a_label_or_a_weight_are_skipped(run):
    body = [[-1, "no", 1], [1, "yes", 3], [9, "", 1], [9, "other", 0]] * 10
    write_csv("t.csv", ["x", "label", "w"], body)
    assert json.loads(run("fit t.csv --weight w -o f.emb --json"))["rows"] == 20
    found = json.loads(run("score f.emb t.csv --label label --weight w --json"))
    assert found["confusion_matrix"] == [[10, 0], [0, 30]]
    assert "t.csv, line 5: the label 'other'" in run("score f.emb t.csv --label label", 1)


@pytest.mark.parametrize(
    "labels, classes",
    [
        (["spam", "ham", "Spam", "spam", "NA", " HAM", "ham"], ["ham", "spam"]),
        (["0", "1", "None", "null"], [0, 1]),
        (["NA", "EU", "APAC"], ["APAC", "EU", "NA"]),
        (["None", "Mild", "N/A"], ["Mild", "None"]),
    ],
)
def test_a_label_has_one_spelling_and_a_missing_one_is_no_class(run, labels, classes):
    write_csv("t.csv", ["x", "label"], [[n % 5, label] for n, label in enumerate(labels * 10)])
    rows = json.loads(run("fit t.csv -o f.emb --json"))["rows"]
    assert DenseModel.load("f.emb").classes.tolist() == classes
    assert json.loads(run("score f.emb t.csv --label label --json"))["rows"] == rows


def test_short_labels_in_two_cases_may_be_two_classes(run):
    write_csv("t.csv", ["x", "label"], enumerate("aAb" * 10))
    assert "'a' and 'A'" in run("fit t.csv -o f.emb", 1)


def test_ids_are_no_inputs_unless_they_are_named(run):
    write_csv("t.csv", ["ID", "x", "label"], [[n, n % 3, n // 15] for n in range(30)])
    for flag, columns in [("", ["x"]), ("--columns id x", ["ID", "x"])]:
        run(f"fit t.csv -o f.emb {flag}")
        assert json.loads(run("info f.emb --json"))["columns"] == columns


def test_a_table_of_texts_is_not_fitted_on_a_number_beside_them(run):
    write_csv("t.csv", ["likes", "post", "label"], [[n, "the saw and the axe", n % 2] for n in range(30)])
    assert "held_out_texts" in run("fit t.csv -o f.emb")  # as a text classifier prints
    assert "--embeddings" in run("fit t.csv --kind logistic -o f.emb", 1)
    run("fit t.csv -o f.emb --columns likes")


@pytest.mark.parametrize("at", [0, 20])
def test_a_row_that_sums_the_others_is_skipped(run, random, at):
    body = [[x, 100 + 2 * x] for x in random.uniform(1, 9, 20).round(3)]
    body.insert(at, np.sum(body, axis=0))
    write_csv("t.csv", ["x", "y"], body)
    [best] = json.loads(run("regress t.csv --target y --max-predictors 1 --json"))["best"]
    assert best["coefficients"] == pytest.approx([2])


def test_inferred_tables_are_fitted_on_and_predictions_go_to_parquet(run, posts):
    parquet = pytest.importorskip("pyarrow.parquet")
    run("train posts.csv -o docs.emb --model dbow --vector-size 8 --sample 0 --epochs 30 --workers 1")
    run("fit posts.csv --embeddings docs.emb -o texts.emb")
    for name in ("x.csv", "x.jsonl", "x.parquet"):
        run(f"infer docs.emb posts.csv --tags label -o {name}")
        run(f"fit {name} --label tag -o numbers.emb")
        for fitted in ("numbers.emb", "texts.emb"):
            run(f"score {fitted} {name} --tags tag -o out.parquet")
            found = parquet.read_table("out.parquet").to_pydict()
            assert found["prediction"] == found["tag"] == posts[1]
    write_csv("both.csv", ["body", "vector_0"], [["saw axe drill", 1]])
    assert column(run("score texts.emb both.csv"), "prediction") == ["tools"]


@pytest.mark.parametrize(
    "labels, python_classifies, file_classifies",
    [
        (["a", "b", "c"], True, True),
        ([1, 2, 3], True, True),
        ([0.0, 1.0, 1.0], True, True),
        ([1.0, 2.0, 3.0], False, True),
        ([0.5, 1.0, 1.5], False, False),
        (["0.5", "1.5", "2.5"], True, False),
        (range(60), False, False),
    ],
)
def test_the_automatic_task_goes_by_the_values_that_a_file_spells(
    run, labels, python_classifies, file_classifies
):
    y = (list(labels) * 20)[:60]
    X = [[row % 3] for row in range(60)]
    write_csv("t.csv", ["x", "label"], [[*x, label] for x, label in zip(X, y, strict=True)])
    run("fit t.csv -o f.emb")
    assert (DenseModel.fit(X, y).classes is not None) == python_classifies
    assert (DenseModel.load("f.emb").classes is not None) == file_classifies


def test_cells_give_the_texts_that_a_corpus_reads(run, tmp_path):
    vectors = KeyedVectors(2)
    vectors.add_vectors(["3", "fig"], np.eye(2))
    vectors.save("words.emb")
    DenseModel([(np.eye(2), np.zeros(2), "identity")]).save("f.emb")
    (tmp_path / "x.jsonl").write_text('{"text": 3.0}\n{"text": {"a": 1}}\n{"text": ["fig"]}\n')
    assert "does not say how" in run("score f.emb x.jsonl --embeddings words.emb", 2)
    assert "x.jsonl, line 2" in run("score f.emb x.jsonl --embeddings words.emb --weighting mean", 1)
    out = run("score f.emb x.jsonl --embeddings words.emb --weighting mean --on-error skip")
    assert column(out, "prediction_0") == ["1.0", "0.0"] and column(out, "prediction_1") == ["0.0", "1.0"]


def test_predictions_never_replace_the_embeddings_that_the_fit_used(run, posts, tmp_path):
    posts[2].save_word2vec_format("words.txt")
    before = (tmp_path / "words.txt").read_bytes()
    run("fit posts.csv --embeddings words.txt -o f.emb.gz")
    assert "overwrite" in run("score f.emb.gz posts.csv -o words.txt", 2)
    assert (tmp_path / "words.txt").read_bytes() == before


def test_a_stray_word_among_measurements_is_reported(run):
    write_csv("t.csv", ["x", "label"], [[n, "high" if n == 7 else n / 4] for n in range(50)])
    assert "line 9, column 'label': 'high'" in run("fit t.csv -o f.emb", 1)


def test_a_failure_leaves_the_old_output_and_inputs_are_never_overwritten(run, table, tmp_path):
    run("fit table.csv --label y -o f.emb")
    (tmp_path / "out.csv").write_text("row,prediction\n")
    (tmp_path / "bad.csv").write_text("a,b,c,d\n1,2,3,4\n1,2,,4\n")
    assert "bad.csv, line 3, column 'c'" in run("score f.emb bad.csv -o out.csv", 1)
    assert (tmp_path / "out.csv").read_text() == "row,prediction\n"
    assert "overwrite" in run("score f.emb table.csv -o table.csv", 2)


def test_users_text_stays_text(run, tmp_path):
    DenseModel([([[1.0]], [0.0], "sigmoid")], ["=SUM(A1)", "\x1b[2J"]).save("f.emb")
    (tmp_path / "x.csv").write_text("id,x\n@me,-5\n-3,5\n")
    out = run("score f.emb x.csv --tags id")
    assert column(out, "prediction") == ["'=SUM(A1)", "\\x1b[2J"] and column(out, "id") == ["'@me", "-3"]


def test_regress(run, table, device):
    result = json.loads(run(f"regress table.csv --target Y --max-predictors 2 --device {device} --json"))
    assert result["tried"] == 10 and result["best"][0]["predictors"] == ["b", "d"]
    np.testing.assert_allclose(result["best"][0]["coefficients"], [2, -1], atol=0.01)
    lines = run("regress table.csv --target y --max-predictors 1 --columns a d --held-out 0.25").splitlines()
    assert len(lines) == 3 and "held-out rmse" in lines[0] and " d (" in lines[1]


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("regress table.csv --target z --max-predictors 2", 1, "Its columns are: 'a'"),
        ("regress table.csv --target y --max-predictors 4 --max-subsets 9", 2, "15 subsets"),
        ("regress table.csv --target y --max-predictors 1 --columns a y", 2, "both"),
        ("regress absent.csv --target y --max-predictors 1 --device cuda:999", 1, "cuda:999"),
        ("regress empty.csv --target y --max-predictors 1", 1, "has no rows"),
        ("fit table.csv --text a --kind ridge -o f.emb", 2, "--embeddings"),
        ("fit absent.csv --kind ridge --hidden 4 -o f.emb", 2, "mlp"),
    ],
)
def test_mistakes_give_one_message(run, table, line, status, message):
    open("empty.csv", "w").close()
    assert message in run(line, status)


@pytest.mark.parametrize("row", ["__label__a some words of text", "a,some words of text"])
def test_a_dense_fit_on_text_is_told_of_embeddings(run, tmp_path, row):
    (tmp_path / "texts").write_text("label,text\n" * ("," in row) + f"{row}\n" * 9)
    assert "--embeddings" in run("fit texts --kind mlp -o f.emb", 1)


def test_a_regression_refuses_a_row_named_total(run, tmp_path):
    (tmp_path / "t.csv").write_text("name,x,y\na,1,2\nb,2,5\nc,4,7\nTotal,7,14\n")
    assert "line 5 looks like a row of totals" in run("regress t.csv --target y --max-predictors 1", 1)
