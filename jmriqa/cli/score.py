"""Score every MR series in files and folders, from 1 (worst) to 5."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from jmriqa.cli import arguments
from jmriqa.cli.arguments import finite_number, given_path
from jmriqa.cli.process import end_now
from jmriqa.errors import InputError

if TYPE_CHECKING:
    from jmriqa.cohort.scorer import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit codes: 0 finished, 1 a series failed --fail-on-review or --fail-below, 2 bad usage "
        "or path, 3 nothing could be scored, or such a gate could not check every series."
    )
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=given_path,
        metavar="PATH",
        help="an image, a folder or a zip archive",
    )
    add(
        "--out",
        type=given_path,
        metavar="DIR",
        help="write the tables and report.html here, and resume an earlier run",
    )
    arguments.add_format_argument(parser)
    add("--drop-missing", action="store_true", help="drop the rows of series that are not found")
    add("--fail-on-review", action="store_true", help="exit with 1 if a series needs review")
    add(
        "--fail-below",
        type=finite_number,
        metavar="X",
        help="exit with 1 if a series scores below X",
    )
    add("--scheduler", metavar="ADDRESS", help="spread the series over this Dask cluster")
    add("--bids-out", type=given_path, metavar="DIR", help="also write a BIDS derivative here")
    add("--watch", action="store_true", help="keep running, and score scans as they are added")
    arguments.add_scoring_arguments(parser)


def run(args: argparse.Namespace) -> int:
    for path in args.paths:
        if not path.exists():
            raise InputError(f"no such file or folder: {path}")
        # Also among other paths: it may be a share that is not mounted.
        if not args.watch and path.is_dir() and not any(path.iterdir()):
            raise InputError(f"found no images in {path}: the folder is empty")
    if args.scheduler == "":
        raise InputError("--scheduler needs an address, such as tcp://head-node:8786")

    options = arguments.options_of(args, args.paths)
    options = replace(options, drop_missing=args.drop_missing, bids_out=args.bids_out)
    if args.bids_out:
        from jmriqa.cohort import derivative

        derivative.check(args.bids_out)
        if args.out and args.out.resolve().is_relative_to(args.bids_out.resolve()):
            raise InputError("--out must not lie in --bids-out: give each a folder of its own")
    if args.watch:
        _watch(args, options)

    from jmriqa.cli.terminal import conclude, print_rows
    from jmriqa.cohort.folder import REPORT
    from jmriqa.cohort.run import scored
    from jmriqa.output.progress import note

    with scored(options, args.out, args.scheduler) as overview:
        print_rows(overview, args.format, cut=args.out is not None)
        code = conclude(overview.rows(), args.fail_below, args.fail_on_review)
    if args.out:
        note(f"Report: {args.out / REPORT}")
    return code


def _watch(args: argparse.Namespace, options: "Options") -> NoReturn:
    if not args.out:
        raise InputError("--watch needs --out, to keep its results in")
    if args.scheduler or args.fail_on_review or args.fail_below is not None:
        raise InputError("--watch never finishes, and so takes no gate and no --scheduler")

    from jmriqa.cli.terminal import row_printer
    from jmriqa.cohort.service import serving
    from jmriqa.cohort.watch import Watch

    with serving(options, args.out) as service:
        Watch(service, args.settle, row_printer(args.format, options.metrics)).run()
    end_now()
