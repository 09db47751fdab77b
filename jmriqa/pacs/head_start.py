"""The network reads a series' first images while the rest arrive, and remembers them."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path

from jmriqa.cohort.scorer import Local
from jmriqa.io import Source
from jmriqa.io.files import Entry
from jmriqa.io.limits import MAX_SCORED_SLICES
from jmriqa.pacs.spool import Spool

_AT_ONCE = 8
"""Files. A series that is due waits for so many to pass the network."""


def read_ahead(spool: Spool, engine: Local) -> None:
    """Never returns. It only saves time, so a fault is left for the series' own turn to report."""
    while True:
        files = [spool.slices.get()]
        files += [spool.slices.get() for _ in range(min(spool.slices.qsize(), _AT_ONCE - 1))]
        for folder, own in groupby(files, lambda file: file.parent):
            with suppress(Exception):
                if spool.is_pending(folder.name) and not _is_sampled(folder):
                    engine.read_ahead(Source.of("dicom", [Entry(str(file)) for file in own]))


def _is_sampled(folder: Path) -> bool:
    """Most of a long run never reaches the network."""
    return sum(1 for _ in folder.iterdir()) > MAX_SCORED_SLICES
