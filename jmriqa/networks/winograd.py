"""A 3×3 convolution, padded by one, in as little as a quarter of the multiplications.

This is Winograd's F(4×4, 3×3) (Lavin and Gray 2016). Each 6×6 tile of the input is transformed,
the channels are mixed by 36 matrix products, and the result turns into a 4×4 tile of the output.
Small maps take output tiles of side 2 or 3 instead, whose transformed kernels are smaller.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# Reading a matrix, or making it first, costs about as much as multiplying this many rows by it.
_ROWS_OF_READING, _ROWS_OF_PREPARING = 20, 65


class _Transforms(NamedTuple):
    into: np.ndarray
    kernel: np.ndarray
    out: np.ndarray


def _transforms(side: int) -> _Transforms:
    """Toom-Cook's matrices for output tiles of a side: at a few whole numbers, and at infinity."""
    points = np.array([0, 1, -1, 2, -2][: side + 1])
    others = [np.delete(points, index) for index in range(side + 1)]
    into = [np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(points)[::-1]]
    taps = [p ** np.arange(3) / np.prod(p - roots) for p, roots in zip(points, others, strict=True)]
    kernel = np.vstack([*taps, [0, 0, 1]])
    out = np.column_stack([points ** np.arange(side)[:, None], np.eye(side)[-1]])
    return _Transforms(*(np.array(m, np.float32) for m in (into, np.kron(kernel, kernel), out)))


_BY_SIDE = {side: _transforms(side) for side in (2, 3, 4)}
_IN, _KERNEL, _OUT = _BY_SIDE[4]


def pays(shape: tuple[int, ...], outputs: int, prepared: bool = False) -> bool:
    """Whether this beats a direct convolution. Unless `prepared`, the kernel's transform counts."""
    batch, rows, cols, inputs = shape
    tiles = batch * -(-rows // 4) * -(-cols // 4)
    products = 36 * (tiles + (_ROWS_OF_READING if prepared else _ROWS_OF_PREPARING))
    transforms = 36 * tiles * 50 * (1 / inputs + 1 / outputs)
    return products + transforms < 0.85 * 9 * (batch * rows * cols + _ROWS_OF_READING)


def prepare(kernel: Any, side: int = 4) -> Any:
    """(3, 3, a, b) -> ((side + 2)², a, b), in NumPy or in JAX."""
    return (_BY_SIDE[side].kernel @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])


def _side(transformed: Array) -> int:
    return math.isqrt(len(transformed)) - 2


def _mix(matrix: np.ndarray, parts: Sequence[Array], axis: int) -> Array:
    """`matrix @ parts`, along a new axis."""
    shape = [-1 if index == axis else 1 for index in range(parts[0].ndim + 1)]
    terms = (
        jnp.expand_dims(p, axis) * w.reshape(shape) for p, w in zip(parts, matrix.T, strict=True)
    )
    return reduce(jnp.add, terms)


def _to_tiles(x: Array, matrix: np.ndarray) -> Array:
    """(batch, rows, cols, width) -> (36, tiles, width). Barriers stop XLA recomputing stages."""
    side, size = len(matrix) - 2, matrix.shape[1]
    margin = (size - side) // 2
    x = jnp.pad(x, ((0, 0), *((margin, margin + -n % side) for n in x.shape[1:3]), (0, 0)))
    # Columns go first, so that the last axis added, the outer one, is the rows'.
    for _ in range(2):
        x = lax.optimization_barrier(x)
        ends = (x.shape[2] - size + 1 + start for start in range(size))
        x = _mix(matrix, [x[:, :, start:end:side] for start, end in enumerate(ends)], 0)
    return x.reshape(len(matrix) ** 2, -1, x.shape[-1])


def _from_tiles(tiles: Array, shape: tuple[int, ...], overlapping: bool) -> Array:
    batch, rows, cols, _ = shape
    side = _side(tiles)
    x = tiles.reshape(side + 2, side + 2, batch, -(-rows // side), -(-cols // side), -1)
    for axis in (2, 3):
        # After the first stage, the columns' axis of tiles is at 3: (batch, rows, 4, cols).
        parts, matrix = list(lax.optimization_barrier(x)), _BY_SIDE[side].out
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


def conv_prepared(x: Array, prepared: Array) -> Array:
    return _from_tiles(_to_tiles(x, _IN) @ prepared, x.shape, overlapping=False)


def conv_wide(x: Array, prepared: Array) -> Array:
    """For many channels and few tiles. `prepared` is of a kernel (3, 3, out, in).

    XLA copies the right side of a product into a layout of its own at every call, and reads the
    left side in place. So the large kernel goes on the left.
    """
    tiles = _to_tiles(x, _BY_SIDE[_side(prepared)].into)
    mixed = jnp.einsum("toi,tni->ton", prepared, tiles)
    return _from_tiles(mixed.swapaxes(1, 2), x.shape, overlapping=False)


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
