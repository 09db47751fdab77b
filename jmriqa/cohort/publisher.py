"""Rewriting a service's tables and report behind it, in a process that gives way to scoring."""

import os
import threading
import time
from contextlib import closing
from pathlib import Path

from jmriqa.cohort import derivative, folder
from jmriqa.cohort.isolation import CallFailed, Child
from jmriqa.cohort.overview import Overview
from jmriqa.cohort.scorer import Options
from jmriqa.cohort.store import Store
from jmriqa.errors import InputError
from jmriqa.io.files import explain
from jmriqa.output.progress import log

_REST = 3
"""A rewrite takes longer with every series, so the pause after it is this many times as long."""
_RETRY = 30.0


class Publisher:
    def __init__(self, out: Path, options: Options) -> None:
        self._arguments = out, options
        self._child = Child()
        self._stale, self._finishing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def refresh(self) -> None:
        self._stale.set()

    def finish(self) -> None:
        """Wait until the files show all that is stored."""
        self._finishing.set()
        self._stale.set()
        self._thread.join()

    def close(self) -> None:
        self._child.close()

    def _follow(self) -> None:
        last = False
        while not last and self._stale.wait():
            self._stale.clear()
            last = self._finishing.is_set()
            try:
                pause = _REST * self._child.call(_write, *self._arguments)
            except (CallFailed, InputError) as error:
                log(f"The tables and the report could not be written: {error}")
                self._stale.set()
                pause = _RETRY
            self._finishing.wait(pause)


def _write(out: Path, options: Options) -> float:
    """Returns its seconds of CPU time. Those in which it gave way must not lengthen the pause."""
    if hasattr(os, "nice"):
        os.nice(max(0, 5 - os.nice(0)))
    started = time.process_time()
    try:
        with closing(Store(out / folder.STORE, "snapshot")) as store:
            folder.write(out, overview := Overview(store, options.selection))
            if options.bids_out:
                derivative.write(options.bids_out, overview)
    except OSError as error:
        raise InputError(error.strerror or explain(error)) from None
    return time.process_time() - started
