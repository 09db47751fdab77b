"""Images that are not MR anatomy, for a model to learn to distrust."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import fft, ndimage

from jmriqa.artifacts.scan import log_uniform
from jmriqa.errors import InputError
from jmriqa.scoring.preprocess import Turn, centred, fitted_shape
from jmriqa.slices import resize, to_unit

Shape = tuple[int, int]
Rng = np.random.Generator


def _clouds(shape: Shape, rng: Rng, power: float) -> np.ndarray:
    frequency = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])) + 1 / max(shape)
    field = fft.irfft2(fft.rfft2(rng.standard_normal(shape)) / frequency**power, shape)
    return (field - field.mean()) / field.std()


def _noise(shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    noise = [rng.random(shape), rng.standard_normal(shape), rng.rayleigh(size=shape)]
    return ndimage.gaussian_filter(noise[rng.integers(3)], max(rng.uniform(-3, 3), 0))


def _texture(shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    field = _clouds(shape, rng, rng.uniform(0.5, 2.5))
    return [field, np.abs(field), np.exp(field), field > 0][rng.integers(4)]


def _dots(shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    image = np.zeros(shape)
    count = int(np.exp(rng.uniform(0, 8)))
    image[rng.integers(shape[0], size=count), rng.integers(shape[1], size=count)] = 1
    return ndimage.gaussian_filter(image, max(rng.uniform(-3, 6), 0))


def _pattern(shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    y, x = np.indices(shape) / max(shape) - rng.uniform(0.2, 0.6, (2, 1, 1))
    angle = rng.uniform(0, np.pi) * rng.integers(2)
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    rate, radius = np.exp(rng.uniform(0.5, 5.5)), np.hypot(x, y)
    phase = [u, radius, radius**2, np.arctan2(y, x) / 6, u * v][rng.integers(5)] * rate
    wave = np.sin(phase) * (np.sin(v * rate) if rng.random() < 0.4 else 1)
    return [wave, wave > 0, np.floor(u * rng.integers(3, 30)), u, radius][rng.integers(5)]


def _drawing(shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    """Shapes and text. Many of them, shaded, have the statistics of a photograph."""
    picture = Image.new("L", shape[::-1], int(rng.choice([0, 0, 128, 255])))
    pen, count, lettered = ImageDraw.Draw(picture), int(np.exp(rng.uniform(0, 6.5))), rng.random()
    for size in np.sort(max(shape) * 0.45 / (1 + rng.random(count) * count**0.5))[::-1]:
        centre = (
            rng.uniform(0.5 - min(count / 30, 0.5), 0.5 + min(count / 30, 0.5), 2) * shape[::-1]
        )
        half, grey = size * rng.uniform(0.2, 1, 2), int(rng.integers(1, 256))
        box = [*(centre - half), *(centre + half)]
        if rng.random() < lettered**4:
            text = "".join(map(chr, rng.integers(48, 123, 24)))
            pen.text((box[0], box[1]), text, grey, ImageFont.load_default(8 + size / 3))
        else:
            getattr(pen, rng.choice(["ellipse", "rectangle", "line"]))(box, fill=grey)
    shading = max(rng.uniform(-0.2, 0.3), 0) * _clouds(shape, rng, rng.uniform(0.8, 1.8))
    return ndimage.gaussian_filter(picture * np.exp(shading), max(rng.uniform(-1, 1.5), 0))


def _phase(shape: Shape, rng: Rng, scan: np.ndarray) -> np.ndarray:
    """The phase or the field map of a scan or a phantom, in the air either random or masked."""
    unit = to_unit(resize(scan, *shape) if rng.random() < 0.7 else _phantom(shape, rng, scan))
    size = log_uniform(rng, 0.2, 6)
    field = size * (_clouds(shape, rng, rng.uniform(2.2, 5)) + 0.3 * rng.normal() * unit)
    noise = rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    noisy = np.maximum(unit - 0.06, 0) * np.exp(1j * field) + log_uniform(rng, 0.003, 0.1) * noise
    if rng.random() < 0.45:
        return np.angle(noisy)
    measured = ndimage.uniform_filter(unit, rng.integers(1, 8)) + 0.04 * noise.real > 0.12
    return np.where(measured, np.angle(noisy), rng.choice([0, 0, -np.pi]))


def _phantom(shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    """A bottle or a sphere of liquid with some inserts, shaded by the coil."""
    picture = Image.new("L", shape[::-1], 0)
    pen, centre = ImageDraw.Draw(picture), rng.uniform(0.45, 0.55, 2) * shape[::-1]
    half = min(shape) * rng.uniform(0.22, 0.46) * np.minimum(rng.uniform(0.6, 2, 2), 1)
    outline = pen.ellipse if rng.random() < 0.75 else pen.rectangle
    outline([*(centre - half), *(centre + half)], fill=int(rng.integers(100, 256)))
    size = half.min() * rng.uniform(0.04, 0.35)
    for _insert in range(rng.choice([0, 0, 1, 2, 4, 8, 16])):
        at, own = centre + half * rng.uniform(-0.55, 0.55, 2), size * rng.uniform(0.2, 1, 2)
        grey = int(rng.choice([0, 0, int(rng.integers(256))]))
        getattr(pen, rng.choice(["ellipse", "rectangle"]))([*(at - own), *(at + own)], fill=grey)
    shaded = picture * np.exp(rng.uniform(0, 0.25) * _clouds(shape, rng, rng.uniform(3, 5)))
    noise = rng.uniform(0, 6) * (rng.standard_normal(shape) + 1j * rng.standard_normal(shape))
    return np.abs(ndimage.gaussian_filter(shaded, rng.uniform(0.3, 1)) + noise)


@cache
def _photographs(folder: str) -> list[np.ndarray]:
    """The three that come with scikit-learn and matplotlib, and a folder's JPEG files."""
    from matplotlib.cbook import get_sample_data
    from sklearn.datasets import load_sample_images

    files = sorted(Path(folder).expanduser().glob("*.jpg")) if folder else []
    if folder and not files:
        raise InputError(f"--config.examples.photographs: {folder} holds no .jpg file")
    pictures = map(Image.open, [Path(get_sample_data("grace_hopper.jpg", asfileobj=False)), *files])
    fitted = (ImageOps.contain(picture.convert("RGB"), (900, 900)) for picture in pictures)
    return [*load_sample_images().images, *map(np.asarray, fitted)]


def _photograph(pictures: list[np.ndarray], shape: Shape, rng: Rng, _: np.ndarray) -> np.ndarray:
    grey = pictures[rng.integers(len(pictures))] @ rng.dirichlet(np.ones(3))
    rows, cols = fitted_shape(shape, None, int(rng.uniform(0.3, 1) * min(grey.shape)))
    top, left = rng.integers(np.subtract(grey.shape, (rows, cols)) + 1)
    part = to_unit(resize(grey[top : top + rows, left : left + cols].astype(np.float32), *shape))
    return (1 - part if rng.random() < 0.25 else part) ** np.exp(rng.normal(0, 0.4))


_MAKERS: list[Callable[[Shape, Rng, np.ndarray], np.ndarray]] = [
    *(_noise, _dots, _pattern, _pattern),
    *(_drawing, _drawing, _phase, _phase, _phase, _phantom, _phantom),
]


def make_non_anatomy(scan: np.ndarray, side: int, rng: Rng, photographs: str = "") -> np.ndarray:
    """One such image, of a kind drawn at random. `scan` lends its outline to a phase map."""
    shape = side, max(int(side * min(rng.uniform(0.6, 1.4), 1)), 32)
    # A thumbnail of a photograph cannot be told from a tight crop of anatomy.
    photo = partial(_photograph, _photographs(photographs))
    makers = _MAKERS + [_texture, *[photo] * 7] if side >= 100 else _MAKERS
    image = to_unit(np.asarray(makers[rng.integers(len(makers))](shape, rng, scan), np.float32))
    if rng.random() < 0.15:  # A black surround alone must not pass for anatomy.
        image = centred(image, int(side * rng.uniform(1.1, 1.8)))
    if rng.random() < 0.3:
        image = np.abs(image + rng.normal(0, rng.uniform(0, 0.08), image.shape))
    return Turn(*rng.random(3) < 0.5).apply(image)
