"""Argument types and options that commands share."""

import argparse
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jmriqa.errors import InputError

if TYPE_CHECKING:
    from jmriqa.cohort.scorer import Options
    from jmriqa.ratings.rating_table import Ratings


def given_path(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def finite_number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a score such as 2.5, not {text!r}")


def positive_number(text: str) -> float:
    with suppress(ValueError):
        if 0 < (value := float(text)) < math.inf:
            return value
    raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")


def add_model_argument(parser: argparse.ArgumentParser, what: str = "a model folder") -> None:
    words = f"{what} (default: the built-in model)"
    parser.add_argument("--model", type=given_path, metavar="DIR", help=words)


def add_format_argument(parser: argparse.ArgumentParser) -> None:
    words = "what to print (default: table)"
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table", help=words)


def add_scoring_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_argument(parser)
    add(
        "--include",
        action="append",
        default=[],
        metavar="GLOB",
        help="only series whose description or path matches, such as '*t1*' (may be repeated)",
    )
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave such series out")
    add("--all-kinds", action="store_true", help="also score maps, phase images and localizers")
    add("--settings", type=given_path, metavar="FILE", help="the checks' thresholds, in TOML")
    add(
        "--precision",
        choices=["auto", "float32", "int8", "bfloat16"],
        default="auto",
        help="the network's arithmetic (default: auto, the faster one here)",
    )
    add("--metrics", default="", metavar="A,B", help="add classical measures, such as efc,fber")
    add(
        "--settle",
        type=positive_number,
        default=5,
        metavar="SECONDS",
        help="how long a series that is arriving must be quiet (default: %(default)s)",
    )


def options_of(args: argparse.Namespace, paths: Sequence[Path]) -> "Options":
    if "" in args.include + args.exclude:
        raise InputError("--include and --exclude need a pattern, such as '*t1*'")
    metrics = tuple(dict.fromkeys(args.metrics.replace(",", " ").split()))
    if metrics:
        from jmriqa.baselines import check_names

        check_names(metrics)

    from jmriqa.checks import load_settings
    from jmriqa.cohort.scorer import Options
    from jmriqa.cohort.selection import Selection

    roots = tuple(Path(os.path.abspath(path)) for path in paths)  # noqa: PTH100 (keeps links)
    return Options(
        selection=Selection(roots, tuple(args.include), tuple(args.exclude)),
        model=args.model and args.model.absolute(),
        precision=args.precision,
        metrics=metrics,
        thresholds=load_settings(args.settings),
        all_kinds=args.all_kinds,
        pictures=args.out is not None,
    )


def add_ratings_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "ratings",
        type=given_path,
        metavar="RATINGS",
        help="a CSV, TSV or xlsx table with the columns image (or path and series), rating and, "
        "optionally, group; or a folder that holds one",
    )
    add(
        "--scale",
        nargs=2,
        metavar=("WORST", "BEST"),
        help="your worst and best rating, as in 0 100 or 4 1, or your words for a fail and a pass",
    )
    add("--rating-column", metavar="NAME", help="the column of ratings or pass/fail labels")
    add("--group-column", metavar="NAME", help="the column that says which rows are one subject")
    add(
        "--images",
        type=given_path,
        metavar="DIR",
        help="where the table's relative paths start (default: the table's folder)",
    )
    add(
        "--threshold",
        type=finite_number,
        metavar="X",
        help="the score that parts fails from passes (default: chosen on the other groups)",
    )
    add(
        "--skip-incomplete",
        action="store_true",
        help="name and leave out the rows that have no rating, no score or no usable image",
    )


def ratings_of(args: argparse.Namespace, besides: Sequence[str] = ()) -> "Ratings":
    from jmriqa.experiments.evaluation_report import check_ratings
    from jmriqa.ratings.rating_table import read_ratings

    ratings = read_ratings(
        args.ratings,
        column=args.rating_column,
        besides=besides,
        group_column=args.group_column,
        scale=args.scale,
        skip_incomplete=args.skip_incomplete,
        folder=args.images,
    )
    check_ratings(ratings, args.threshold)
    return ratings
