"""A run that never ends: the model stays warm, and sources are scored as they become due."""

import gc
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from jmriqa.cohort import folder
from jmriqa.cohort.backlog import Backlog, K
from jmriqa.cohort.overview import among_peers
from jmriqa.cohort.publisher import Publisher
from jmriqa.cohort.readers import Readers
from jmriqa.cohort.resume import Plan
from jmriqa.cohort.rows import Result, SeriesRow, label
from jmriqa.cohort.scorer import Local, Options
from jmriqa.cohort.secrets import Secrets
from jmriqa.io import Source
from jmriqa.output.progress import log

_RETRY = 60.0
_TICK = 0.5


class Service:
    """Its work for one source does not depend on how many are stored."""

    def __init__(self, options: Options, out: Path, resources: ExitStack) -> None:
        self.options, self.out = options, out
        self.store = resources.enter_context(folder.claim(out, "service"))
        self.lock = threading.RLock()
        """Guards the store."""
        self.readers = resources.enter_context(closing(Readers()))
        self.engine = Local(options, self.readers)
        self.engine.warm_up()
        # pynetdicom collects garbage every few associations, which would walk all of JAX.
        gc.freeze()
        self._publisher = resources.enter_context(closing(Publisher(out, options)))
        self.refresh = self._publisher.refresh
        self._stopping = False

    def plan(
        self, sources: Sequence[Source], scope: Collection[bytes] | None, secrets: Secrets
    ) -> Plan:
        with self.lock:
            return Plan(
                self.store, sources, self.options, self.engine.settings, secrets, scope=scope
            )

    def score(self, plan: Plan, accept: Callable[[Source, list[Result]], bool]) -> None:
        """Score what is pending, and store and log each source's results if `accept` agrees."""
        for source in plan.pending:
            results, excluded = self.engine.score(source)
            with self.lock:
                judged = [
                    replace(one, row=among_peers(self.store, one.row, plan.earlier(source)))
                    for one in results
                ]
            # A signal to the whole process group ends the readers, which is no fault of the files.
            if self._stopping:
                raise InterruptedError
            if not accept(source, judged):
                continue
            with self.lock:
                plan.record(source, results, excluded)
            for result in judged:
                log(_line(result.row))
        self.refresh()

    def run(self, backlog: Backlog[K], work: Callable[[K], None], tick: Callable[[], None]) -> None:
        """Until SIGTERM, have a few threads `work` off the backlog, and `tick` meanwhile."""

        def worker() -> None:
            while True:
                with backlog.take() as key:
                    if self._stopping:
                        return
                    if not self._attempt(lambda: work(key)):  # noqa: B023
                        backlog.put(key, _RETRY)

        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_stopping", True))
        for _ in range(self.readers.count + 1):
            threading.Thread(target=worker, daemon=True).start()
        resume = 0.0
        while not self._stopping:
            if time.monotonic() >= resume and not self._attempt(tick):
                resume = time.monotonic() + _RETRY
            time.sleep(_TICK)
        log("Stopping.")
        self.lock.acquire()  # for good: what is being scored now is scored at the next start
        self._publisher.finish()

    def _attempt(self, task: Callable[[], None]) -> bool:
        try:
            task()
        except Exception as error:  # Such as a full disk. A message may quote a path or a header.
            cause = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
            if not self._stopping:
                log(f"A step failed, and will be tried again: {cause or type(error).__name__}")
            return False
        return True


@contextmanager
def serving(options: Options, out: Path) -> Iterator[Service]:
    with ExitStack() as resources:
        yield Service(options, out, resources)


def _line(row: SeriesRow) -> str:
    """It has no path, since that may hold a patient's name or number."""
    about = [
        row.description,
        row.series and f"series {row.series}",
        row.study and f"study {row.study}",
        row.scanner,
        f"{row.total_slices} slices" if row.total_slices > 1 else "",
        "" if row.score is None else f"score {row.score:.2f}",
    ]
    why = "; ".join(map(str, row.findings)) or row.reason or "; ".join(map(label, row.flags))
    return ": ".join(filter(None, [row.verdict.upper(), ", ".join(filter(None, about)), why]))
