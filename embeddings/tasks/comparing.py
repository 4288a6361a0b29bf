"""Words by how far they moved between two corpora, beside how far noise alone moves them."""

import logging
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, cast, overload

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import setting, warn
from embeddings._public import public
from embeddings._types import CorpusLike, Key, PathLike
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import input_of
from embeddings.corpus.resampling import DocumentPool, cut_into_passages
from embeddings.errors import InputError, SettingError, UnknownKeyError, WrongTypeError
from embeddings.io import figures
from embeddings.models.base import Model
from embeddings.models.word2vec import Word2Vec
from embeddings.scoring.neighbours.cosines import unit
from embeddings.scoring.neighbours.exact import nearest
from embeddings.tasks import pictures
from embeddings.training.jobs import derive_seed
from embeddings.vectors.aligning import best_rotation
from embeddings.vectors.evaluation.change import Runs, interval, judge, measure, stacked
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

MOST_RUNS = 1000
_FEWEST_DOCUMENTS = 10  # on a side; fewer allow too few shuffles that differ from the real split
_PASSAGES = 100
_LEAST_TRAINED_COUNT = 5  # words too rare to compare still serve as context
_FOR_ONE_MODEL = (
    *("sentences", "corpus_file", "checkpoint", "resume", "pretrained"),
    *("trim_rule", "max_vocab_size", "max_final_vocab"),
)


@public()
class WordChange(NamedTuple):
    word: Key
    change: float  # the cosine distance between its two aligned vectors, as the mean of the runs
    low: float  # an interval for that over the runs' seeds, not over documents: all runs read the same ones
    high: float
    control: float  # the same with the documents shuffled, at the word's true counts
    score: float  # how much further it moved than the shuffled runs move it, in their standard deviations
    flagged: bool  # whether the score is so high that chance gives it to less than one word
    old_count: int
    new_count: int
    old_neighbours: list[Key]
    new_neighbours: list[Key]


@public()
class Comparison(Sequence[WordChange]):
    """What `compare` returns: a WordChange for each word, the highest score first."""

    def __init__(self, words: list[WordChange], threshold: float) -> None:
        self._words, self.threshold = words, threshold
        self.mean_change = float(np.mean([each.change for each in words]))
        self.mean_control = float(np.mean([each.control for each in words]))

    @overload
    def __getitem__(self, place: int) -> WordChange: ...
    @overload
    def __getitem__(self, place: slice) -> list[WordChange]: ...
    def __getitem__(self, place: int | slice) -> WordChange | list[WordChange]:
        if isinstance(place, str):
            raise WrongTypeError(f"A comparison is indexed by rank. For a word, write .find({place!r}).")
        return self._words[place]

    def __len__(self) -> int:
        return len(self._words)

    def __repr__(self) -> str:
        return (
            f"<Comparison of {len(self):,} words, {len(self.flagged):,} flagged: "
            f"mean change {self.mean_change:.3f}, shuffled {self.mean_control:.3f}>"
        )

    @property
    def flagged(self) -> list[WordChange]:
        return [each for each in self if each.flagged]

    def find(self, word: Key) -> WordChange:
        for each in self:
            if str(each.word) == str(word):
                return each
        least = setting("min_count")
        raise UnknownKeyError(f"{word!r} was not compared, since a side has it too seldom. Lower {least}.")

    def plot(self, path: PathLike, topn: int = 20) -> None:
        """Draw the first words' changes beside their controls, in a .png, .svg or .pdf file."""
        figure = figures.new_figure(os.fspath(path))
        pictures.draw_changes(figure, self._words, whole_number("topn", topn, 1, pictures.MOST_CHANGES))
        figures.save_figure(figure, os.fspath(path))


@public()
def compare(
    old: PathLike | CorpusLike,
    new: PathLike | CorpusLike,
    runs: int = 5,
    *,
    min_count: int = 20,
    neighbours: int = 5,
    seed: int = 1,
    **settings: Any,
) -> Comparison:
    """Rank the words that occur `min_count` times in each of two corpora by how far their use has moved.

    Each of the `runs` trains skip-gram on both corpora, and again with their documents shuffled between
    them. `settings` are Word2Vec's. A corpus is a path, or whatever a model takes.
    """
    runs, seed = whole_number("runs", runs, 2, MOST_RUNS), whole_number("seed", seed, 0)
    min_count, neighbours = whole_number("min_count", min_count, 1), whole_number("neighbours", neighbours, 0)
    if refused := [name for name in _FOR_ONE_MODEL if name in settings]:
        raise SettingError(f"compare trains many models on one vocabulary, so leave out {refused[0]}.")
    settings = {"sg": 1, "progress": False, "min_count": min(min_count, _LEAST_TRAINED_COUNT)} | settings
    trial = Word2Vec(**settings)  # a bad setting should not wait for the reading
    size = trial.vector_size

    pool = _pool(old, new, trial.workers)
    sides = [pool.select(pool.origins == side) for side in range(2)]
    ids = np.flatnonzero(np.minimum(sides[0].counts, sides[1].counts) >= min_count)
    # A rotation can lay as many words as it has dimensions on any others, and so hide their change.
    if len(ids) <= size:
        raise InputError(
            f"Only {len(ids):,} words occur {min_count:,} times in each corpus, too few to align vectors of "
            f"size {size}. Give more text, or lower {setting('min_count')} or {setting('vector_size')}."
        )
    words, random = [pool.keys[each] for each in ids], np.random.default_rng(seed)

    def train(corpora: list[EncodedCorpus], *run: int) -> tuple[np.ndarray, Runs]:
        models = (
            Word2Vec(cast(CorpusLike, corpus), seed=derive_seed(seed, *run) >> 33, **settings)
            for corpus in corpora
        )
        first, second = (_unit_vectors(model.wv, words) for model in models)
        vectors = np.stack([first, second @ best_rotation(second, first)])
        return vectors, measure(vectors, np.stack([corpus.counts[ids] for corpus in corpora], axis=1))

    real, shuffled = [], []
    for run in range(runs):
        logger.info("Run %d of %d, on %s words.", run + 1, runs, f"{len(words):,}")
        vectors, measured = train(sides, run, 0)
        real.append(measured)
        if run == 0:  # neighbours come from the runs' sum, which is steadier than any one of them
            totals = vectors
        else:
            totals += vectors @ np.array([best_rotation(vectors[side], totals[side]) for side in range(2)])
        origins = random.permutation(pool.origins)
        shuffled.append(train([pool.select(origins == side) for side in range(2)], run, 1)[1])
    return _ranked(words, stacked(real), stacked(shuffled), totals, neighbours)


def _pool(old: PathLike | CorpusLike, new: PathLike | CorpusLike, workers: int | None) -> DocumentPool:
    if any(isinstance(each, Model | KeyedVectors) for each in (old, new)):
        raise WrongTypeError(
            "compare takes two corpora, since it trains on them again and again to tell change from noise. "
            "For vectors that are trained already, use new.wv.align(old.wv)."
        )
    sources = [Corpus(each) if isinstance(each, str | os.PathLike) else each for each in (old, new)]
    first = encode(sources[0], workers=workers)
    # With the first one's pipeline, so that both spell a word alike.
    corpora = [first, encode(sources[1], pipeline=first.pipeline, workers=workers)]
    for name, corpus in zip(("old", "new"), corpora, strict=True):
        if not corpus.word_count:
            raise InputError(f"The {name} corpus has no words. Give each side some text.")
    if (fewest := min(np.count_nonzero(each.document_lengths) for each in corpora)) < _FEWEST_DOCUMENTS:
        warn(
            f"A side has too few documents to shuffle ({fewest}), so passages are shuffled. Words that "
            "belong to one document may be flagged too readily: give more documents if you have them."
        )
        length = sum(each.word_count for each in corpora) / (2 * _PASSAGES)
        corpora = [cut_into_passages(each, max(1, round(each.word_count / length))) for each in corpora]
    return DocumentPool(corpora, input_of(sources[0]).settings.temp_dir)


def _unit_vectors(vectors: KeyedVectors, words: list[Key]) -> np.ndarray:
    """Zeros for a word that a shuffle has left too rare."""
    rows = np.array([vectors.get_index(word, -1) for word in words])
    return unit(vectors.vectors[rows]) * (rows >= 0)[:, None]


def _ranked(words: list[Key], real: Runs, shuffled: Runs, sides: np.ndarray, neighbours: int) -> Comparison:
    verdicts, own_rows = judge(real, shuffled), np.arange(len(words))[:, None]
    count = min(neighbours, len(words) - 1)
    near = (nearest(side, side, count, device="cpu", exclude=own_rows)[0].tolist() for side in sides)
    columns = (
        real.distances.mean(axis=0),
        *interval(real.distances),
        verdicts.control,
        verdicts.scores,
        verdicts.scores > verdicts.threshold,
        *real.counts[0].T,
    )
    named = ([[words[row] for row in rows] for rows in side] for side in near)
    changes = map(WordChange._make, zip(words, *(each.tolist() for each in columns), *named, strict=True))
    return Comparison(sorted(changes, key=lambda each: -each.score), verdicts.threshold)
