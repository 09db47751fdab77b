"""A 3×3 convolution, padded by one, in as little as a quarter of the multiplications.

This is Winograd's F(4×4, 3×3) (Lavin and Gray 2016). Each 6×6 tile of the input is transformed,
the channels are mixed by 36 matrix products, and the result turns into a 4×4 tile of the output.
Scoring also takes other tiles: larger ones need fewer multiplications, but larger kernels.
"""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# Reading a matrix, or making it first, costs about as much as multiplying this many rows by it.
_ROWS_OF_READING, _ROWS_OF_PREPARING = 20, 65


class Tiling(NamedTuple):
    side: int = 4
    """Of a tile of the output: at most 6."""
    stride: int = 1


class _Transforms(NamedTuple):
    into: np.ndarray
    kernel: np.ndarray
    out: np.ndarray


def _toom_cook(side: int, taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The transforms of a line's input, kernel and output: at a few points, and at infinity."""
    points = np.array([0, 1, -1, 2, -2, 0.5, -0.5][: side + taps - 2])
    others = [np.delete(points, index) for index in range(len(points))]
    into = [np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(points)[::-1]]
    kernel = [p ** np.arange(taps) / np.prod(p - at) for p, at in zip(points, others, strict=True)]
    out = np.column_stack([points ** np.arange(side)[:, None], np.eye(side)[-1]])
    return np.array(into), np.vstack([*kernel, np.eye(taps)[-1]]), out


@cache
def _transforms(tiling: Tiling) -> _Transforms:
    side, stride = tiling
    into, kernel, out = _toom_cook(side, 3 if stride == 1 else 2)
    if stride == 2:  # The outer taps meet the even inputs, and the middle one the odd inputs.
        inputs, taps = np.eye(2 * side + 1), np.eye(3)
        into = np.vstack([into @ inputs[::2], inputs[1::2]])
        kernel = np.vstack([kernel @ taps[::2], taps[[1] * side]])
        out = np.hstack([out, np.eye(side)])
    return _Transforms(*(m.astype(np.float32) for m in (into, np.kron(kernel, kernel), out)))


_USUAL = Tiling()
_IN, _KERNEL, _OUT = _transforms(_USUAL)


def pays(shape: tuple[int, ...], outputs: int, prepared: Tiling | None = None) -> bool:
    """Whether this beats a direct convolution. Unless `prepared`, the kernel's transform counts."""
    (batch, rows, cols, inputs), (side, stride) = shape, prepared or _USUAL
    rows, cols, points = rows // stride, cols // stride, (stride * (side - 1) + 3) ** 2
    tiles = batch * -(-rows // side) * -(-cols // side)
    products = points * (tiles + (_ROWS_OF_READING if prepared else _ROWS_OF_PREPARING))
    # A direct convolution with a stride spends as much on gathering its windows.
    transforms = points * tiles * 50 * (1 / inputs + 1 / outputs) if stride == 1 else 0
    return products + transforms < 0.85 * 9 * (batch * rows * cols + _ROWS_OF_READING)


def prepare(kernel: Any, tiling: Tiling = _USUAL) -> Any:
    """(3, 3, a, b) -> (points of a tile, a, b), in NumPy or in JAX."""
    return (_transforms(tiling).kernel @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])


def _mix(matrix: np.ndarray, parts: Sequence[Array], axis: int) -> Array:
    """`matrix @ parts`, along a new axis."""
    shape = [-1 if index == axis else 1 for index in range(parts[0].ndim + 1)]
    terms = (
        jnp.expand_dims(p, axis) * w.reshape(shape) for p, w in zip(parts, matrix.T, strict=True)
    )
    return reduce(jnp.add, terms)


def _to_tiles(x: Array, matrix: np.ndarray, step: int = 4) -> Array:
    """(batch, rows, cols, width) -> (points, tiles, width). Barriers stop XLA recomputing."""
    size = matrix.shape[1]
    before, after = (size - step + 1) // 2, (size - step) // 2
    x = jnp.pad(x, ((0, 0), *((before, after + -n % step) for n in x.shape[1:3]), (0, 0)))

    def along(x: Array, axis: int) -> list[Array]:
        x, last = lax.optimization_barrier(x), x.shape[axis] - size
        return [lax.slice_in_dim(x, at, last + at + 1, step, axis) for at in range(size)]

    # In this order of the axes, each stage finds in the cache what it reads again.
    x = _mix(matrix, along(x, 1), 2)
    x = _mix(matrix, [jnp.moveaxis(part, 2, 0) for part in along(x, 3)], 1)
    return x.reshape(len(matrix) ** 2, -1, x.shape[-1])


def _from_tiles(
    tiles: Array, shape: tuple[int, ...], tiling: Tiling = _USUAL, overlapping: bool = False
) -> Array:
    """`shape` is that of the convolution's input."""
    out, (batch, rows, cols, _) = _transforms(tiling).out, shape
    (side, size), rows, cols = out.shape, -(-rows // tiling.stride), -(-cols // tiling.stride)
    x = tiles.reshape(size, size, batch, -(-rows // side), -(-cols // side), -1)
    for axis in (2, 3):
        # After the first stage, the columns' axis of tiles is at 3: (batch, rows, 4, cols).
        parts, matrix = list(lax.optimization_barrier(x)), out
        if overlapping:
            # A 6×6 tile's first row belongs to the tile before it, and its last to the next.
            parts += [_shifted(parts[5], axis, 1), _shifted(parts[0], axis, -1)]
            matrix = np.hstack([_IN.T[1:5], np.array([[1, 0], [0, 0], [0, 0], [0, 4]], np.float32)])
        x = _mix(matrix, parts, axis + 1)
    return x.reshape(batch, x.shape[1] * side, x.shape[3] * side, -1)[:, :rows, :cols]


def _shifted(x: Array, axis: int, by: int) -> Array:
    return lax.pad(
        x, x.dtype.type(0), [(by, -by, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    )


def conv_prepared(x: Array, prepared: Array, tiling: Tiling = _USUAL) -> Array:
    tiles = _to_tiles(x, _transforms(tiling).into, tiling.side * tiling.stride)
    return _from_tiles(tiles @ prepared, x.shape, tiling)


def conv_wide(x: Array, prepared: Array, tiling: Tiling) -> Array:
    """For many channels and few tiles. `prepared` is of a kernel (3, 3, out, in).

    XLA copies the right side of a product into a layout of its own at every call, and reads the
    left side in place. So the large kernel goes on the left.
    """
    tiles = _to_tiles(x, _transforms(tiling).into, tiling.side * tiling.stride)
    mixed = jnp.einsum("toi,tni->ton", prepared, tiles)
    return _from_tiles(mixed.swapaxes(1, 2), x.shape, tiling)


@jax.custom_vjp
def conv(x: Array, kernel: Array) -> Array:
    return conv_prepared(x, prepare(kernel))


def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    prepared = prepare(kernel)
    return conv_prepared(x, prepared), (x, prepared)


def _backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    # The tiles are over twice the input's size. The barrier has them made again, and not kept.
    (x, prepared), dy = lax.optimization_barrier((saved, dy))
    tiles = _to_tiles(x, _IN)
    spread = _to_tiles(dy, _OUT.T)
    dx = _from_tiles(jnp.einsum("tno,tio->tni", spread, prepared), dy.shape, overlapping=True)
    dprepared = jnp.einsum("tni,tno->tio", tiles, spread)
    return dx, jnp.dot(_KERNEL.T, dprepared.reshape(36, -1)).reshape(3, 3, *prepared.shape[1:])


conv.defvjp(_forward, _backward)
