"""One step of a text encoder: each query of a batch has to pick its own answer out of the batch's.

A bag's vector is the weighted sum of its words', at length 1, and a word's is the sum of its own row and its
n-grams' rows. Each distinct word is composed, and stepped, once for the batch. The loss is a softmax over
cosines (InfoNCE; van den Oord et al., 2018), and the steps are AdaGrad's, with one sum for each row.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from embeddings.kernels.compiler import helper, kernel
from embeddings.kernels.learn.routines import Routine, blocks
from embeddings.kernels.learn.rows import call_add_to_rows, call_sum_rows
from embeddings.kernels.learn.spans import BagPairs
from embeddings.kernels.simd import FLOAT_BYTES, INT64, LANES, Sum, Vector, loop

# Columns of a table of steps: the root of the sum of a row's squared gradients, and the length of its first
# step at a rate of 1. The root stays within the bound that every table is checked against.
ROOT, SCALE = range(2)
LEAST_SQUARE = 0.002  # of a gradient that earns a whole step; an example that is solved has far less
ROWS_AT_ONCE = 4  # of a product. Its matrices have room for a multiple of this
_VECTORS_AT_ONCE = 4 if LANES == 16 else 3  # so that the sums and their operands fit the registers
_FAST: dict[str, Any] = {"_nrt": False, "fastmath": {"reassoc", "contract"}}


class AdaptiveRows(NamedTuple):
    """The words' own rows, or the n-grams'. Each array of flags is uint8, and empty if it has no use."""

    values: np.ndarray
    steps: np.ndarray
    frozen: np.ndarray
    touched_values: np.ndarray
    touched_steps: np.ndarray


class WordParts(NamedTuple):
    own: AdaptiveRows
    ngrams: AdaptiveRows
    ngram_starts: np.ndarray  # int64 offsets into ngram_rows, by word
    ngram_rows: np.ndarray


class Scratch(NamedTuple):
    """One worker's, with room for the largest batch."""

    words: np.ndarray  # by slot, the word's vector
    word_squares: np.ndarray
    starts: np.ndarray  # int64 offsets into the next two, by slot
    addresses: np.ndarray  # int64, by entry
    weights: np.ndarray
    units: np.ndarray  # by bag, as are the next three
    lengths: np.ndarray
    gradients: np.ndarray
    squares: np.ndarray
    answers: np.ndarray  # their units, as columns
    errors: np.ndarray  # queries by answers
    gradient: np.ndarray  # of one word
    terms: np.ndarray  # int64 addresses of one word's rows
    ones: np.ndarray  # as many
    sum_rows: int  # the routines' addresses
    add_to_rows: int
    multiply_units: int
    multiply_answers: int  # for rows as long as those of `errors`


@Routine
def multiply(
    builder: Any,
    size: int,
    target: Any,
    target_stride: Any,
    count: Any,
    weights: Any,
    weights_stride: Any,
    weight_step: Any,
    source: Any,
    source_stride: Any,
    depth: Any,
) -> None:
    """Each of `count` target rows becomes a weighted sum of `depth` source rows. Strides are in bytes.

    BLAS would start threads of its own under each of ours, and a limit on those is the whole process's.
    """

    def moved(address: Any, steps: Any, stride: Any) -> Any:
        return builder.add(address, builder.mul(steps, stride))

    for block in blocks(builder, size, _VECTORS_AT_ONCE):
        with loop(builder, count, ROWS_AT_ONCE) as first:
            rows = [builder.add(first, INT64(row)) for row in range(ROWS_AT_ONCE)]
            sums = [[Sum(builder) for _ in block] for _ in rows]
            with loop(builder, depth) as term:
                parts = [at.load(moved(source, term, source_stride)) for at in block]
                for row, totals in zip(rows, sums, strict=True):
                    own = moved(weights, row, weights_stride)
                    weight = Vector.broadcast(builder, own, builder.mul(term, weight_step))
                    for part, total in zip(parts, totals, strict=True):
                        total.add_product(part, weight)
            for row, totals in zip(rows, sums, strict=True):
                for at, total in zip(block, totals, strict=True):
                    at.store(total.total(), moved(target, row, target_stride))


call_multiply = multiply.call


@kernel(**_FAST)
def embed_bags(model: WordParts, bags: BagPairs, count: int, words: int, scratch: Scratch) -> None:
    """The units and lengths of the bags of `count` examples."""
    for slot in range(words):
        word = bags.words[slot]
        ngrams = model.ngram_rows[model.ngram_starts[word] : model.ngram_starts[word + 1]]
        scratch.terms[0] = _address(model.own.values, word)
        for term in range(len(ngrams)):
            scratch.terms[term + 1] = _address(model.ngrams.values, ngrams[term])
        _sum(scratch.words[slot], scratch.terms, scratch.ones, 0, len(ngrams) + 1, scratch.sum_rows)
    for entry in range(bags.starts[2 * count]):
        scratch.addresses[entry] = _address(scratch.words, bags.slots[entry])
    for bag in range(2 * count):
        unit = scratch.units[bag]
        _sum(unit, scratch.addresses, bags.weights, bags.starts[bag], bags.starts[bag + 1], scratch.sum_rows)
        scratch.lengths[bag] = np.sqrt(_dot(unit, unit))
        scale = _inverse(scratch.lengths[bag])
        for column in range(len(unit)):
            unit[column] *= scale


@kernel(**_FAST)
def find_errors(temperature: float, bags: BagPairs, count: int, scratch: Scratch) -> tuple[int, float]:
    """Fill `errors`. Returns how many queries had any noise to tell their answer from, and their loss.

    An answer is no noise to a query if it repeats that query's answer, or if its own query repeats this one.
    """
    units, lengths, errors, identities = scratch.units, scratch.lengths, scratch.errors, bags.identities
    for answer in range(count):
        for column in range(units.shape[1]):
            scratch.answers[column, answer] = units[2 * answer + 1, column]
    target = _address(errors, 0), errors.strides[0], count
    queries = _address(units, 0), 2 * units.strides[0], FLOAT_BYTES
    answers = _address(scratch.answers, 0), scratch.answers.strides[0], units.shape[1]
    call_multiply(scratch.multiply_answers, (*target, *queries, *answers))

    examples, loss, sharpness = 0, 0.0, float32(1 / temperature)
    for query in range(count):
        row, own, odds = errors[query], errors[query, query], float32(0)
        is_usable = lengths[2 * query] > 0 and lengths[2 * query + 1] > 0
        for answer in range(count):
            is_noise = (
                is_usable
                and lengths[2 * answer + 1] > 0
                and identities[2 * answer + 1] != identities[2 * query + 1]
                and identities[2 * answer] != identities[2 * query]
            )
            row[answer] = np.exp((row[answer] - own) * sharpness) if is_noise else float32(0)
            odds += row[answer]
        chance = float32(1) / (float32(1) + odds)
        for answer in range(count):
            row[answer] *= -chance
        row[query] = odds * chance
        examples += int(odds > 0)
        loss += np.log1p(odds)
    return examples, loss


@kernel(**_FAST)
def find_gradients(count: int, scratch: Scratch) -> None:
    """Of each bag's sum, and their squares. The factor of the temperature is left to AdaGrad."""
    units, gradients, errors = scratch.units, scratch.gradients, scratch.errors
    stride, down = 2 * units.strides[0], errors.strides[0]
    for side in range(2):  # the answers take the errors transposed
        weights = _address(errors, 0), FLOAT_BYTES if side else down, down if side else FLOAT_BYTES
        target, others = (
            (_address(gradients, side), stride, count),
            (_address(units, 1 - side), stride, count),
        )
        call_multiply(scratch.multiply_units, (*target, *weights, *others))
    for bag in range(2 * count):
        unit, gradient = units[bag], gradients[bag]
        along, scale = _dot(unit, gradient), _inverse(scratch.lengths[bag])
        for column in range(len(unit)):
            gradient[column] = (gradient[column] - along * unit[column]) * scale
        scratch.squares[bag] = _dot(gradient, gradient)


@kernel(**_FAST)
def step_words(
    model: WordParts, bags: BagPairs, count: int, words: int, rate: float, scratch: Scratch
) -> None:
    starts, squares = scratch.starts, scratch.word_squares
    for slot in range(words + 2):
        starts[slot] = squares[slot] = 0
    for entry in range(bags.starts[2 * count]):
        starts[bags.slots[entry] + 2] += 1
    for slot in range(words):
        starts[slot + 2] += starts[slot + 1]
    for bag in range(2 * count):  # a counting sort of the entries, by slot
        for entry in range(bags.starts[bag], bags.starts[bag + 1]):
            slot, weight = bags.slots[entry], bags.weights[entry]
            place = starts[slot + 1]
            starts[slot + 1] += 1
            scratch.addresses[place], scratch.weights[place] = _address(scratch.gradients, bag), weight
            squares[slot] += weight * weight * scratch.squares[bag]
    for slot in range(words):
        if squares[slot] == 0:
            continue
        word = bags.words[slot]
        _sum(
            scratch.gradient,
            scratch.addresses,
            scratch.weights,
            starts[slot],
            starts[slot + 1],
            scratch.sum_rows,
        )
        _step(model.own, word, squares[slot], rate, scratch)
        for term in range(model.ngram_starts[word], model.ngram_starts[word + 1]):
            _step(model.ngrams, model.ngram_rows[term], squares[slot], rate, scratch)


@helper(**_FAST)
def _step(table: AdaptiveRows, row: int, square: Any, rate: float, scratch: Scratch) -> None:
    if len(table.frozen) and table.frozen[row]:
        return
    total = table.steps[row, ROOT] * table.steps[row, ROOT] + square
    table.steps[row, ROOT] = np.sqrt(total)
    scratch.terms[0] = _address(table.values, row)
    size = float32(rate) * table.steps[row, SCALE] / np.sqrt(total + float32(LEAST_SQUARE))
    call_add_to_rows(
        scratch.add_to_rows, (_address(scratch.terms, 0), 1, _address(scratch.gradient, 0), size)
    )
    if len(table.touched_values):
        table.touched_values[row] = 1
    if len(table.touched_steps):
        table.touched_steps[row] = 1


@helper(_nrt=False)
def _sum(
    target: np.ndarray, rows: np.ndarray, weights: np.ndarray, start: int, stop: int, routine: int
) -> None:
    """Of the rows whose addresses and weights are listed from `start` to `stop`."""
    listed = _address(rows, start), stop - start, _address(weights, start)
    call_sum_rows(routine, (_address(target, 0), *listed, float32(1)))


@helper(_nrt=False)
def _address(array: np.ndarray, row: int) -> Any:
    return np.int64(array.ctypes.data) + np.int64(row) * array.strides[0]


@helper(_nrt=False)
def _inverse(length: Any) -> Any:
    return float32(1) / length if length > 0 else float32(0)


@helper(**_FAST)
def _dot(left: np.ndarray, right: np.ndarray) -> Any:
    total = float32(0)
    for column in range(len(left)):
        total += left[column] * right[column]
    return total
