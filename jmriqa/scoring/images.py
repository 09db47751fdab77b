"""The forms in which a caller may give slices, brought to one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jmriqa.errors import InputError
from jmriqa.io.series import Series
from jmriqa.slices import LEAST_TISSUE, TISSUE_LEVEL, Spacing, as_stack, counted_slices, has_signal

Scorable = ArrayLike | Sequence[ArrayLike] | Series


@dataclass(frozen=True, eq=False)
class Images:
    slices: Sequence[np.ndarray] | np.ndarray
    spacings: list[Spacing]
    series: Series
    """It has no pixels if the slices differ in size or spacing, and so form no volume."""
    single: bool = False
    """Whether a 2D array was given."""

    @cached_property
    def signal(self) -> np.ndarray:
        return has_signal(self.slices)

    def counted(self, level: float = TISSUE_LEVEL, least: float = LEAST_TISSUE) -> np.ndarray:
        if not len(self.series.pixels):
            return self.signal
        return counted_slices(self.series.pixels, self.series.volume_of, level, least)


def as_images(
    given: Scorable, slice_axis: int | None = None, spacing: ArrayLike | None = None
) -> Images:
    """Raises `InputError` for what cannot be scored."""
    slices: Any
    series, single = Series(""), False
    if isinstance(given, Series):
        if given.status != "ok":
            raise InputError(f"{given.path} cannot be scored: {given.reason}")
        series, slices = given, as_stack(given.pixels, 0)
    elif isinstance(given, list | tuple) and _holds_images(given) and slice_axis in (None, 0):
        slices = [_one_slice(one, index) for index, one in enumerate(given)]
    else:
        array = np.asanyarray(given)
        slices, single = as_stack(array, slice_axis), array.ndim == 2
    spacings = as_spacings(series.spacing if spacing is None else spacing, len(slices))
    if len({(one.shape, own) for one, own in zip(slices, spacings, strict=True)}) == 1:
        series = replace(series, pixels=np.asarray(slices), spacing=spacings[0])
    elif not isinstance(given, Series):
        series = Series("", total_slices=len(slices))
    images = Images(slices, spacings, series, single)
    if not images.signal.any():
        raise InputError("the image is constant, so it has no quality to judge")
    return images


def _holds_images(items: Sequence) -> bool:
    """Lists that are nested all the way down to the numbers spell one array, unless ragged."""
    if any(isinstance(one, Series) for one in items):
        raise InputError("jmriqa.read gives a list of series: pass one of them at a time")
    if all(isinstance(one, list | tuple) for one in items) and len({*map(np.shape, items)}) < 2:
        return False
    return np.ndim(items[0]) >= 2


def _one_slice(item: ArrayLike, index: int) -> np.ndarray:
    try:
        stack = as_stack(item)
    except InputError as error:
        raise InputError(f"item {index} of the list: {error}") from None
    if len(stack) > 1:
        raise InputError(f"item {index} of the list has {len(stack)} slices: pass stacks singly")
    return stack[0]


def as_spacings(spacing: ArrayLike | None, count: int) -> list[Spacing]:
    if spacing is None:
        return [None] * count
    try:
        pairs = np.broadcast_to(np.asarray(spacing, float), (count, 2))
        if np.isfinite(pairs).all() and (pairs > 0).all():
            return [(down, across) for down, across in pairs.tolist()]
    except (TypeError, ValueError):
        pass
    raise InputError(
        "spacing must be two positive numbers, between the rows and between the columns of a "
        f"slice, or such a pair for each slice, not {spacing!r}"
    )
