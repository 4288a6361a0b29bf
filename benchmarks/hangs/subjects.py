"""What the faults are planted in: small trainings and inferences that can prove every document was seen."""

import collections
import functools
import hashlib
import itertools
import random as randomness
import warnings
from unittest import mock

import numpy as np

import embeddings
from benchmarks.hangs import faults
from benchmarks.hangs.supervisor import WrongCount
from embeddings.corpus import backlog, scanner
from embeddings.errors import BlankDocumentWarning
from embeddings.models.state import state_of
from embeddings.text import Whitespace
from embeddings.training import workers
from embeddings.training.passages import plan as passages
from embeddings.training.windows.learners import StrandLearner

GENSIMS_MODELS = ("Word2Vec", "Doc2Vec", "FastText")
CLUSTER_MODELS = (*GENSIMS_MODELS, "PositionalCBOW")
ENCODER = "TextEncoder"
MODELS = (*CLUSTER_MODELS, ENCODER)
INFERENCE, CLASSIFIER, READING = "inference", "TextClassifier", "reading"
WATCHED = (*MODELS, INFERENCE, CLASSIFIER)  # whose workers are under the watchdog
SUBJECTS = (*WATCHED, READING)
_OF_WINDOWS = ("sg", "hs", "negative", "window", "sample")
_WITNESS = "only"  # begins each token that occurs just once
_WORDS = [f"word{number}" for number in range(60)]
_TABLES = ("wv.vectors", "wv.vectors_vocab", "wv.vectors_ngrams", "dv.vectors", "syn1neg", "syn1")
_TABLES += ("input_rows", "position_weights", "word_rows", "word_steps", "ngram_rows", "ngram_steps")
_UNHOOKED_THREADS, _UNHOOKED_TASK = workers._Threads, backlog._Task
_BATCH = 8  # an encoder's, so that a small corpus has jobs for several workers
_SMALL_BLOCKS = {"KERNEL_FROM_BYTES": 0, "_BATCH_SIZE": 256, "_LEAST_SHARED_BYTES": 0}  # likewise, to read


def witnessed_text(random, count, longest=30):
    """Token lists, each with a token of its own. Its row moves only if that document is trained on."""
    texts = [random.choices(_WORDS, k=random.randint(2, longest)) for _ in range(count)]
    for number, words in enumerate(texts):
        words.insert(random.randrange(len(words)), f"{_WITNESS}{number}")
    return texts


def long_line(random, length):
    return [f"{_WITNESS}-at{n}" if n % 100 == 50 else random.choice(_WORDS) for n in range(length)]


def tables(model):
    """Those that the model has, by their paths."""
    found = {
        path: functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), model)
        for path in _TABLES
    }
    return {path: table for path, table in found.items() if table is not None}


def bits(model):
    """A digest of every table."""
    return hashlib.sha256(b"".join(table.tobytes() for table in tables(model).values())).hexdigest()


class Ledger(embeddings.CallbackAny2Vec):
    """Checks from the outside, by the witnesses' rows, that each epoch trains on each document.

    If none is lost and the totals are exact, none is doubled either.
    """

    def __init__(self):
        self._before, self.checked = {}, set()

    def on_epoch_begin(self, model):
        self._before[self._epoch(model)] = self._witnesses(model)

    def on_epoch_end(self, model):
        epoch = self._epoch(model) - hasattr(model, "history")
        moved = (self._witnesses(model) != self._before[epoch]).any(axis=1)
        if not moved.all():
            raise WrongCount(f"Epoch {epoch + 1} passed over {(~moved).sum()} of {len(moved)} witnesses.")
        self.checked.add(epoch)

    def _epoch(self, model):
        """By the history where there is one, since a resumed run may repeat an epoch."""
        return len(getattr(model, "history", self.checked))

    def _witnesses(self, model):
        rows = [row for row, word in enumerate(model.wv.index_to_key) if word.startswith(_WITNESS)]
        if hasattr(model, "dv") and not model.dm:  # DBOW trains no word vectors
            return model.dv.vectors[[row for row, tag in enumerate(model.dv.index_to_key) if tag != "blank"]]
        own = tables(model)
        return next(
            own[name] for name in ("word_rows", "input_rows", "wv.vectors_vocab", "wv.vectors") if name in own
        )[rows]


class Training:
    """A model with settings drawn by `random`. `texts` and `settings` may be edited before `run`."""

    def __init__(self, kind, random, library=embeddings):
        self.kind, self.is_ours = kind, library is embeddings
        self._class, self._tagged = getattr(library, kind), kind == "Doc2Vec"
        self.texts = witnessed_text(random, random.randint(100, 300))
        self.settings = {
            "dm" if self._tagged else "sg": random.randrange(2),
            "hs": (hs := random.random() < 0.25),
            "negative": random.choice((0, 3) if hs else (2, 5, 11)),
            "vector_size": random.choice((8, 16, 20)),
            "window": random.randint(1, 5),
            "epochs": random.randint(2, 4),
            "workers": random.choice((1, 2, 3, 4, 8, 16, 32)),
            "seed": random.randrange(1000),
            # Every token is trained on, at a rate that always moves its row and never saturates it.
            **{"min_count": 1, "sample": 0, "alpha": 0.002, "min_alpha": 0.001},
            **({"bucket": 500} if kind == "FastText" else {}),
            **({"batch_words": 200} if not self.is_ours else {}),
        }
        if kind == "PositionalCBOW":
            del self.settings["sg"], self.settings["hs"]
            self.settings["negative"] = self.settings["negative"] or 5
            self.settings["subwords"] = random.random() < 0.5
        if kind == ENCODER:
            self.settings = {name: value for name, value in self.settings.items() if name not in _OF_WINDOWS}
            self.settings |= {"ngram_buckets": 500, "temperature": 1}
        # Ours alone: gensim runs without them.
        self.options = {"reproducible": random.random() < 0.3, "progress": False}
        self.ledger = Ledger()
        self._takes_strands = random.random() < 0.5  # as a real text would, and one this small never does

    @property
    def is_exact(self):
        """Whether every run gives the same bits."""
        return self.options["reproducible"] or self.settings["workers"] == 1

    @property
    def documents(self):
        if not self._tagged:
            return self.texts
        tags = (f"text{n}" if any(map(_is_word, words)) else "blank" for n, words in enumerate(self.texts))
        return [embeddings.TaggedDocument(words, [tag]) for words, tag in zip(self.texts, tags, strict=True)]

    def in_workers(self, hook):
        return faults.in_workers(hook) if self.is_ours else faults.in_gensim_workers(self._class, hook)

    def run(self, source=None, callbacks=(), piped=False, **options):
        """Train on `source`, or on the documents. Where it is `piped`, it gives the vocabulary too."""
        documents = self.documents
        source = documents if source is None else source
        options = self.options | options
        if options["reproducible"] and "client" not in options:  # or so brief a run would train one copy
            options = {"rounds": 8} | options
        model = self._class(**self.settings, **(options if self.is_ours else {}))
        model.build_vocab(source if piped else documents)
        for name in ("syn1neg", "syn1"):  # from zeros, the very first examples would move no witness
            if hasattr(model, name):
                table = getattr(model, name)
                table[:] = np.random.default_rng(0).uniform(-0.5, 0.5, table.shape)
        callbacks = [self.ledger, *callbacks] if self.ledger else callbacks
        with (
            mock.patch.object(passages, "BATCH", _BATCH),
            mock.patch.object(StrandLearner, "is_varied_enough", lambda _: self._takes_strands),
        ):
            model.train(source, total_examples=len(documents), epochs=model.epochs, callbacks=callbacks)
        self._check(model)
        return model

    def _check(self, model):
        epochs, words = (
            self.settings["epochs"],
            [word for text in self.texts for word in text if _is_word(word)],
        )
        if set(model.wv.index_to_key) != set(words):
            raise WrongCount(f"The vocabulary is off by {set(model.wv.index_to_key) ^ set(words)}.")
        if self.ledger and self.ledger.checked != set(range(epochs)):
            raise WrongCount(f"Of {epochs} epochs, callbacks saw the end of {sorted(self.ledger.checked)}.")
        if self.is_ours:
            counted = [(entry["epoch"], entry["documents"], entry["words"]) for entry in model.history]
            if counted != [(epoch + 1, len(self.texts), len(words)) for epoch in range(epochs)]:
                raise WrongCount(
                    f"{len(self.texts)} documents of {len(words)} words, but history has {counted}."
                )


class Inference:
    """New documents for a trained Doc2Vec. Each has to get the vector that one worker gives it."""

    kind, is_ours = INFERENCE, True

    def __init__(self, random):
        self._model, texts, self._known = _trained(random.randrange(2))
        self.texts = [list(words) for words in random.sample(texts, len(texts))]
        self.settings = {"workers": random.choice((1, 2, 3, 4, 8, 16, 32))}

    @property
    def documents(self):
        return self.texts

    def in_workers(self, hook):
        return faults.in_workers(hook)

    def run(self, source=None, **options):
        model = self._model
        model.workers, state = self.settings["workers"], state_of(model)
        state.options = state.options.updated(options)  # inference takes none of its own
        vectors = model.infer_vectors(self.texts if source is None else source)
        if len(vectors) != len(self.texts):
            raise WrongCount(f"{len(self.texts)} documents gave {len(vectors)} vectors.")
        for number, (text, vector) in enumerate(zip(self.texts, vectors, strict=True)):
            words = tuple(filter(_is_word, text))
            expected = self._known[words] if words in self._known else model.infer_vector(words)
            if not np.array_equal(vector, expected) or vector.any() != bool(words):
                raise WrongCount(f"Document {number} did not get its own vector.")


class Classifying:
    """A TextClassifier. It has to be the one that a single worker fits, and to have learned every witness."""

    kind, is_ours = CLASSIFIER, True

    def __init__(self, random):
        self.texts = witnessed_text(random, random.randint(100, 300))
        self._label_count = random.choice((2, 20, 40))  # up to three blocks of labels
        self.settings = {"workers": random.choice((1, 2, 3, 4, 8, 16, 32)), "seed": random.randrange(1000)}

    @property
    def documents(self):
        return self.texts

    def in_workers(self, hook):
        return faults.in_workers(hook)

    def fit(self, source, classifier):
        """Labels go round, so only its witness tells a text's."""
        numbers = itertools.count()
        labels = [next(numbers) % self._label_count if any(map(_is_word, text)) else 0 for text in self.texts]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BlankDocumentWarning)
            return classifier.fit(source, labels), labels

    def run(self, source=None, **options):
        make = functools.partial(embeddings.TextClassifier, char_ngrams=False, **self.settings, **options)
        classifier, labels = self.fit(self.texts if source is None else source, make())
        with mock.patch.object(workers, "_Threads", _UNHOOKED_THREADS):
            alone, _ = self.fit(self.texts, make(workers=1, stall_timeout=None))
        short = [number for number, text in enumerate(self.texts) if 2 < len(text) < 100]
        witnesses = [[next(x for x in self.texts[n] if x.startswith(_WITNESS))] for n in short]
        if not np.array_equal(classifier.predict_proba(witnesses), alone.predict_proba(witnesses)):
            raise WrongCount("The classifier differs from the one that a single worker fits.")
        for number, witness in zip(short, witnesses, strict=True):
            # One by one, since a large batch would start the threads for queries, which stay.
            [label] = classifier.predict([self.texts[number]])
            # An SVM learns nothing from a text that the others have already put beyond the margin.
            if label != labels[number] and not dict(classifier.explain(witness, labels[number])):
                raise WrongCount(f"Text {number} taught the classifier nothing.")
        return classifier


class Reading:
    """Raw texts, which helper threads scan. Every word has to get its count, and one thread's row."""

    kind, is_ours = READING, True

    def __init__(self, random):
        self.texts = witnessed_text(random, random.randint(100, 300))
        self.settings = {"workers": random.choice((1, 2, 3, 4, 8, 16, 32))}

    @property
    def documents(self):
        return [" ".join(words) for words in self.texts]

    def in_workers(self, hook):
        return faults.in_readers(hook)

    def run(self, source=None, **options):
        model = self._counted(self.documents if source is None else source, **self.settings, **options)
        counts = {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key}
        due = collections.Counter(filter(_is_word, itertools.chain.from_iterable(self.texts)))
        if (counts, model.corpus_count) != (due, len(self.texts)):
            raise WrongCount(f"{model.corpus_count} documents were read, with the counts {counts}.")
        with mock.patch.object(backlog, "_Task", _UNHOOKED_TASK):
            if model.wv.index_to_key != self._counted(self.documents, workers=1).wv.index_to_key:
                raise WrongCount("The words are not in the order that one thread gives.")

    def _counted(self, texts, **settings):
        model = embeddings.Word2Vec(vector_size=8, min_count=1, progress=False, **settings)
        with mock.patch.multiple(scanner, **_SMALL_BLOCKS):
            model.build_vocab(
                embeddings.Corpus.from_texts(texts, pipeline=embeddings.Pipeline([Whitespace()]))
            )
        return model


def make_subject(name, random, library=embeddings):
    if name in MODELS:
        return Training(name, random, library)
    return {INFERENCE: Inference, CLASSIFIER: Classifying, READING: Reading}[name](random)


def warm_up(library=embeddings):
    """Compile or load every kernel once, here, so that no trial has to."""
    for name in SUBJECTS if library is embeddings else ():
        for seed in range(8):
            subject = make_subject(name, randomness.Random(seed))
            subject.settings["workers"] = 2
            if name in MODELS:
                subject.texts, subject.options["reproducible"] = subject.texts[:20], seed % 2 == 0
            elif seed:
                break
            subject.run()
    for dm in (0, 1) if library is embeddings else ():
        _trained(dm)


@functools.cache
def _trained(dm):
    texts = witnessed_text(randomness.Random(dm), 400, longest=300)  # enough for several workers
    documents = [embeddings.TaggedDocument(words, [number]) for number, words in enumerate(texts)]
    settings = {"vector_size": 16, "window": 2, "min_count": 1, "epochs": 2, "workers": 1, "progress": False}
    model = embeddings.Doc2Vec(documents, dm=dm, **settings)
    return model, texts, dict(zip(map(tuple, texts), model.infer_vectors(texts), strict=True))


def _is_word(token):
    return bool(token and token.strip())
