"""embeddings regress: least squares for every small subset of a table's columns."""

import argparse
import dataclasses

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "table",
        metavar="TABLE",
        help="a CSV, TSV, JSON Lines, Parquet or .npy file; '-' reads standard input",
    )
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--max-predictors", type=int, metavar="K", required=True, help="the most columns in a subset")
    add(
        "--columns",
        metavar="COL",
        nargs="+",
        help="the columns to choose predictors from (default: all other numeric columns)",
    )
    add("--top", type=int, metavar="N", default=10, help="the number of subsets to list (default: 10)")
    add(
        "--held-out",
        type=float,
        metavar="SHARE",
        help="rank the subsets on this share of the rows, and fit them on the rest",
    )
    add("--seed", type=int, default=1, help="the random seed that chooses the held-out rows (default: 1)")
    add(
        "--max-subsets",
        type=int,
        metavar="N",
        default=10**9,
        help="refuse to search more than N subsets (default: 1000000000)",
    )
    add("--batch-size", type=int, metavar="N", help="the most subsets to fit on the device at once")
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
