"""The network reads a series' first images while the rest arrive, and remembers them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jmriqa.cohort.scorer import Local
from jmriqa.io import Source
from jmriqa.io.files import Entry
from jmriqa.io.limits import MAX_SCORED_SLICES
from jmriqa.pacs.spool import Spool

_AT_ONCE = 8
"""Files. Fewer would pass in small batches, whose readings are of no use to a whole series."""
_LANES = 2
"""One decodes while the other's slices are in the network."""


def read_ahead(spool: Spool, engine: Local) -> None:
    """Never returns. It only saves time, so a fault is left for the series' own turn to report."""

    def read(folder: Path, files: list[Entry]) -> None:
        if spool.is_pending(folder.name) and not _is_sampled(folder):
            engine.read_ahead(Source.of("dicom", files))

    lanes, waiting = ThreadPoolExecutor(_LANES), dict[Path, list[Entry]]()
    while True:
        file = spool.slices.get()
        if (folder := file.parent) not in waiting:
            waiting = {one: own for one, own in waiting.items() if spool.is_pending(one.name)}
        waiting.setdefault(folder, []).append(Entry(str(file)))
        if len(waiting[folder]) == _AT_ONCE:
            lanes.submit(read, folder, waiting.pop(folder))


def _is_sampled(folder: Path) -> bool:
    """Most of a long run never reaches the network."""
    return sum(1 for _ in folder.iterdir()) > MAX_SCORED_SLICES
