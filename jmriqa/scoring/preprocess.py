"""From a slice in the scanner's units to the network's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from jmriqa.slices import PERCENTILES, Spacing, between, levels, magnitude, namespace, resize


class Turn(NamedTuple):
    """One of the eight ways to turn and flip an image."""

    flip_rows: bool = False
    flip_cols: bool = False
    transpose: bool = False

    def _flip(self, image: np.ndarray) -> np.ndarray:
        return image[:: -1 if self.flip_rows else 1, :: -1 if self.flip_cols else 1]

    def apply(self, image: np.ndarray) -> np.ndarray:
        return self._flip(image).T if self.transpose else self._flip(image)

    def undo(self, image: np.ndarray) -> np.ndarray:
        return self._flip(image.T if self.transpose else image)


def _canonical_turn(unit: Any, kept: Any, spacing: Spacing) -> Turn:
    """The turn that brings all eight views of an image to the same one.

    The centre of brightness goes up and to the left, and the wider spread runs down the rows.
    Moments this coarse seldom change with an image's quality.
    """
    centres, spreads = [], []
    for axis, step in enumerate(spacing or (1, 1)):
        profile = unit.sum(1 - axis, dtype=float)
        position = (np.arange(len(profile)) - (kept[axis].sum() - 1) / 2) * step
        centres.append((profile * position).sum())
        spreads.append((profile * position**2).sum())
    return Turn(centres[0] > 0, centres[1] > 0, spreads[1] > spreads[0])


def _rounded(lengths: Any) -> Any:
    """Exact halves are common, and float32 must round them as float64 does."""
    return ((lengths * 4096).round() / 4096).round()


def _fitted(shape: Any, spacing: Spacing, size: Any) -> Any:
    extent = shape * np.array(spacing or (1, 1))
    return _rounded(extent * size / extent.max()).clip(1).astype(int)


def fitted_shape(shape: tuple[int, ...], spacing: Spacing, size: int) -> tuple[int, int]:
    """The shape in square pixels whose longer side is `size`."""
    rows, cols = _fitted(np.array(shape), spacing, size).tolist()
    return rows, cols


def centred(image: np.ndarray, size: int) -> np.ndarray:
    """The image in the middle of a black square."""
    square = np.zeros((size, size), np.float32)
    top, left = ((size - side) // 2 for side in image.shape)
    square[top : top + image.shape[0], left : left + image.shape[1]] = image
    return square


def _without_padding(values: Any) -> Any:
    """The rows and columns inside a border of the lowest value, unless all inside is one value."""
    xp, filled = namespace(values), values > values.min()
    lines = filled.any(1), filled.any(0)
    kept = xp.asarray([[line.argmax(), len(line) - line[::-1].argmax()] for line in lines])
    varied = xp.count_nonzero(values == values.max()) < xp.diff(kept).prod()
    return xp.where(varied, kept, np.outer(values.shape, (0, 1)))


class Placement(NamedTuple):
    """Where a slice goes in the network's input."""

    unit: Any
    """The slice in [0, 1]."""
    kept: Any
    """The start and the stop of its rows that are used, and of its columns."""
    shape: Any
    """What those are resized to, before the turn."""
    turn: Turn
    side: Any
    """Of the square input."""


@dataclass(frozen=True)
class Framed:
    """A network input, and the way back from it to the slice."""

    image: np.ndarray
    turn: Turn
    box: tuple[float, ...]
    """The slice's left, top, right and bottom, as shares of `image` once it is turned back."""

    def map_back(self, cells: np.ndarray, side: int) -> np.ndarray:
        """Resample a map of the input as a `side` × `side` map of the slice, 0 outside it."""
        picture = Image.fromarray(np.ascontiguousarray(self.turn.undo(cells)))
        box = tuple(len(cells) * edge for edge in self.box)
        return np.asarray(
            picture.transform((side, side), Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
        )


@dataclass(frozen=True)
class Preprocessing:
    input_size: int
    framing: Literal["stretch", "canonical", "as_given"] = "stretch"
    """`stretch`, the paper's, fills the square. The others keep the shape and pad, and `canonical`
    first turns the slice to one orientation."""
    percentiles: Sequence[float] = PERCENTILES
    """These become black and white."""
    trim: bool = False
    """Whether a blank border is cut off first, so that padding has no effect."""
    max_zoom: float | None = None
    """A small slice is enlarged no more than this, so that it is judged for its matrix."""
    small_sizes: Sequence[int] = ()
    """Smaller inputs, in rising order, for the slices that fit them."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return *self.small_sizes, self.input_size

    def _longer_side(self, shape: Any, spacing: Spacing) -> Any:
        steps = np.array(spacing or (1, 1))
        zoomed = (self.max_zoom or np.inf) * (shape * steps).max() / steps.min()
        return _rounded(zoomed.clip(None, self.input_size))

    def sizes_for(self, shape: tuple[int, ...], spacing: Spacing) -> Sequence[int]:
        """The inputs that a slice of this shape can end in, once it is trimmed."""
        return self.sizes[: np.searchsorted(self.sizes, self._longer_side(shape, spacing)) + 1]

    def bounds(self, values: Any, spacing: Spacing = None) -> tuple[Any, Any, Any]:
        """`Placement.kept`, the longer side that it is resized to, and the input's side."""
        xp = namespace(values)
        kept = _without_padding(values) if self.trim else xp.asarray(np.outer(values.shape, (0, 1)))
        size, sizes = self._longer_side(kept[:, 1] - kept[:, 0], spacing), xp.asarray(self.sizes)
        side = self.input_size if self.framing == "stretch" else sizes[(sizes < size).sum()]
        return kept, size, side

    def place(self, values: Any, spacing: Spacing = None) -> Placement:
        """Every decision about a float32 slice, in NumPy or JAX."""
        xp, (kept, size, side) = namespace(values), self.bounds(values, spacing)
        ordered, shape = xp.sort(values.ravel()), kept[:, 1] - kept[:, 0]
        unit = between(values, *levels(ordered, self.percentiles, values.size - shape.prod()))
        if self.framing == "stretch":
            return Placement(unit, kept, xp.full(2, side), Turn(), side)
        turn = _canonical_turn(unit, kept, spacing) if self.framing == "canonical" else Turn()
        return Placement(unit, kept, _fitted(shape, spacing, size), turn, side)

    def __call__(self, image: np.ndarray, spacing: Spacing = None) -> Framed:
        unit, kept, shape, turn, side = self.place(magnitude(image), spacing)
        inside = turn.apply(unit[slice(*kept[0]), slice(*kept[1])])
        square = centred(resize(inside, *shape[:: -1 if turn.transpose else 1]), side)
        ends = (np.outer(unit.shape, (0, 1)) - kept[:, :1]) / np.diff(kept)
        (top, bottom), (left, right) = 0.5 + (ends - 0.5) * shape[:, None] / side
        return Framed(square, turn, (left, top, right, bottom))
