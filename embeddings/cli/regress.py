"""embeddings regress: least squares for every small subset of a table's columns."""

import argparse
import dataclasses

from embeddings.cli.device_option import add_device_argument
from embeddings.cli.output import add_json_argument, print_json, print_table
from embeddings.cli.table_options import add_table_arguments
from embeddings.errors import SettingError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="CSV, TSV, JSON Lines, Parquet or .npy; - is standard input")
    add("--target", metavar="COL", required=True, help="the column to explain")
    add("--max-predictors", type=int, metavar="K", required=True, help="the most columns in a subset")
    add("--columns", metavar="COL", nargs="+", help="the candidates (default: all other numeric columns)")
    add("--top", type=int, metavar="N", default=10, help="how many subsets to keep (10)")
    add("--held-out", type=float, metavar="SHARE", help="rank on this share of the rows, and fit on the rest")
    add("--seed", type=int, default=1, help="chooses the held-out rows")
    add("--max-subsets", type=int, metavar="N", default=10**9, help="refuse a larger search (1000000000)")
    add("--batch-size", type=int, metavar="N", help="the most subsets on the device at once")
    add_device_argument(parser)
    add_json_argument(parser)
    add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.cli.rows import number_rows
    from embeddings.scoring.devices import check_device
    from embeddings.scoring.subsets import best_subsets

    check_device(arguments.device)
    with number_rows(arguments.table, arguments, arguments.columns, [arguments.target]) as rows:
        if rows.table.find(arguments.target) in rows.sources:
            raise SettingError(f"{arguments.target!r} cannot be both the target and one of --columns.")
        batch = rows.whole()
    passed_on = ("max_predictors", "top", "held_out", "seed", "max_subsets", "device", "batch_size")
    ranking = best_subsets(
        batch.matrix,
        rows.numbers(batch, arguments.target),
        names=rows.reader.names(rows.sources),
        **{name: getattr(arguments, name) for name in passed_on},
    )
    if arguments.json:
        print_json(dataclasses.asdict(ranking))
        return
    errors = ["held-out rmse", "training rmse"] if ranking.held_out_rows else ["rmse"]
    table = [["rank", *errors, "intercept", "predictors (coefficient)"]]
    for rank, subset in enumerate(ranking.best, 1):
        figures = [subset.rmse, subset.training_rmse][: len(errors)] + [subset.intercept]
        terms = (
            f"{name} ({value:.4g})"
            for name, value in zip(subset.predictors, subset.coefficients, strict=True)
        )
        table.append([str(rank), *(f"{figure:.6g}" for figure in figures), ", ".join(terms)])
    print_table(table)
