"""All the checks of one series, brought together into its findings and its verdict."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from jmriqa.checks import between_slices
from jmriqa.checks.between_volumes import Run
from jmriqa.checks.findings import (
    KINDS,
    MEASURES,
    Finding,
    Verdict,
    file_findings,
    located,
    verdict,
)
from jmriqa.checks.from_model import ModelEvidence, below_neighbours, model_findings
from jmriqa.checks.ghosts import ghost_band
from jmriqa.checks.robust import normalised, thinning
from jmriqa.checks.thresholds import Limits, Settings
from jmriqa.checks.timecourse import Timecourse, follow, is_head
from jmriqa.io import Series

_MOST_VOLUMES = 6
"""Slices are compared in so many volumes. The timecourse finds what comes and goes in the rest."""
_MOST_VOXELS = 2**25
"""A larger volume is thinned in its plane, which keeps its stripes and its noise."""
_SPIKE_POWER, _SUSPECTED_POWER, _SUSPECTED = 20, 8, -2.0
"""Less power is enough where the model's log-odds for a spike are over `_SUSPECTED`."""
_RAISED_AIR = 0.1
_BAND_SHARE = 0.8
"""Of `max_gsr`: the band in line with the head is not all ghost."""
_GHOSTLY = -1.2
"""The model's log-odds. Sound echo-planar heads lie near -3, and so need less than other scans."""
_BANDED_LOSS = 0.13
_USUAL_FIELD_OF_VIEW = 240.0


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
) -> Examination:
    """Check a series that the model has scored. The timecourse is measured here if not given.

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
        if len(series.pixels):
            found += _within_volumes(series, seen, cells, reported, limits)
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
        elif (
            "ghosting" in seen.logits
            and np.median(seen.logits["ghosting"][seen.counted]) > _GHOSTLY
        ):
            yield Finding("ghosting", "likely ghosts over the head")


def _within_volumes(
    series: Series, seen: ModelEvidence, cells: np.ndarray, reported: np.ndarray, limits: Limits
) -> Iterator[Finding]:
    """What the slices of each volume show, but for the cells that are `reported` already.

    The slices that are named here are marked in `reported`.
    """
    volumes = np.unique(cells[:, 0])
    chosen = volumes[np.unique(np.linspace(0, len(volumes) - 1, _MOST_VOLUMES).astype(int))]
    faults: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    step = thinning(series.slice_count, series.pixels.shape[1:], _MOST_VOXELS)
    sides = np.array(series.pixels.shape[1:])
    extent = sides * (series.spacing or _USUAL_FIELD_OF_VIEW / sides.max())
    suspected = seen.logits.get("spike", np.full(len(cells), -np.inf)) > _SUSPECTED
    cut = None
    for volume in chosen.tolist():
        start, stop = np.searchsorted(cells[:, 0], [volume, volume + 1])
        stack = normalised(series.pixels[start:stop, ::step, ::step])
        if not stack.any():
            continue
        for kind, what, indices in _faulty_slices(stack, extent, suspected[start:stop], limits):
            own = cells[start:stop, 1][indices].tolist()
            faults[kind, what] += [(volume, at) for at in own if not reported[volume, at]]
        if not cut and (cut := between_slices.cut_off(stack)):
            axis, share = cut
            lines = "rows" if axis == 1 else "columns"
            text = f"anatomy cut off by a block of zeros, over {share:.0%} of the {lines}"
            place = cells[start + int(stack.sum(axis=(1, 2)).argmax())] @ (reported.shape[1], 1)
            yield Finding("cut_off", text, places=(int(place),))
    for (kind, what), where in faults.items():
        if where and kind not in limits.ignore:
            reported[*np.transpose(where)] = True
            yield located(kind, what, where, reported.shape)


def _faulty_slices(
    stack: np.ndarray, extent: np.ndarray, suspected: np.ndarray, limits: Limits
) -> Iterator[tuple[str, str, list[int]]]:
    """The kind of each fault, its words and its slices, worst first."""
    with ThreadPoolExecutor(1) as other_core:
        spikes = other_core.submit(between_slices.spikes, stack)
        neighbours = between_slices.Neighbours(stack)
        blank, lost = neighbours.blank_slices(), neighbours.dropouts(limits.max_dropout / 100)
        air, banding = neighbours.raised_background(), neighbours.banding(extent, [*blank, *lost])
    yield "blank_slices", "no signal", blank
    yield "dropout", "signal dropout", sorted(lost, key=lambda index: -lost[index])
    needed = np.where(suspected, _SUSPECTED_POWER, _SPIKE_POWER)
    strength = np.maximum(spikes.result() / needed, air / _RAISED_AIR)
    strength[[*blank, *lost]] = 0
    spiked = [int(index) for index in np.argsort(-strength) if strength[index] > 1]
    yield "spike", "stripes or a raised background", spiked
    if banding.shift > limits.max_banding:
        yield "banding", "banding from a shift between odd and even slices", list(banding.shifted)
    elif banding.dimming > _BANDED_LOSS:
        yield "banding", "banding from alternately dark and bright slices", list(banding.dimmed)
