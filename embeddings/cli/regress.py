"""embeddings regress: least squares for every small subset of a table's columns."""

import argparse
import dataclasses

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, print_json, print_table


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
    flags.add_device_argument(parser)
    add_json_argument(parser)
    flags.add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io.tables.open_table import ReadOptions
    from embeddings.scoring.dense.subsets import best_subsets
    from embeddings.scoring.devices.choosing import check_device
    from embeddings.tasks.file_fitting import read_numbers

    check_device(arguments.device)
    options, target = ReadOptions(**flags.table_settings(arguments)), arguments.target
    rows, batch = read_numbers(arguments.table, options, arguments.columns, [target], target)
    passed_on = ("max_predictors", "top", "held_out", "seed", "max_subsets", "device", "batch_size")
    settings = flags.values(arguments, *passed_on)
    ranking = best_subsets(batch.matrix, rows.numbers(batch, target), names=rows.names(), **settings)
    if arguments.json:
        print_json(dataclasses.asdict(ranking))
        return
    errors = ["held-out rmse", "training rmse"] if ranking.held_out_rows else ["rmse"]
    table = [["rank", *errors, "intercept", "predictors (coefficient)"]]
    for rank, subset in enumerate(ranking.best, 1):
        figures = [subset.rmse, subset.training_rmse][: len(errors)] + [subset.intercept]
        terms = map("{} ({:.4g})".format, subset.predictors, subset.coefficients)
        table.append([str(rank), *(f"{figure:.6g}" for figure in figures), ", ".join(terms)])
    print_table(table)
