"""Runs an experiment: python main.py --config=configs/quick.py [--workdir=DIR]"""

import sys
from pathlib import Path

from absl import app, flags, logging
from ml_collections import config_flags

from jmriqa.cli import BAD_INPUT
from jmriqa.cli.process import as_program, restart_with_huge_pages
from jmriqa.errors import InputError

CONFIG = config_flags.DEFINE_config_file("config", None, "One of the files in configs/.")
WORKDIR = flags.DEFINE_string("workdir", None, "For checkpoints and results. Default: runs/CONFIG.")


def main(arguments: list[str]) -> int:
    if arguments[1:]:
        raise app.UsageError(f"unexpected argument {arguments[1]!r}")
    from jmriqa.experiments.recipes import RECIPES  # Slow, and Ctrl-C must work meanwhile.

    logging.set_verbosity(logging.WARNING)
    config = CONFIG.value
    name = Path(config_flags.get_config_filename(flags.FLAGS["config"])).stem
    workdir = Path(WORKDIR.value or Path("runs", name)).expanduser()
    try:
        RECIPES[config.experiment](config, workdir)
    except (InputError, OSError) as error:
        print(f"jmriqa: {error}", file=sys.stderr)
        return BAD_INPUT
    return 0


if __name__ == "__main__":
    restart_with_huge_pages()
    flags.mark_flag_as_required("config")
    with as_program():
        app.run(main)
