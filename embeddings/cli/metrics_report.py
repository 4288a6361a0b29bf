"""A dense model's metrics, for people."""

import math
from typing import Any

from embeddings.cli.output import print_table

_MOST_CLASSES_SHOWN = 10


def print_metrics(metrics: dict[str, Any], rows_name: str) -> None:
    figures = [(name, metrics.get(name, math.nan)) for name in ("accuracy", "log_loss", "auc", "rmse")]
    shown = [(name, f"{value:.4g}") for name, value in figures if not math.isnan(value)]
    print_table([(rows_name, f"{metrics['rows']:,}"), *shown])
    if 0 < len(classes := metrics.get("classes", ())) <= _MOST_CLASSES_SHOWN:
        counts = zip(classes, metrics["confusion_matrix"], strict=True)
        print()
        print_table(
            [["true \\ predicted", *classes], *([name, *(f"{n:.10g}" for n in row)] for name, row in counts)]
        )
