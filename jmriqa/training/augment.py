"""Changes to a scan that say nothing about its quality, for a network to learn to ignore."""

from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage, special

from jmriqa.artifacts.scan import smooth_field
from jmriqa.scoring.preprocess import fitted_shape
from jmriqa.slices import MIN_SIDE, resize, to_unit

Rng = np.random.Generator


def with_side(image: np.ndarray, side: float) -> np.ndarray:
    shape = np.maximum(fitted_shape(image.shape, None, int(side)), MIN_SIDE)
    return np.maximum(resize(image, *shape), 0)


def _cropped(image: np.ndarray, shape: np.ndarray, rng: Rng) -> np.ndarray:
    rows, cols = np.maximum(shape, MIN_SIDE).astype(int)
    top, left = (np.subtract(image.shape, (rows, cols)).clip(0) * rng.beta(4, 4, 2)).astype(int)
    part = image[top : top + rows, left : left + cols]
    return part if part.mean() > 0.7 * image.mean() else image


def other_protocol(image: np.ndarray, sides: tuple[int, int], rng: Rng) -> np.ndarray:
    """The scan with another field of view and contrast, on a matrix no larger than `sides` span."""
    image = np.maximum(image, 0) / image.max()
    side = rng.uniform(*sides)
    if rng.random() < 0.06:  # A detail at its own resolution.
        image = _cropped(image, min(side, 160) * rng.uniform(0.75, 1, 2), rng)
    elif side < 130 and rng.random() < 0.22:  # A coarse region of interest, with no air.
        image = _cropped(image, image.shape * rng.uniform(0.8, 1, 2) * rng.uniform(0.2, 0.7), rng)
    elif rng.random() < 0.45:
        image = _cropped(image, image.shape * rng.uniform(0.62, 1, 2), rng)
    if max(image.shape) > (sides[1] if rng.random() < 0.5 else side):
        image = with_side(image, side)
    if rng.random() < 0.07:  # The brightest tissue darkened, as by fat suppression.
        unit = ndimage.gaussian_filter(to_unit(image), rng.uniform(0.5, 1.5))
        bright = special.expit((unit - rng.uniform(0.45, 0.75)) / rng.uniform(0.08, 0.15))
        image = image / (1 + rng.uniform(1.5, 4) * bright)
    elif rng.random() < 0.08:  # The steep contrast of a ratio image, such as MP2RAGE's.
        power = to_unit(image) ** rng.uniform(1.5, 3.5)
        image = power / (power + np.quantile(power[power > 0.01], rng.uniform(0.2, 0.6)))
    return (image ** np.float32(np.exp(rng.normal(0, 0.15)))).astype(np.float32)


def _mask(good: np.ndarray, rng: Rng) -> np.ndarray:
    """What is left by zeroing the air, by skull stripping or by defacing."""
    style = rng.random()
    if style < 0.2:
        y, x = np.indices(good.shape) / np.reshape(good.shape, (2, 1, 1)) - 0.5
        angles = rng.uniform(0, 2 * np.pi) + np.array([0, rng.uniform(0, 1.7)])
        return np.any([x * np.cos(a) + y * np.sin(a) < rng.uniform(0.1, 0.3) for a in angles], 0)
    small = to_unit(with_side(good, 96))
    body = ndimage.binary_fill_holes(ndimage.maximum_filter(small, 2) > rng.uniform(0.08, 0.16))
    depth = ndimage.distance_transform_edt(np.pad(body, 1))[1:-1, 1:-1].astype(np.float32)
    if style > 0.55:
        wobble = 1 + 0.25 * smooth_field((len(small), small.shape[1]), rng, 6).clip(-2, 2)
        depth -= rng.uniform(0.1, 0.45) * depth.max() * wobble
    return resize(depth, *good.shape) > 0.5


def _noisy_air(good: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Where a ratio image such as MP2RAGE's has no signal, and the noise that it shows there."""
    unit = ndimage.gaussian_filter(to_unit(good), rng.uniform(0.5, 2.5))
    air = unit < rng.uniform(0.04, 0.16)
    if rng.random() < 0.5:
        air &= ~ndimage.binary_fill_holes(~air)
    spread = rng.uniform(0.6, 2.5)
    return air, rng.beta(spread, spread, good.shape) * rng.uniform(0.8, 1.15)


def after_scanning(
    good: np.ndarray, rng: Rng, masked: bool = True
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """What may be done to a scan and its damaged copies alike, and which pixels that keeps."""
    kept, filling = np.ones(good.shape, bool), np.zeros((), np.float32)
    if masked and (chance := rng.random()) < 0.3:
        air, filling = _noisy_air(good, rng) if chance < 0.05 else (~_mask(good, rng), filling)
        kept = ~air if good[~air].sum() > 0.15 * good.sum() else kept
    angle = rng.uniform(-20, 20) * (rng.random() < 0.25)
    smoothly = Image.Resampling.BILINEAR if rng.random() < 0.6 else Image.Resampling.BICUBIC
    gamma = np.float32(np.exp(rng.normal(-0.1, 0.25)) if rng.random() < 0.3 else 1)
    white = np.float32(rng.uniform(0.7, 1) if rng.random() < 0.2 else 1)
    flattening, eight_bits = rng.uniform(0.3, 0.8) * (rng.random() < 0.08), rng.random() < 0.15

    def show(image: np.ndarray) -> np.ndarray:
        image = np.where(kept, to_unit(image), filling).astype(np.float32, order="C")
        if angle:
            image = np.asarray(Image.fromarray(image).rotate(angle, smoothly)).clip(0)
        image = np.minimum(image / white, 1) ** gamma
        if flattening and (tissue := image[image > 0.1][::3]).size:  # Histogram equalisation.
            levels = np.linspace(0.1, 1, 10)
            even = np.interp(image, [0, *np.quantile(tissue, levels)], [0, *levels])
            image = (image + flattening * (even - image)).astype(np.float32)
        return np.rint(image * 255) if eight_bits else image

    return show, kept
