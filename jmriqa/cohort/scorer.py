"""From a series' pixels to its row, its slices' scores and its pictures."""

import hashlib
import math
import platform
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import jmriqa
from jmriqa.checks import Settings, Timecourse
from jmriqa.cohort.readers import Readers
from jmriqa.cohort.rows import Result, SeriesRow, SliceScores, flagged_slices
from jmriqa.cohort.selection import Selection
from jmriqa.errors import InputError
from jmriqa.io import Series, Source, privacy
from jmriqa.io.limits import MAX_SCORED_SLICES
from jmriqa.io.walk import state_of
from jmriqa.storage import BUILT_IN_MODEL

_HASHED_ROWS = 8
"""Every so many rows tell one scan from another, at that much less of the cost."""


@dataclass(frozen=True, kw_only=True)
class Options:
    selection: Selection = Selection()
    model: Path | None = None
    precision: str = "auto"
    metrics: tuple[str, ...] = ()
    thresholds: Settings = field(default_factory=Settings)
    all_kinds: bool = False
    pictures: bool = False
    drop_missing: bool = False
    bids_out: Path | None = None


def set_up(options: Options) -> str:
    """Changes whenever `Scorer.settings` might, and is known without loading the model."""
    library = find_spec("jax")
    assert library and library.origin
    files = [Path(library.origin), *sorted((options.model or BUILT_IN_MODEL).glob("*"))]
    return privacy.neutral(
        ascii((jmriqa.__version__, options.model, options.precision, options.metrics)),
        ascii((options.thresholds.series_key, options.all_kinds)),
        *(state_of(file.stat()).hex() for file in files if file.is_file()),
        platform.node(),  # The machine and its JAX decide what the precision `auto` is.
    )


class Outcome(NamedTuple):
    """What became of one source."""

    results: list[Result]
    excluded: list[SeriesRow]


class Scorer:
    """Holds the model. Making one imports JAX."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._model = jmriqa.load_model(options.model, precision=options.precision)
        self.settings = {
            "version": jmriqa.__version__,
            "model": self._model.fingerprint,
            "metrics": list(options.metrics),
            "thresholds": options.thresholds.series_key,
            "all_kinds": options.all_kinds,
        }
        """Results can be reused only where all of this is the same."""

    def ready_for_service(self) -> None:
        """A service has no time to compile, and meets a slice again as more of its series comes."""
        self._model.engine.warm_up()
        self._model.engine.memory = 2 * MAX_SCORED_SLICES
        for name in ("scipy.fft", "scipy.ndimage"):  # The checks would import them on first use.
            import_module(name)

    def read_ahead(self, series: Series) -> None:
        self._model.engine(list(series.pixels), [series.spacing] * len(series.pixels))

    def __call__(self, series: Series, timecourse: Timecourse | None = None) -> Result:
        result = Result(describe(series))
        try:
            if series.status == "ok":
                result = self._score(series, timecourse, result.row)
        except Exception as error:  # one odd series must not end a run of thousands
            # A library's own message is left out, since it may quote a path.
            cause = error if isinstance(error, InputError) else type(error).__name__
            result = Result(
                replace(result.row, status="error", reason=f"could not be scored: {cause}")
            )
        return replace(result, patient=series.patient)

    def _score(self, series: Series, timecourse: Timecourse | None, row: SeriesRow) -> Result:
        thresholds = self._options.thresholds
        found = jmriqa.assess(series, self._model, settings=thresholds, timecourse=timecourse)
        pixels = hashlib.sha256(series.pixels[:, ::_HASHED_ROWS].tobytes()).hexdigest()
        slices = SliceScores(
            numbers=[int(n) for n in series.slice_numbers or range(len(series.pixels))],
            scores=[_rounded(score) for score in found.slice_scores],
            counted=found.counted.tolist(),
        )
        row = replace(
            row,
            score=_rounded(found.score),
            flags=list(found.flags),
            artifacts={kind: round(float(level), 2) for kind, level in found.artifacts.items()},
            worst_score=slices.scores[found.worst_slice],
            worst_slice=slices.numbers[found.worst_slice],
            verdict=found.verdict,
            findings=list(found.findings),
            model=self._model.fingerprint,
            measures=found.measures,
            key=privacy.neutral(row.path, row.series, pixels),
        )
        if self._options.metrics:
            from jmriqa.baselines import measure

            measured = measure(self._options.metrics, series.pixels, found.counted)
            row = replace(row, metrics={name: _finite(value) for name, value in measured.items()})
        pictures = None
        if self._options.pictures:
            from jmriqa.cohort.thumbnails import draw  # Pillow is slow to import

            pictures = draw(series, found, _secrets(series))
        shown = [slices.numbers[found.worst_slice], *chain(*map(flagged_slices, row.findings))]
        files, frames = series.slice_files, series.slice_frames
        images = {n: (files[n], frames[n]) for n in shown if frames and files[n]}
        return Result(row, slices, found.volume_table, pictures, images=images)


def _secrets(series: Series) -> set[str]:
    """What to mask in the names of a series' files."""
    patient = series.patient or privacy.Patient()
    return {*patient.words, *patient.dates_in("\0".join(set(series.slice_files)))}


def describe(series: Series) -> SeriesRow:
    count = len(series.pixels)
    rows, cols = series.matrix or series.pixels.shape[1:3]
    return SeriesRow(
        path=series.path,
        series=series.id,
        status=series.status,
        reason=series.reason,
        slices=count,
        total_slices=max(series.total_slices, count),
        sampled=series.total_slices > count > 0,
        volumes=series.volumes if count else None,
        number=series.number,
        description=series.description,
        scanner=series.scanner,
        field_strength=_rounded(series.field_strength),
        matrix=f"{rows}x{cols}" if rows else "",
        subject=series.subject,
        session=series.session,
        date=series.date,
        study=series.study,
        kind=series.kind,
        repetition_time=_rounded(series.repetition_time),
        echo_time=_rounded(series.echo_time),
        flip_angle=_rounded(series.flip_angle),
        voxel_size=[round(float(side), 4) for side in series.voxel_size or series.spacing or ()],
        coil=series.coil,
        slices_per_volume=series.slice_count,
        key=privacy.neutral(series.path, series.id),
    )


def _finite(value: float | None) -> float | None:
    """A plain number, or None for those that JSON has no way to write."""
    return float(value) if value is not None and math.isfinite(value) else None


def _rounded(value: float | None) -> float | None:
    value = _finite(value)
    return None if value is None else round(value, 4)


# One series can use every core, but a second fills the gaps: its last batch, or a single slice.
SCORED_AT_ONCE = 2


class Local:
    """Scores sources on this machine, decoding some while the network works on others."""

    def __init__(self, options: Options, readers: Readers) -> None:
        self._options, self._readers = options, readers
        self._scorer = Scorer(options)
        self._turn = threading.Semaphore(SCORED_AT_ONCE)
        self._scoring, self._ahead, self._changed = 0, 0, threading.Condition()
        self.settings = self._scorer.settings

    def warm_up(self) -> None:
        """Start and compile now what the first series would wait for."""
        with ThreadPoolExecutor(1) as pool:
            readers = pool.submit(self._readers.warm_up)
            self._scorer.ready_for_service()
            readers.result()

    def score(self, source: Source) -> Outcome:
        selection, all_kinds = self._options.selection, self._options.all_kinds
        with (
            self._readers.loaded(source, selection, all_kinds) as found,
            self._turn,
            self._network(),
        ):
            return Outcome(
                [self._scorer(one.series, one.timecourse) for one in found if one.selected],
                [describe(one.series) for one in found if not one.selected],
            )

    @contextmanager
    def _network(self, ahead: bool = False) -> Iterator[None]:
        """Scoring and reading ahead take turns, so that no slice passes twice. Scoring is first."""
        with self._changed:
            self._scoring += not ahead
            self._changed.wait_for(lambda: not (self._scoring if ahead else self._ahead))
            self._ahead += ahead
        try:
            yield
        finally:
            with self._changed:
                self._scoring -= not ahead
                self._ahead -= ahead
                self._changed.notify_all()

    def read_ahead(self, source: Source) -> None:
        """Pass a part of a series through the network, for `score` to find its readings."""
        selection, all_kinds = self._options.selection, self._options.all_kinds
        with self._readers.loaded(source, selection, all_kinds) as found, self._network(ahead=True):
            for one in found:
                if one.selected and one.series.status == "ok":
                    self._scorer.read_ahead(one.series)

    def score_all(self, sources: Iterable[Source]) -> Iterator[tuple[Source, Outcome]]:
        """Each source with its results, in the order in which they finish."""
        lanes = SCORED_AT_ONCE + self._readers.count
        waiting = iter(sources)
        pool = ThreadPoolExecutor(lanes)
        try:
            running = {pool.submit(self.score, source): source for source in islice(waiting, lanes)}
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    for source in islice(waiting, 1):
                        running[pool.submit(self.score, source)] = source
                    yield running.pop(future), future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
