"""From inner products to the probabilities of a softmax over a whole table."""

import numpy as np

from embeddings.scoring.devices.backends import Device
from embeddings.scoring.devices.batches import (
    QUERIES_PER_PRODUCT,
    batch_rows,
    holding,
    in_batches,
    memory_budget,
)


def as_probabilities(
    table: np.ndarray, queries: np.ndarray, products: np.ndarray, device: Device
) -> np.ndarray:
    """`products` has a row for each query, of its products with some of the table's rows."""
    budget, width = memory_budget(device) // 2, table.shape[1]

    def log_sums(rows: slice) -> np.ndarray:
        block, sums = device.upload(table[rows]), np.empty(len(queries))

        def of_batch(span: slice) -> np.ndarray:
            scores = device.multiply(device.upload(queries[span]), block.T)
            peaks = device.xp.amax(scores, 1)
            scores -= peaks[:, None]
            device.xp.exp(scores, out=scores)
            return np.log(device.download(scores.sum(1)), dtype=np.float64) + device.download(peaks)

        size = batch_rows(device, budget, 4 * (len(block) + width))
        for span, part in in_batches(device, len(queries), size, of_batch):
            sums[span] = part
        return sums

    totals = np.full(len(queries), -np.inf)
    size = batch_rows(device, budget, 4 * max(width, min(len(queries), QUERIES_PER_PRODUCT)))
    with holding(device, "the probabilities"):
        for _, sums in in_batches(device, len(table) if products.size else 0, size, log_sums):
            totals = np.logaddexp(totals, sums)
    return np.exp(np.minimum(products - totals[:, None], 0)).astype(np.float32)
