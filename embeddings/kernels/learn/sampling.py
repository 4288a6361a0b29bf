"""Turn pieces of the corpus into a batch of examples. Every random choice of training is made here.

A choice is a hash of the seed, the document and the token's place in it. So it does not depend on where
the corpus was cut into pieces, and a sentence of any length can be shared among workers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from embeddings.kernels.compiler import helper, kernel

# Columns of Batch.spans: a span is a stretch of one sentence. Its centres have context on either side.
FIRST, FIRST_CENTRE, CENTRES_END, END, DOCUMENT = range(5)
# Columns of the table of pieces. A piece ends where the next begins.
PIECE_TOKEN, PIECE_SENTENCE, PIECE_DOCUMENT = range(3)

_HALF, _LOW_HALF = uint64(32), uint64(2**32 - 1)
_GOLDEN = uint64(0x9E3779B97F4A7C15)


class Text(NamedTuple):
    ids: np.ndarray
    sentence_starts: np.ndarray
    document_starts: np.ndarray
    pieces: np.ndarray
    document_seeds: np.ndarray  # uint64; if empty, a document's number is its seed
    document_chances: np.ndarray  # float32, of being trained on in an epoch; if empty, every one is


class Sampler(NamedTuple):
    # By id + 1: the chance of keeping the token, out of 2^32, above its row. Zero for an unknown word.
    words: np.ndarray
    alias: np.ndarray
    window: int
    shrink_windows: bool
    draws: int  # noise words drawn for each centre
    extra_draws: int  # and after the last one


class Batch(NamedTuple):
    words: np.ndarray  # int32 rows of the tokens that subsampling kept
    states: np.ndarray  # uint64, each word's random state
    reaches: np.ndarray  # int32, each word's window
    noise: np.ndarray  # int32 rows
    spans: np.ndarray


@helper(_nrt=False)
def mix(state: Any) -> Any:
    """SplitMix64's output function."""
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@helper(_nrt=False)
def _draw(state: Any, alias: np.ndarray) -> Any:
    slot = ((state >> _HALF) * uint64(len(alias))) >> _HALF
    entry = alias[slot]
    return slot if state & _LOW_HALF < entry >> _HALF else entry & _LOW_HALF


@helper(_nrt=False)
def _token(ids: np.ndarray, words: np.ndarray, origin: Any, position: int) -> tuple[Any, Any, Any]:
    """A token's row, its random state, and whether subsampling keeps it."""
    entry, state = words[uint64(ids[uint64(position)] + 1)], mix(origin + uint64(position) * _GOLDEN)
    return entry & _LOW_HALF, state, int64(state >> _HALF < entry >> _HALF)


@kernel(_nrt=False)
def sample_batch(
    text: Text, sampler: Sampler, pieces: np.ndarray, seed: Any, batch: Batch
) -> tuple[int, int, int, int, int]:
    """Fill `batch`. Returns the counts of its spans, and of tokens, centres, documents and left-out ones."""
    ids, sentence_starts, document_starts = text.ids, text.sentence_starts, text.document_starts
    spans = filled = tokens = centres = documents = left_out = 0
    for piece in pieces:
        start, stop = text.pieces[piece, PIECE_TOKEN], text.pieces[piece + 1, PIECE_TOKEN]
        sentence, document = text.pieces[piece, PIECE_SENTENCE], text.pieces[piece, PIECE_DOCUMENT]
        last = piece + 2 == len(text.pieces)  # it also takes any blank documents at the very end
        while document + 1 < len(document_starts):
            opening = sentence_starts[document_starts[document]]
            if opening >= stop and not last:
                break
            documents += opening >= start
            own_seed = text.document_seeds[document] if len(text.document_seeds) else uint64(document)
            luck = mix(mix(own_seed + _GOLDEN) ^ seed)
            origin = luck - uint64(opening) * _GOLDEN
            chances = text.document_chances
            skipped = len(chances) > 0 and (luck >> _HALF) * 2.0**-32 >= chances[document]
            left_out += skipped and opening >= start
            while sentence < document_starts[document + 1] and sentence_starts[sentence] < stop:
                begin, end = sentence_starts[sentence], sentence_starts[sentence + 1]
                low, high = max(begin, start), min(end, stop)
                sentence += 1
                tokens += high - low
                if skipped:
                    continue

                # Where the piece cuts a sentence, reach past the cut for a full window of context.
                position, before = low, 0
                while position > begin and before < sampler.window:
                    position -= 1
                    before += _token(ids, sampler.words, origin, position)[2]
                first, centres_end = filled, filled
                while position < end and (position < high or filled - centres_end < sampler.window):
                    row, state, kept = _token(ids, sampler.words, origin, position)
                    batch.words[uint64(filled)], batch.states[uint64(filled)] = row, state
                    filled += kept
                    position += 1
                    centres_end = filled if position <= high else centres_end
                if centres_end > first + before:
                    batch.spans[spans, FIRST], batch.spans[spans, FIRST_CENTRE] = first, first + before
                    batch.spans[spans, CENTRES_END], batch.spans[spans, END] = centres_end, filled
                    batch.spans[spans, DOCUMENT] = document
                    spans += 1
                    centres += centres_end - first - before
                else:
                    filled = first
            document += 1

    state, drawn = seed, uint64(0)
    for word in range(filled):
        state = batch.states[word]
        shrunk = 1 + int64(((state & _LOW_HALF) * uint64(sampler.window)) >> _HALF)
        batch.reaches[word] = shrunk if sampler.shrink_windows else sampler.window
        for _ in range(sampler.draws):
            state += _GOLDEN
            batch.noise[drawn] = _draw(mix(state), sampler.alias)
            drawn += uint64(1)
    for _ in range(sampler.extra_draws):
        state += _GOLDEN
        batch.noise[drawn] = _draw(mix(state), sampler.alias)
        drawn += uint64(1)
    return spans, tokens, centres, documents, left_out


@kernel(_nrt=False)
def hash_documents(ids: np.ndarray, starts: np.ndarray, seeds: np.ndarray) -> None:
    """Give each document a seed that follows from its tokens alone."""
    for document in range(len(seeds)):
        state = uint64(0)
        for position in range(starts[document], starts[document + 1]):
            state = mix(state + uint64(ids[position] + 2) * _GOLDEN)
        seeds[document] = state


@kernel(_nrt=False)
def fill_alias_table(shares: np.ndarray, alias: np.ndarray) -> None:
    """Walker's alias method. `shares` have a mean of 1, and are used up.

    An entry holds the chance of keeping its slot, out of 2^32, above the word to take otherwise.
    """
    count, rich = len(shares), 0
    for slot in range(count):
        alias[slot] = slot  # until it is paired: a chance of nothing, and itself as the other word
    for scanned in range(count):
        poor = scanned
        while shares[poor] < 1 and alias[poor] == uint64(poor):
            while rich < count and shares[rich] < 1:
                rich += 1
            if rich == count:  # only rounding error is left
                return
            alias[poor] = uint64(max(shares[poor], 0.0) * 2.0**32) << _HALF | uint64(rich)
            shares[rich] -= 1 - shares[poor]
            if rich > scanned:  # the scan will come to it
                break
            poor = rich
