"""Turn pieces of the corpus into a batch of examples. Every random choice of training is made here.

A choice is a hash of the seed, the document and the token's place in it. So it does not depend on where
the corpus was cut into pieces, and a sentence of any length can be shared among workers.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import int64, uint64

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.rows import RowAddresses, locate, prefetch_item

AHEAD = 4  # words between asking for a row and using it
_LISTS_AHEAD = 48  # words between asking for a line of the batch and using it

# Columns of Batch.spans: a span is a stretch of one sentence. Its centres have context on either side.
FIRST, FIRST_CENTRE, CENTRES_END, END, DOCUMENT = range(5)
# Columns of the table of pieces. A piece ends where the next begins.
PIECE_TOKEN, PIECE_SENTENCE, PIECE_DOCUMENT = range(3)

_LINE_IDS = 16
_HALF, _LOW_HALF = uint64(32), uint64(2**32 - 1)
STRIDE = uint64(0xA0761D6478BD642F)  # wyrand's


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
    inputs: RowAddresses
    outputs: RowAddresses
    words_are_inputs: bool  # as they stand, without subwords


class Batch(NamedTuple):
    words: np.ndarray  # int32 rows of the tokens that subsampling kept
    states: np.ndarray  # uint64, each word's random state
    reaches: np.ndarray  # int32, each word's window
    input_rows: np.ndarray  # int64 addresses, by word
    output_rows: np.ndarray
    noise_rows: np.ndarray
    spans: np.ndarray


@helper(_nrt=False)
def fetch_batch(batch: Batch, span: int, centre: int) -> None:
    """A batch is too long for the near caches, and the processor loses track of its lists among the rows."""
    prefetch_item(batch.spans, span + 6)
    prefetch_item(batch.words, centre + _LISTS_AHEAD)
    prefetch_item(batch.reaches, centre + _LISTS_AHEAD)
    prefetch_item(batch.input_rows, centre + _LISTS_AHEAD)
    prefetch_item(batch.output_rows, centre + _LISTS_AHEAD)


@helper(_nrt=False)
def mix(state: Any) -> Any:
    """The output function of Wang Yi's wyrand generator."""
    return _fold_product(state, state ^ uint64(0xE7037ED1A0B428DB))


@intrinsic
def _fold_product(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), narrow)

    return types.uint64(types.uint64, types.uint64), emit


@helper(_nrt=False)
def _draw(state: Any, alias: np.ndarray) -> Any:
    slot = ((state >> _HALF) * uint64(len(alias))) >> _HALF
    entry = alias[slot]
    other, stays = int64(entry & _LOW_HALF), state & _LOW_HALF < entry >> _HALF
    return other ^ ((other ^ int64(slot)) & -stays)  # a branch would miss


@helper(_nrt=False)
def _token(ids: np.ndarray, words: np.ndarray, origin: Any, position: int) -> tuple[Any, Any, Any]:
    """A token's row, its random state, and whether subsampling keeps it."""
    entry, state = words[uint64(ids[uint64(position)] + 1)], mix(origin + uint64(position) * STRIDE)
    return entry & _LOW_HALF, state, int64(state >> _HALF < entry >> _HALF)


@helper(_nrt=False)
def _keep(
    ids: np.ndarray, words: np.ndarray, origin: Any, start: int, stop: int, batch: Batch, filled: int
) -> int:
    for position in range(start, stop):
        row, state, kept = _token(ids, words, origin, position)
        batch.words[uint64(filled)], batch.states[uint64(filled)] = row, state
        filled += kept
    return filled


@helper(_nrt=False)
def _finish(sampler: Sampler, batch: Batch, filled: int, state: Any) -> None:
    """Give each word its reach, its rows and its noise."""
    # Kernels look past the last word, and mark the rows of what they find as used. So that must not be left
    # over from an earlier job, which a resumed run never did.
    for word in range(filled, filled + AHEAD + 1):
        batch.words[word] = 0
    for word in range(filled):
        shrunk = 1 + int64(((batch.states[word] & _LOW_HALF) * uint64(sampler.window)) >> _HALF)
        batch.reaches[word] = shrunk if sampler.shrink_windows else sampler.window
    if sampler.words_are_inputs:
        for word in range(filled):
            batch.input_rows[word] = locate(sampler.inputs, batch.words[word])
    if sampler.draws:
        for word in range(filled):
            batch.output_rows[word] = locate(sampler.outputs, batch.words[word])
        # Short loops, so that many reads of the alias table, which mostly miss the cache, overlap.
        noise, drawn = batch.noise_rows, filled * sampler.draws
        for draw in range(sampler.draws):
            step = uint64(draw + 1) * STRIDE
            for word in range(filled):
                noise[uint64(word * sampler.draws + draw)] = mix(batch.states[word] + step)
        for extra in range(sampler.extra_draws):
            noise[drawn + extra] = mix(state + uint64(extra) * STRIDE)
        for place in range(drawn + sampler.extra_draws):
            noise[place] = _draw(uint64(noise[place]), sampler.alias)
        for place in range(drawn + sampler.extra_draws):
            noise[place] = locate(sampler.outputs, noise[place])


@helper(_nrt=False)
def _look_ahead(text: Text, words: np.ndarray, pieces: np.ndarray, place: int) -> None:
    """Shuffled pieces are in no cache. Each look-up needs the one before, so they begin a piece apart."""
    if place + 3 >= len(pieces):
        return
    prefetch_item(text.pieces, pieces[place + 3])
    prefetch_item(text.pieces, pieces[place + 3] + 1)
    piece = pieces[place + 2]
    prefetch_item(text.sentence_starts, text.pieces[piece, PIECE_SENTENCE])
    prefetch_item(text.document_starts, text.pieces[piece, PIECE_DOCUMENT])
    start, stop = text.pieces[piece, PIECE_TOKEN], text.pieces[piece + 1, PIECE_TOKEN]
    for position in range(start - _LINE_IDS, stop + 2 * _LINE_IDS, _LINE_IDS):
        prefetch_item(text.ids, position)
    piece = pieces[place + 1]
    for position in range(text.pieces[piece, PIECE_TOKEN], text.pieces[piece + 1, PIECE_TOKEN]):
        prefetch_item(words, text.ids[uint64(position)] + 1)


@kernel(_nrt=False)
def sample_batch(
    text: Text, sampler: Sampler, pieces: np.ndarray, seed: Any, batch: Batch
) -> tuple[int, int, int, int, int]:
    """Fill `batch`. Returns the counts of its spans, and of tokens, centres, documents and left-out ones."""
    ids, sentence_starts, document_starts = text.ids, text.sentence_starts, text.document_starts
    spans = filled = tokens = centres = documents = left_out = 0
    for place, piece in enumerate(pieces):
        _look_ahead(text, sampler.words, pieces, place)
        start, stop = text.pieces[piece, PIECE_TOKEN], text.pieces[piece + 1, PIECE_TOKEN]
        sentence, document = text.pieces[piece, PIECE_SENTENCE], text.pieces[piece, PIECE_DOCUMENT]
        last = piece + 2 == len(text.pieces)  # it also takes any blank documents at the very end
        while document + 1 < len(document_starts):
            opening = sentence_starts[document_starts[document]]
            if opening >= stop and not last:
                break
            documents += opening >= start
            own_seed = text.document_seeds[document] if len(text.document_seeds) else uint64(document)
            luck = mix(mix(own_seed + STRIDE) ^ seed)
            origin = luck - uint64(opening) * STRIDE
            chances = text.document_chances
            skipped = len(chances) > 0 and (luck >> _HALF) * 2.0**-32 >= chances[document]
            left_out += skipped and opening >= start
            while sentence < document_starts[document + 1] and sentence_starts[sentence] < stop:
                begin, end = sentence_starts[sentence], sentence_starts[sentence + 1]
                low, high = max(begin, start), min(end, stop)
                sentence += 1
                tokens += high - low
                # Without this look, every piece in a long run of unknown words would scan all of the run.
                position = high if skipped else low
                while position < high and not _token(ids, sampler.words, origin, position)[2]:
                    position += 1
                if position == high:
                    continue

                # Where the piece cuts a sentence, reach past the cut for a full window of context.
                position, before = low, 0
                while position > begin and before < sampler.window:
                    position -= 1
                    before += _token(ids, sampler.words, origin, position)[2]
                first = filled
                filled = _keep(ids, sampler.words, origin, position, high, batch, filled)
                position, centres_end = high, filled
                while position < end and filled - centres_end < sampler.window:
                    filled = _keep(ids, sampler.words, origin, position, position + 1, batch, filled)
                    position += 1
                batch.spans[spans, FIRST], batch.spans[spans, FIRST_CENTRE] = first, first + before
                batch.spans[spans, CENTRES_END], batch.spans[spans, END] = centres_end, filled
                batch.spans[spans, DOCUMENT] = document
                spans += 1
                centres += centres_end - first - before
            document += 1

    _finish(sampler, batch, filled, batch.states[0] ^ seed if filled else seed)
    return spans, tokens, centres, documents, left_out


@kernel(_nrt=False)
def hash_documents(ids: np.ndarray, starts: np.ndarray, seeds: np.ndarray) -> None:
    """Give each document a seed that follows from its tokens alone."""
    for document in range(len(seeds)):
        state = uint64(0)
        for position in range(starts[document], starts[document + 1]):
            state = mix(state + uint64(ids[position] + 2) * STRIDE)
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
