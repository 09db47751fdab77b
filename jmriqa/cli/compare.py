"""Compare two versions of the same images, such as two reconstructions."""

import argparse
import sys

from jmriqa.cli.arguments import add_format_argument, add_model_argument, given_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", type=given_path, metavar="A", help="an image, a folder or a zip archive")
    add("b", type=given_path, metavar="B", help="the other version, with the same names inside")
    add_model_argument(parser)
    add("--by-order", action="store_true", help="pair the series by order, and not by name")
    add("--no-check", action="store_true", help="accept pairs that are not aligned")
    add_format_argument(parser)


def run(args: argparse.Namespace) -> int:
    from jmriqa.output.progress import note
    from jmriqa.output.tables import aligned, as_json, print_csv
    from jmriqa.scoring.difference import Pair, compare

    found = compare(args.a, args.b, args.model, by_order=args.by_order, check=not args.no_check)
    for reason in found.skipped:
        note(f"Skipped {reason}")
    if args.format == "json":
        print(as_json(vars(found) | {"pairs": [pair._asdict() for pair in found.pairs]}, indent=1))
    elif args.format == "csv":
        print_csv(sys.stdout, [Pair._fields, *found.pairs])
    else:
        rows = [
            (name, str(slices), f"{a:.2f}", f"{b:.2f}", f"{difference:+.2f}")
            for name, slices, a, b, difference in found.pairs
        ]
        print(aligned([("series", "slices", "a", "b", "b - a"), *rows]), found, sep="\n\n")
    return 0
