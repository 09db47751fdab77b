"""The service beside a scanner: from the spool to the store, the log and the outbox."""

import math
import threading
import time
from pathlib import Path

from jmriqa.cohort.rows import Result
from jmriqa.cohort.secrets import Secrets
from jmriqa.cohort.service import Service
from jmriqa.io import Source
from jmriqa.io.walk import walk
from jmriqa.output.progress import log
from jmriqa.pacs.head_start import read_ahead
from jmriqa.pacs.outbox import Outbox
from jmriqa.pacs.spool import Spool

RECEIVED, OUTBOX = "received", "outbox"
_SWEEP_EVERY = 3600.0


class Station:
    def __init__(
        self, service: Service, spool: Spool, outbox: Outbox | None, keep_days: float | None
    ) -> None:
        self._service, self._spool, self._outbox = service, spool, outbox
        self._keep = keep_days and keep_days * 86400
        self._swept = -math.inf

    def run(self) -> None:
        self._service.plan([], (), Secrets())  # so that the store knows what it is scored with
        self._service.refresh()
        ahead = self._spool, self._service.engine
        threading.Thread(target=read_ahead, args=ahead, daemon=True).start()
        self._service.run(self._spool.backlog, self._score, self._sweep)

    def _score(self, series: str) -> None:
        service, folder = self._service, Path(self._spool.root, series)

        def accept(source: Source, results: list[Result]) -> bool:
            if series in self._spool.backlog:  # more of it has come
                return False
            # Reports go before rows. After a kill in between, the same ones are made again.
            if self._outbox:
                for result in _reported(results):
                    self._outbox.add(source, result)
            return True

        sources = service.readers.index().update(walk([folder])).added if folder.is_dir() else []
        with service.lock:
            plan = service.plan(sources, service.store.keys_in(folder), Secrets())
        service.score(plan, accept)
        self._spool.finish(series)

    def _sweep(self) -> None:
        if self._keep and time.monotonic() - self._swept > min(self._keep, _SWEEP_EVERY):
            self._swept = time.monotonic()
            if count := self._spool.expire(self._keep):
                log(f"Deleted the files of {count} old series. Their rows are kept.")


def _reported(results: list[Result]) -> list[Result]:
    """A damaged file has a row of its own, but the rest of its series already tells of it."""
    if any("incomplete" in one.row.flags for one in results):
        results = [one for one in results if not one.row.series.endswith("-damaged")]
    return [one for one in results if one.row.status != "skipped"]
