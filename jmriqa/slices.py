"""What every layer knows about slices: the rating scale, the axis rule, windowing and tissue."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from jmriqa.errors import InputError

WORST, BEST = 1.0, 5.0
"""The ends of the rating scale."""
MIN_SIDE, MAX_SIDE = 32, 8192
PERCENTILES = (0.1, 99.5)
TISSUE_LEVEL, LEAST_TISSUE = 0.15, 0.25
"""The share of white from which a pixel is tissue, and of a full slice's tissue that counts."""
Spacing = tuple[float, float] | None
Arrays = dict[str, np.ndarray]


def axis_of_slices(shape: tuple[int, ...]) -> int:
    """Of a 3D array: the one end axis that is shorter than both others."""
    if shape[2] == 2:
        raise InputError(
            f"the last axis of shape {shape} may be the real and imaginary parts. If so, pass "
            "x[..., 0] + 1j * x[..., 1]. If it holds two slices, pass slice_axis=2"
        )
    if shape[2] in (3, 4):
        raise InputError(
            f"the last axis of shape {shape} may be colour channels or slices. Pass one grey "
            "channel, or name the axis of the slices with slice_axis"
        )
    if shape[0] < min(shape[1:]):
        return 0
    if shape[2] < min(shape[:2]):
        return 2
    raise InputError(f"cannot tell which axis of shape {shape} holds the slices: pass slice_axis")


def _without_channel(batch: np.ndarray, slice_axis: int | None) -> np.ndarray:
    if 1 not in batch.shape[1::2]:
        raise InputError(
            f"a 4D array must be a batch (B, 1, H, W) or (B, H, W, 1), but the shape is "
            f"{batch.shape}. Pass one grey channel or one volume, or make complex numbers of real "
            "and imaginary parts"
        )
    if slice_axis not in (None, 0, -4):
        raise InputError(f"a batch has its slices along axis 0, not slice_axis={slice_axis!r}")
    return batch[:, 0] if batch.shape[1] == 1 else batch[..., 0]


def as_stack(array: Any, slice_axis: int | None = None) -> np.ndarray:
    """A checked view (slices, rows, cols) of a slice, stack or batch. Masked values become zero."""
    array = np.ma.filled(array, 0) if np.ma.isMaskedArray(array) else np.asarray(array)
    if array.dtype.kind not in "biufc" and not np.can_cast(array.dtype, np.float32):
        raise InputError(
            f"expected an array of numbers, not of {array.dtype}. For a file, use jmriqa.read"
        )
    if array.size == 0:
        raise InputError(f"the image is empty: its shape is {array.shape}")
    if array.ndim == 2:
        stack = array[None]
    elif array.ndim == 4:
        stack = _without_channel(array, slice_axis)
    elif array.ndim != 3:
        raise InputError(f"expected a 2D image, a stack or a batch, but the shape is {array.shape}")
    elif slice_axis is None or slice_axis in range(-3, 3):
        stack = np.moveaxis(
            array, axis_of_slices(array.shape) if slice_axis is None else slice_axis, 0
        )
    else:
        raise InputError(f"slice_axis must be 0, 1 or 2, not {slice_axis!r}")
    rows, cols = stack.shape[1:]
    if min(rows, cols) < MIN_SIDE:
        raise InputError(f"the image is too small: {rows}×{cols}, under {MIN_SIDE} pixels a side")
    if max(rows, cols) > MAX_SIDE:
        raise InputError(f"the image is too large: {rows}×{cols}, over {MAX_SIDE} pixels a side")
    if stack.dtype.kind not in "biu" and not all(np.isfinite(one).all() for one in stack):
        raise InputError("the image has non-finite values (NaN or infinity)")
    return stack


def magnitude(image: np.ndarray) -> np.ndarray:
    """Real float32 values. Wide types are scaled first, since they may not fit its range."""
    values = np.abs(image) if image.dtype.kind == "c" else image
    if values.dtype.kind == "f" and values.dtype.itemsize > 4:
        values = values / (np.abs(values).max() or 1)
    return values.astype(np.float32, copy=False)


def namespace(array: Any) -> Any:
    """NumPy or jax.numpy, for code that serves both."""
    return array.__array_namespace__()


def levels(ordered: Any, percentiles: Sequence[float], skipped: Any = 0) -> tuple[Any, Any]:
    """`window` of values in rising order, less the first few of them, in NumPy or JAX."""
    xp, last = namespace(ordered), len(ordered) - 1
    places = xp.round(xp.asarray(percentiles) / 100 * (last - skipped)).astype(int)
    low, high = ordered[skipped + places]
    return xp.where(high > low, low, ordered[skipped]), xp.where(high > low, high, ordered[last])


def window(values: np.ndarray, percentiles: Sequence[float] = PERCENTILES) -> tuple[float, float]:
    """The values that become black and white. They are equal only for a constant image."""
    low, high = levels(np.sort(values, None), percentiles)
    return float(low), float(high)


def between(values: Any, low: Any, high: Any) -> Any:
    """With `low` as 0 and `high` as 1, in NumPy or JAX."""
    return ((values - low) / (high - low + (high == low))).clip(0, 1)


def to_unit(image: np.ndarray, percentiles: Sequence[float] = PERCENTILES) -> np.ndarray:
    """Map a slice onto [0, 1] by its percentiles, so that the scanner's scale has no effect."""
    values = magnitude(image)
    return between(values, *window(values, percentiles))


def resize(image: np.ndarray, rows: int, cols: int) -> np.ndarray:
    from PIL import Image  # The readers use this module too, and start faster without it.

    picture = Image.fromarray(np.ascontiguousarray(image))
    return np.asarray(picture.resize((cols, rows), Image.Resampling.BICUBIC))


def _inner(volume: np.ndarray, level: float, least: float) -> np.ndarray:
    """No one slice sets the standard for the others, since it may be the damaged one."""
    step = max(1, min(volume.shape[1:]) // 64)
    subsampled = magnitude(volume[:, ::step, ::step])
    lows, highs = np.transpose([window(one) for one in subsampled])
    low, high = np.median(lows), _third_largest(highs)
    areas = (subsampled > low + level * (high - low)).mean((1, 2))
    full = areas >= least * _third_largest(areas)
    # A dark slice between full ones has lost its signal. That is a fault, so it counts. It takes
    # two on each side, since an artifact can fill the air of one outer slice.
    needed = 2 if len(volume) >= 5 else 1
    return full | ((full.cumsum() >= needed) & (full[::-1].cumsum()[::-1] >= needed))


def _third_largest(values: np.ndarray) -> float:
    """Or the median, of fewer than five."""
    return np.sort(values)[-1 - min(2, (len(values) - 1) // 2)]


def has_signal(stack: Iterable[np.ndarray]) -> np.ndarray:
    """For each slice, whether it is more than one constant value."""
    values = (np.abs(one) if one.dtype.kind == "c" else one for one in stack)
    return np.array([one.max() > one.min() for one in values])


def counted_slices(
    stack: np.ndarray,
    volume_of: np.ndarray | None = None,
    level: float = TISSUE_LEVEL,
    least: float = LEAST_TISSUE,
) -> np.ndarray:
    """Which slices count towards a series' score: not the nearly empty ones at a volume's ends.

    Each volume of a 4D series is judged alone, since diffusion weighting darkens whole volumes.
    """
    starts = np.flatnonzero(np.diff([0] if volume_of is None else volume_of)) + 1
    inner = np.concatenate([_inner(volume, level, least) for volume in np.split(stack, starts)])
    signal = has_signal(stack)
    return inner & signal if (inner & signal).any() else signal


def in_parallel(function: Callable, *items: Any) -> list:
    """`map` on several cores, for work on slices that NumPy and SciPy do without the GIL."""
    if len(items[0]) < 2:
        return list(map(function, *items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(function, *items))


def block_mean(images: Any, size: int) -> Any:
    """The mean of each square block over the last two axes, in NumPy or JAX."""
    *batch, rows, cols = images.shape
    strips = images.reshape(*batch, rows // size, size, cols).mean(-2)
    return strips.reshape(*batch, rows // size, cols // size, size).mean(-1)


class TissueRamp(NamedTuple):
    """How much a place counts by its brightness in [0, 1]: straight lines through these points.

    Air counts a little, since ghosts and noise show there. Zero padding hardly counts at all.
    """

    levels: tuple[float, ...] = (0.0, 0.01, 0.04, 0.12)
    weights: tuple[float, ...] = (0.001, 0.15, 0.15, 1.0)

    def __call__(self, images: Any) -> Any:
        """A weight for each block of 8×8 pixels, in NumPy or JAX."""
        blocks = block_mean(images, 8)
        steps = zip(pairwise(self.levels), pairwise(self.weights), strict=True)
        rises = (((blocks - a) / (b - a)).clip(0, 1) * (v - u) for (a, b), (u, v) in steps)
        return sum(rises, self.weights[0])
