"""Refit a model's SVR on your own ratings, and cross-validate it."""

import argparse

from jmriqa.cli.arguments import add_model_argument, add_ratings_arguments, given_path, ratings_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=given_path, required=True, metavar="MODEL", help="the folder to save it in")
    add_ratings_arguments(parser)
    add_model_argument(parser, "the model to start from")
    add("--report", type=given_path, metavar="DIR", help="save the figures and plots here")


def run(args: argparse.Namespace) -> int:
    from jmriqa.experiments.evaluation_report import check_folder, report
    from jmriqa.experiments.own_ratings import refit
    from jmriqa.output.guard import check_output_folder
    from jmriqa.scoring.model import DEFAULT
    from jmriqa.scoring.model_files import is_model

    check_output_folder(args.out, "model", is_model, inputs=(args.model, DEFAULT))
    check_folder(args.report, args.ratings)
    model, evaluation = refit(ratings_of(args), args.model, args.skip_incomplete)
    model.save(args.out)
    report(evaluation, args.threshold, args.report)
    print(f"Saved the model, fitted on all rows. Use it with: jmriqa score PATH --model {args.out}")
    return 0
