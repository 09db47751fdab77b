"""Draw what a model's layers respond to in the best and the worst image (DeepDream)."""

import argparse

from jmriqa.cli.arguments import add_model_argument, given_path
from jmriqa.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=given_path,
        metavar="PATH",
        help="a ratings table, or images and folders, which the model then ranks",
    )
    add_model_argument(parser)
    add(
        "--layers",
        default="middle,late",
        help="early, middle or late: the maps at strides 8, 16 and 32 (default: middle,late)",
    )
    add("--steps", type=int, default=20, help="of gradient ascent (default: 20)")
    add("--out", type=given_path, default="dream.png", metavar="FILE", help="(default: dream.png)")


def run(args: argparse.Namespace) -> int:
    if args.out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--out must end in .png, .pdf or .svg, not {args.out.name!r}")
    if args.out.exists():
        raise InputError(f"{args.out} exists already. Choose another --out.")
    if args.steps < 1:
        raise InputError("--steps must be at least 1")

    from jmriqa.experiments.deepdream import draw

    draw(args.paths, args.model, args.layers.replace(",", " ").split(), args.steps, args.out)
    print(args.out)
    return 0
