"""Convolution, BatchNorm and pooling on (batch, rows, cols, channels) arrays, in their fast forms.

XLA's CPU back end has no fast depthwise convolution and no fast gradient of max pooling. There,
both are written over shifted views, with gradients of the same kind.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jmriqa.devices import on_cpu
from jmriqa.networks import winograd

Pair = tuple[int, int]
Padding = tuple[Pair, Pair]

NONE: Padding = ((0, 0), (0, 0))
ONE: Padding = ((1, 1), (1, 1))
_LAYOUT = ("NHWC", "HWIO", "NHWC")
# A GPU would otherwise round float32 to TF32, and its scores would differ from a CPU's.
_EXACT = lax.Precision.HIGHEST


def pad(x: Array, padding: Padding, value: float = 0) -> Array:
    return jnp.pad(x, ((0, 0), *padding, (0, 0)), constant_values=value)


def suits_winograd(kernel: tuple[int, ...], padding: Padding) -> bool:
    return on_cpu() and (kernel[:2], padding) == ((3, 3), ONE)


def conv(x: Array, kernel: Array, stride: int, padding: Padding) -> Array:
    """A dense convolution. int8 operands give int32."""
    out = jnp.int32 if x.dtype == jnp.int8 else x.dtype
    size = len(kernel)
    if (
        suits_winograd(kernel.shape, padding)
        and (stride, x.dtype) == (1, jnp.float32)
        and winograd.pays(x.shape, kernel.shape[-1])
    ):
        return winograd.conv(x, kernel)
    # On a CPU, deep and strided layers run faster as a product with their gathered windows.
    # But before JAX 0.11, each of a strided layer's windows computes the layer before it again.
    gathers = stride == 1 or jax.__version_info__ >= (0, 11)
    deep = on_cpu() and gathers and x.dtype != jnp.int8 and x.shape[-1] * stride**2 >= 256
    if on_cpu() and kernel.shape[1] == size and (size == 1 or deep):

        def product(x: Array, kernel: Array) -> Array:
            x = jnp.concatenate(_views(pad(x, padding), size, stride), -1)
            rows, matrix = x.reshape(-1, x.shape[-1]), kernel.reshape(x.shape[-1], -1)
            y = jnp.dot(rows, matrix, precision=_EXACT, preferred_element_type=out)
            return y.reshape(*x.shape[:3], -1)

        # The windows are many times the input's size, so a gradient gathers them again.
        return (jax.checkpoint(product) if size > 1 else product)(x, kernel)
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        padding,
        dimension_numbers=_LAYOUT,
        precision=_EXACT if x.dtype == jnp.float32 else None,
        preferred_element_type=out,
    )


def conv_of_ones(shape: tuple[int, ...], kernel: Any, stride: int, padding: Padding) -> Any:
    """Convolve an image of ones with a (rows, cols, out) kernel: a constant but for the border.

    It takes a NumPy or a JAX kernel, and gives the same kind of array.
    """
    rows, cols = (
        np.lib.stride_tricks.sliding_window_view(np.pad(np.ones(n), p), k)[::stride]
        for n, p, k in zip(shape, padding, kernel.shape, strict=False)
    )
    patterns, which = np.unique(cols, axis=0, return_inverse=True)
    if isinstance(kernel, np.ndarray):
        table = np.einsum("hi,ijo,pj->hpo", rows, kernel, patterns).astype(np.float32)
        return table[None, :, which]
    table = jnp.einsum("hi,ijo,pj->pho", rows, kernel, patterns, precision=_EXACT)
    masks = np.eye(len(patterns), dtype=np.float32)[which].T
    return reduce(jnp.add, (table[i, :, None] * m[:, None] for i, m in enumerate(masks)))[None]


def _views(x: Array, size: int, stride: int) -> list[Array]:
    """For each tap of a window, what it sees at every output position."""
    rows, cols = (n - size + 1 for n in x.shape[1:3])
    return [
        lax.slice(x, (0, i, j, 0), (len(x), i + rows, j + cols, x.shape[3]), (1, stride, stride, 1))
        for i, j in np.ndindex(size, size)
    ]


def _gather_back(
    term: Callable[..., Array],
    outputs: tuple[Array, ...],
    shape: tuple[int, ...],
    size: int,
    stride: int,
    padding: Padding,
) -> Array:
    """The transpose of `_views`: at each input position, sum `term(tap, *outputs)` over the taps.

    Each phase of the stride is summed apart and the phases are then interleaved, so no work is
    spent on the zeros between strides.
    """
    rows, cols = (-(-n // stride) for n in shape[1:3])
    padded = [pad(y, ((size, size), (size, size))) for y in outputs]
    phases = []
    for phase_row, phase_col in np.ndindex(stride, stride):
        total = jnp.zeros((shape[0], rows, cols, shape[3]), outputs[0].dtype)
        for tap, (i, j) in enumerate(np.ndindex(size, size)):
            top, off_row = divmod(phase_row + padding[0][0] - i, stride)
            left, off_col = divmod(phase_col + padding[1][0] - j, stride)
            if off_row == off_col == 0:
                top, left = top + size, left + size
                total += term(tap, *(y[:, top : top + rows, left : left + cols] for y in padded))
        phases.append(total)
    lines = [jnp.concatenate(phases[i : i + stride], -1) for i in range(0, stride**2, stride)]
    whole = jnp.stack(lines, 2).reshape(shape[0], rows * stride, cols * stride, shape[3])
    return whole[:, : shape[1], : shape[2]]


def depthwise(x: Array, kernel: Array, stride: int) -> Array:
    """A 3×3 convolution of each channel alone, padded by one."""
    if on_cpu():
        return _shifted_depthwise(x, kernel.reshape(9, -1), stride)
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        ONE,
        dimension_numbers=_LAYOUT,
        feature_group_count=x.shape[-1],
        precision=_EXACT if x.dtype == jnp.float32 else None,
    )


def depthwise_of_padded(x: Array, taps: Array, stride: int) -> Array:
    """The CPU's form of `depthwise`, for an input that has its padding and (9, width) taps."""
    return reduce(jnp.add, (view * taps[tap] for tap, view in enumerate(_views(x, 3, stride))))


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _shifted_depthwise(x: Array, taps: Array, stride: int) -> Array:
    return depthwise_of_padded(pad(x, ONE), taps, stride)


def _depthwise_backward(stride: int, saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, taps = saved
    dx = _gather_back(lambda tap, g: g * taps[tap], (dy,), x.shape, 3, stride, ONE)
    # Adding up parts of the batch first keeps XLA from storing all nine products whole.
    step = len(x) // math.gcd(len(x), 8)
    parts = [slice(start, start + step) for start in range(0, len(x), step)]
    views = _views(pad(x, ONE), 3, stride)
    products = (reduce(jnp.add, (view[part] * dy[part] for part in parts)) for view in views)
    # Stacked, they are made in one loop, with no copy of a view.
    return dx, jnp.stack(list(products)).reshape(9, -1, x.shape[-1]).sum(1)


_shifted_depthwise.defvjp(
    lambda x, taps, stride: (_shifted_depthwise(x, taps, stride), (x, taps)), _depthwise_backward
)


def channel_sum(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1]).sum(0)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def standardise(x: Array, scale: Array, bias: Array, eps: float) -> tuple[Array, Array, Array]:
    """BatchNorm by the batch's own mean and variance, which it also returns, without a gradient.

    JAX's own gradient would keep a centred copy of every map until the backward pass.
    """
    wide, count = x.astype(jnp.float32), x.size // x.shape[-1]
    mean = channel_sum(wide) / count
    if x.dtype == jnp.float32:
        var = channel_sum((wide - mean) ** 2) / count
    else:  # One pass over the map. The cancellation error is far below bfloat16's own rounding.
        var = jnp.maximum(channel_sum(wide**2) / count - mean**2, 0)
    factor = scale * (var + eps) ** -0.5
    return (wide * factor + (bias - mean * factor)).astype(x.dtype), mean, var


def _standardise_forward(x: Array, scale: Array, bias: Array, eps: float) -> tuple[tuple, tuple]:
    y, mean, var = standardise(x, scale, bias, eps)
    return (y, mean, var), (x, scale, mean, (var + eps) ** -0.5)


def _standardise_backward(_: float, saved: tuple, cotangents: tuple) -> tuple[Array, Array, Array]:
    x, scale, mean, gain = saved
    wide, dy = x.astype(jnp.float32), cotangents[0].astype(jnp.float32)
    dbias, share = channel_sum(dy), x.shape[-1] / x.size
    dscale = gain * (channel_sum(dy * wide) - mean * dbias)
    slope = share * gain * dscale
    dx = scale * gain * (dy - wide * slope + (mean * slope - share * dbias))
    return dx.astype(x.dtype), dscale, dbias


standardise.defvjp(_standardise_forward, _standardise_backward)


def max_pool(x: Array, size: int, stride: int, padding: int = 0, ceil: bool = False) -> Array:
    """PyTorch's max pooling. In `ceil` mode a last window may hang over the edge."""
    rows, cols = (
        (padding, padding + ceil * (-(n + 2 * padding - size) % stride)) for n in x.shape[1:3]
    )
    if on_cpu():
        return _shifted_max(x, size, stride, (rows, cols))
    window, strides = (1, size, size, 1), (1, stride, stride, 1)
    return lax.reduce_window(x, -np.inf, lax.max, window, strides, ((0, 0), rows, cols, (0, 0)))


@partial(jax.custom_vjp, nondiff_argnums=(1, 2, 3))
def _shifted_max(x: Array, size: int, stride: int, padding: Padding) -> Array:
    return reduce(jnp.maximum, _views(pad(x, padding, -np.inf), size, stride))


def _max_forward(x: Array, size: int, stride: int, padding: Padding) -> tuple[Array, tuple]:
    y = _shifted_max(x, size, stride, padding)
    winner = jnp.zeros_like(y)
    for tap, view in reversed(list(enumerate(_views(pad(x, padding, -np.inf), size, stride)))):
        winner = jnp.where(view == y, tap, winner)
    return y, (x, winner)


def _max_backward(size: int, stride: int, padding: Padding, saved: tuple, dy: Array) -> tuple:
    x, winner = saved

    def term(tap: int, g: Array, won: Array) -> Array:
        return jnp.where(won == tap, g, 0)

    outputs = lax.optimization_barrier((dy, winner))
    return (_gather_back(term, outputs, x.shape, size, stride, padding),)


_shifted_max.defvjp(_max_forward, _max_backward)


def average_pool(x: Array, size: int, stride: int, padding: int = 0) -> Array:
    """PyTorch's average pooling, in which the padding counts."""
    views = _views(pad(x, ((padding, padding), (padding, padding))), size, stride)
    return reduce(jnp.add, views) / size**2


def shrink(images: Array, scale: float) -> Array:
    """JAX's cubic resize of (batch, rows, cols), less its products with weights of zero."""
    given = images.dtype
    for _ in range(2):
        old = images.shape[1]
        with jax.ensure_compile_time_eval():
            matrix = np.array(jax.image.resize(np.eye(old), (round(old * scale), old), "cubic"))
        taps = np.argsort(matrix == 0, stable=True)[:, : np.count_nonzero(matrix, 1).max()]
        weights = np.take_along_axis(matrix, taps, 1).astype(np.float32)
        terms = (
            images[:, at] * weight[:, None] for at, weight in zip(taps.T, weights.T, strict=True)
        )
        images = lax.optimization_barrier(reduce(jnp.add, terms)).swapaxes(1, 2)
    return images.astype(given)
