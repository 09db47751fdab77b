"""Scores, reasons and doubts for an array or a series."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jmriqa.checks import Examination, ModelEvidence, Settings, Timecourse, examine, survey
from jmriqa.devices import serial_blas
from jmriqa.errors import InputError
from jmriqa.scoring.head import NOT_MR_ANATOMY, Readings
from jmriqa.scoring.images import Images, Scorable, as_images
from jmriqa.scoring.model import Model, load_model
from jmriqa.slices import BEST, WORST

_built_in = cache(load_model)
_meanwhile = ThreadPoolExecutor(1)
"""Shared, since malloc keeps for each new thread as much memory as it once took."""


@dataclass(frozen=True, eq=False)
class Assessment(Examination):
    """The model's results, beside the verdict and the findings of the checks."""

    score: float
    """The mean of the counted slices' scores, from 1 (worst) to 5."""
    artifacts: dict[str, float]
    """The likely artifacts and their severity from 0 to 1, worst first."""
    flags: tuple[str, ...]
    """What else to know about the score: `not_mr_anatomy`, `low_resolution`, `incomplete`."""
    slice_scores: np.ndarray = field(repr=False)
    """NaN for a blank slice."""
    counted: np.ndarray = field(repr=False)
    """False for blank slices, and for nearly empty ones at the ends of a volume."""
    quality_maps: np.ndarray | None = field(repr=False)
    """(slices, rows, cols): a coarse map of each slice's score, NaN in the air."""

    @property
    def typical_slice(self) -> int:
        return int(np.where(self.counted, np.abs(self.slice_scores - self.score), np.inf).argmin())


def score(
    array: Scorable,
    model: Model | str | Path | None = None,
    slice_axis: int | None = None,
    *,
    spacing: ArrayLike | None = None,
) -> float | np.ndarray:
    """The quality of a slice, from 1 (worst) to 5, or of each of several slices.

    Args:
        array: A slice, a 3D stack, a batch (B, 1, H, W) or (B, H, W, 1), or a list of slices of
            any sizes. Of any real or complex type and at any intensity scale.
        model: From `load_model`, or its folder. The default is the built-in model.
        slice_axis: The axis of a stack's slices. Without it, that is the end axis that is shorter
            than both others.
        spacing: Millimetres between rows and between columns, or such a pair for each slice.

    Raises:
        ValueError: The image is constant, not finite, empty or under 32 pixels a side. A constant
            slice among others gets NaN instead.
    """
    images = as_images(array, slice_axis, spacing)
    model = as_model(model)
    scores = _spread(_read(images, model)[1], images.signal)
    return float(scores[0]) if images.single else scores


def assess(
    array_or_series: Scorable,
    model: Model | str | Path | None = None,
    slice_axis: int | None = None,
    *,
    spacing: ArrayLike | None = None,
    settings: Settings | None = None,
    timecourse: Timecourse | None = None,
) -> Assessment:
    """Like `score`, with a verdict, findings, one score for the whole, artifacts and quality maps.

    Args:
        settings: The checks' thresholds, from `jmriqa.checks.load_settings`.
        timecourse: From `jmriqa.checks.follow`, if the volumes have been measured already.
    """
    images = as_images(array_or_series, slice_axis, spacing)
    surveyed = _meanwhile.submit(survey, images.series, settings).result
    seen, maps = judge(images, as_model(model))
    return Assessment(
        score=seen.score,
        artifacts=dict(seen.artifacts),
        flags=seen.flags,
        slice_scores=seen.scores,
        counted=seen.counted,
        quality_maps=maps,
        **vars(examine(images.series, seen, settings, timecourse, surveyed)),
    )


def as_model(model: Model | str | Path | None) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | PathLike | None):
        raise InputError(f"model must be a model or its folder, not a {type(model).__name__}")
    return _built_in() if model is None else load_model(model)


def judge(images: Images, model: Model) -> tuple[ModelEvidence, np.ndarray | None]:
    """What the model makes of each slice, and the quality maps."""
    head, signal = model.head, images.signal
    readings, scores = _read(images, model)
    counted = images.counted(head.tissue_level, head.least_tissue)
    inner = readings.rows(counted[signal])
    flags = tuple(flag for flag, raised in head.flags(inner).items() if raised.mean() >= 0.5)
    found = ModelEvidence(
        scores=_spread(scores, signal), counted=counted, flags=flags + images.series.flags
    )
    if not head.kinds or NOT_MR_ANATOMY in flags:
        return found, None
    logits, severities = head.naming(readings), head.severities(readings)
    found = replace(
        found,
        doubted=_spread(head.top(readings), signal) < BEST,
        artifacts=head.artifacts(inner),
        logits={kind: _spread(own, signal) for kind, own in logits.items()},
        severities={kind: _spread(severities[kind].clip(0, 1), signal) for kind in logits},
    )
    local = scores[:, None, None] + head.slope * readings.local
    return found, _spread(local.clip(WORST, BEST).astype(np.float16), signal)


def _read(images: Images, model: Model) -> tuple[Readings, np.ndarray]:
    """The readings and the scores of the slices that are not blank."""
    used = np.flatnonzero(images.signal).tolist()
    slices, spacings = [images.slices[at] for at in used], [images.spacings[at] for at in used]
    readings = model.engine(slices, spacings)
    with serial_blas():
        scores = model.head.scores(readings)
    if not np.isfinite(scores).all():
        raise InputError("the model's network gave values that are not finite")
    return readings, scores


def _spread(values: np.ndarray, signal: np.ndarray) -> np.ndarray:
    whole = np.full((len(signal), *values.shape[1:]), np.nan, values.dtype)
    whole[signal] = values
    return whole
