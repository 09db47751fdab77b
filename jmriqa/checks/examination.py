"""All the checks of one series, brought together into its findings and its verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from jmriqa.checks import between_slices
from jmriqa.checks.between_volumes import Run
from jmriqa.checks.findings import KINDS, MEASURES, Finding, Verdict, file_findings, verdict
from jmriqa.checks.from_model import ModelEvidence, below_neighbours, model_findings
from jmriqa.checks.ghosts import ghost_band
from jmriqa.checks.robust import normalised
from jmriqa.checks.thresholds import Limits, Settings
from jmriqa.checks.timecourse import Timecourse, follow, is_head
from jmriqa.checks.within_volumes import Survey, slice_findings, survey
from jmriqa.io import Series

_BAND_SHARE = 0.8
"""Of `max_gsr`: the band in line with the head is not all ghost."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Examination:
    verdict: Verdict
    findings: tuple[Finding, ...]
    """Why the verdict is `review`. A series alone has no peers, so none are about those."""
    measures: dict[str, float] = field(repr=False)
    """Those of `MEASURES` that apply to the series."""
    worst_slice: int = field(repr=False)
    """The index of the counted slice whose score is most below its neighbours'."""
    limits: Limits = field(repr=False)
    timecourse: Timecourse | None = field(repr=False)
    outlier_slices: np.ndarray | None = field(repr=False)
    """(volumes, slices) of booleans, for a 4D series."""
    volume_table: dict[str, list] | None = field(repr=False)
    """`VOLUME_COLUMNS` for each volume on disk, for a 4D series."""


def examine(
    series: Series,
    seen: ModelEvidence,
    settings: Settings | None = None,
    timecourse: Timecourse | None = None,
    surveyed: Callable[[], list[Survey]] | None = None,
) -> Examination:
    """Check a series that the model has scored. What is not given is measured here.

    A series without pixels stands for slices that form no volume. The model alone judges those.
    """
    limits = (settings or Settings()).limits(series.description)
    shape = series.volumes, series.slice_count
    numbers = np.array(series.slice_numbers or range(len(seen.scores)))
    cells = np.stack(np.divmod(numbers, shape[1]), axis=1)
    drops = below_neighbours(seen, cells[:, 0])
    timecourse = timecourse or follow(series)
    run = Run(series, timecourse, limits) if timecourse else None

    found: list[Finding] = []
    if "not_mr_anatomy" not in seen.flags:
        found += run.findings() if run else ()
        reported = np.zeros(shape, bool)
        if run and "outlier_slices" not in limits.ignore:
            reported |= run.outlier_slices
        surveys = surveyed() if surveyed else survey(series, settings)
        found += slice_findings(surveys, seen.suspects("spike"), cells, reported, limits)
        if all(finding.kind != "ghosting" for finding in found):
            found += _ghosts(series, seen, limits)
        found += model_findings(seen, drops, reported[*cells.T], cells, shape, limits)
    found = [finding for finding in found if finding.kind not in limits.ignore]
    found += file_findings(series.status, series.reason, seen.flags)
    found.sort(key=lambda finding: list(KINDS).index(finding.kind))

    measures = run.measures() if run else {}
    if len(series.pixels):
        measures["noise"] = between_slices.noise(series.pixels[: shape[1]])
    return Examination(
        verdict=verdict(series.status, seen.flags, found),
        findings=tuple(found),
        measures={
            name: round(value if isinstance(value, int) else float(value), 4)
            for name in MEASURES
            if np.isfinite(value := measures.get(name, np.nan))
        },
        worst_slice=int(np.lexsort((-seen.scores, drops))[-1]),
        limits=limits,
        timecourse=timecourse,
        outlier_slices=run.outlier_slices if run else None,
        volume_table=run.table() if run else None,
    )


def _brightness(volume: np.ndarray) -> float:
    return float(np.abs(volume[:, ::4, ::4]).sum())


def _ghosts(series: Series, seen: ModelEvidence, limits: Limits) -> Iterator[Finding]:
    """Those of an echo-planar scan of a head that the ghost-to-signal ratio does not measure."""
    # A single volume is of unknown kind only if it is echo-planar.
    if series.kind not in ("bold", "diffusion", "") or not series.voxel_size or not series.spacing:
        return
    count = series.slice_count
    starts = range(0, len(series.pixels), count)
    volume = normalised(max((series.pixels[at : at + count] for at in starts), key=_brightness))
    if is_head(volume, np.roll(series.voxel_size, 1), series.kind == "bold"):
        band = ghost_band(volume, series.spacing)
        if band > _BAND_SHARE * limits.max_gsr:
            yield Finding("ghosting", f"ghosts at {band:.0%} of the signal")
        elif seen.suspects("ghosting")[seen.counted].mean() > 0.5:
            yield Finding("ghosting", "likely ghosts over the head")
