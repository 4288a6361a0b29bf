"""All passes over a short document in one call, since calling a kernel costs more than such a pass."""

import numpy as np

from embeddings.kernels.compiler import kernel
from embeddings.kernels.learn.architectures import Singles, all_predict
from embeddings.kernels.learn.inputs import Hidden, Inputs
from embeddings.kernels.learn.predict import Objective
from embeddings.kernels.learn.sampling import Batch, Sampler, Text, sample_batch


@kernel(_nrt=False)
def run_passes(
    text: Text,
    sampler: Sampler,
    batch: Batch,
    inputs: Inputs,
    objective: Objective,
    hidden: Hidden,
    singles: Singles,
    pieces: np.ndarray,
    rates: np.ndarray,
    seeds: np.ndarray,
) -> int:
    """A job of the same pieces for each rate and seed. Returns the number of examples."""
    examples = 0
    for number in range(len(rates)):
        spans = sample_batch(text, sampler, pieces, seeds[number], batch)[0]
        examples += all_predict(batch, spans, inputs, None, objective, rates[number], hidden, singles)
    return examples
