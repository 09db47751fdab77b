"""The findings from comparing the slices of each volume."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jmriqa.checks import between_slices
from jmriqa.checks.findings import Finding, located
from jmriqa.checks.robust import normalised, thinning
from jmriqa.checks.thresholds import Limits, Settings
from jmriqa.io import Series

_MOST_VOLUMES = 6
"""Slices are compared in so many volumes. The timecourse finds what comes and goes in the rest."""
_MOST_VOXELS = 2**25
"""A larger volume is thinned in its plane, which keeps its stripes and its noise."""
_SPIKE_POWER, _SUSPECTED_POWER = 20, 8
"""Less power is enough where the model suspects a spike."""
_RAISED_AIR = 0.1
_BANDED_LOSS = 0.13
_USUAL_FIELD_OF_VIEW = 240.0


class Survey(NamedTuple):
    """What the pixels of one volume show. Its indices count from the first of its `slices`."""

    slices: slice
    """Of `Series.pixels`."""
    blank: list[int]
    lost: dict[int, float]
    power: np.ndarray
    air: np.ndarray
    banding: between_slices.Banding
    cut: tuple[int, float] | None
    brightest: int


def survey(series: Series, settings: Settings | None = None) -> list[Survey]:
    """It needs nothing of the model, and so can be made while the network runs."""
    if not len(series.pixels):
        return []
    most = (settings or Settings()).limits(series.description).max_dropout / 100
    volume_of = series.owners
    volumes, sides = np.unique(volume_of), np.array(series.pixels.shape[1:])
    step = thinning(series.slice_count, series.pixels.shape[1:], _MOST_VOXELS)
    extent = sides * (series.spacing or _USUAL_FIELD_OF_VIEW / sides.max())
    found = []
    for volume in volumes[np.unique(np.linspace(0, len(volumes) - 1, _MOST_VOLUMES).astype(int))]:
        own = slice(*np.searchsorted(volume_of, [volume, volume + 1]))
        if (stack := normalised(series.pixels[own, ::step, ::step])).any():
            neighbours = between_slices.Neighbours(stack)
            blank, lost = neighbours.blank_slices(), neighbours.dropouts(most)
            found.append(
                Survey(
                    slices=own,
                    blank=blank,
                    lost=lost,
                    power=between_slices.spikes(stack),
                    air=neighbours.raised_background(),
                    banding=neighbours.banding(extent, [*blank, *lost]),
                    cut=between_slices.cut_off(stack),
                    brightest=int(stack.sum(axis=(1, 2)).argmax()),
                )
            )
    return found


def slice_findings(
    surveys: list[Survey],
    suspected: np.ndarray,
    cells: np.ndarray,
    reported: np.ndarray,
    limits: Limits,
) -> Iterator[Finding]:
    """But for the cells that are `reported` already. Those that are named here are marked there."""
    faults: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for one in surveys:
        for kind, what, indices in _faulty_slices(one, suspected[one.slices], limits):
            own = cells[one.slices][indices].tolist()
            faults[kind, what] += [(volume, at) for volume, at in own if not reported[volume, at]]
    for one in surveys:
        if one.cut:
            axis, share = one.cut
            lines = "rows" if axis == 1 else "columns"
            text = f"anatomy cut off by a block of zeros, over {share:.0%} of the {lines}"
            place = cells[one.slices][one.brightest] @ (reported.shape[1], 1)
            yield Finding("cut_off", text, places=(int(place),))
            break
    for (kind, what), where in faults.items():
        if where and kind not in limits.ignore:
            reported[*np.transpose(where)] = True
            yield located(kind, what, where, reported.shape)


def _faulty_slices(
    found: Survey, suspected: np.ndarray, limits: Limits
) -> Iterator[tuple[str, str, list[int]]]:
    """The kind of each fault, its words and its slices, worst first."""
    yield "blank_slices", "no signal", found.blank
    yield "dropout", "signal dropout", sorted(found.lost, key=lambda index: -found.lost[index])
    needed = np.where(suspected, _SUSPECTED_POWER, _SPIKE_POWER)
    strength = np.maximum(found.power / needed, found.air / _RAISED_AIR)
    strength[[*found.blank, *found.lost]] = 0
    spiked = [int(index) for index in np.argsort(-strength) if strength[index] > 1]
    yield "spike", "stripes or a raised background", spiked

    banding = found.banding
    if banding.shift > limits.max_banding:
        yield "banding", "banding from a shift between odd and even slices", list(banding.shifted)
    elif banding.dimming > _BANDED_LOSS:
        yield "banding", "banding from alternately dark and bright slices", list(banding.dimmed)
