"""The layers that all backbones share.

A new layer holds only the shapes of its weights, and cannot run until they are loaded.
"""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array, lax

from jmriqa.networks import ops

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SYMMETRIC = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
Normalisation = tuple[tuple[float, ...], tuple[float, ...]]


def blank(*shape: int) -> Any:
    return jax.ShapeDtypeStruct(shape, np.float32)


def relu(x: Array) -> Array:
    return jax.nn.relu(x)


def relu6(x: Array) -> Array:
    return jax.nn.relu6(x)


def through(layers: Iterable[Callable[[Array], Array]], x: Array) -> Array:
    for layer in layers:
        x = layer(x)
    return x


class Norm(nnx.Module):
    """BatchNorm. In training it stores the batch's own statistics, for the trainer to pool."""

    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.scale = nnx.Param(blank(width))
        self.bias = nnx.Param(blank(width))
        self.mean = nnx.BatchStat(blank(width))
        self.var = nnx.BatchStat(blank(width))
        self.eps = eps
        self.use_running_average = True

    def affine(self) -> tuple[Any, Any]:
        """The layer as one factor and one offset, by its running statistics."""
        factor = self.scale.get_value() * (self.var.get_value() + self.eps) ** -0.5
        return factor, self.bias.get_value() - self.mean.get_value() * factor

    def __call__(self, x: Array) -> Array:
        if self.use_running_average:
            factor, offset = self.affine()
            return x * factor.astype(x.dtype) + offset.astype(x.dtype)
        y, mean, var = ops.standardise(x, self.scale.get_value(), self.bias.get_value(), self.eps)
        self.mean.set_value(mean)
        self.var.set_value(var)
        return y


class Conv(nnx.Module):
    """A convolution, then BatchNorm (or a bias, if `eps` is None), then an activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int | ops.Pair = 1,
        stride: int = 1,
        *,
        padded: bool = True,
        eps: float | None = 1e-5,
        bias: bool = True,
        activation: Callable[[Array], Array] | None = relu,
    ) -> None:
        rows, cols = (size, size) if isinstance(size, int) else size
        self.kernel = nnx.Param(blank(rows, cols, inputs, outputs))
        self.norm = nnx.data(None if eps is None else Norm(outputs, eps))
        self.bias = nnx.data(nnx.Param(blank(outputs)) if eps is None and bias else None)
        self.stride = stride
        self.padding = ((rows // 2 * padded,) * 2, (cols // 2 * padded,) * 2)
        self.activation = activation

    def folded(self) -> tuple[Any, Any]:
        """The kernel and bias with BatchNorm's running statistics folded in."""
        kernel = self.kernel.get_value()
        if self.norm is None:
            return kernel, None if self.bias is None else self.bias.get_value()
        factor, offset = self.norm.affine()
        return kernel * factor, offset

    def fold(self) -> None:
        """Fold BatchNorm into the kernel, so that scoring need not do it at every call."""
        if self.norm is not None:
            kernel, bias = self.folded()
            self.kernel, self.bias, self.norm = nnx.Param(kernel), nnx.Param(bias), None

    def convolve(self, x: Array, kernel: Array) -> Array:
        return ops.conv(x, kernel.astype(x.dtype), self.stride, self.padding)

    def __call__(self, x: Array) -> Array:
        if self.norm is not None and not self.norm.use_running_average:
            return self.activate(self.norm(self.convolve(x, self.kernel.get_value())))
        return self.finish(self.convolve(x, self.folded()[0]))

    def finish(self, y: Array) -> Array:
        """The bias and the activation, after a convolution with the folded kernel."""
        bias = self.folded()[1]
        return self.activate(y if bias is None else y + bias.astype(y.dtype))

    def activate(self, y: Array) -> Array:
        return self.activation(y) if self.activation else y


class Depthwise(Conv):
    def __init__(self, width: int, stride: int) -> None:
        super().__init__(1, width, 3, stride, activation=relu6)

    def convolve(self, x: Array, kernel: Array) -> Array:
        return ops.depthwise(x, kernel.astype(x.dtype), self.stride)


class Stem(Conv):
    """A first convolution, with RGB weights, that takes one grey channel in [0, 1].

    It equals copying the channel three times, normalising each and then padding with zeros. No mean
    is subtracted from the padding, so the offset from the means varies along the border.
    If `pooled`, ResNet's max pooling follows.
    """

    def __init__(
        self,
        outputs: int,
        size: int,
        normalisation: Normalisation,
        pooled: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(3, outputs, size, 2, **options)
        self.normalisation, self.pooled = normalisation, pooled

    def __call__(self, x: Array) -> Array:
        y = super().__call__(x)
        return ops.max_pool(y, 3, 2, padding=1) if self.pooled else y

    def for_grey(self, kernel: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
        """The kernel for one channel, and the offset from the means for this input shape."""
        mean, std = (np.array(values, np.float32)[:, None] for values in self.normalisation)
        offset = (kernel * (-mean / std)).sum(2)
        border = ops.conv_of_ones(shape, offset, self.stride, self.padding)
        return (kernel / std).sum(2, keepdims=True), border

    def convolve(self, x: Array, kernel: Array) -> Array:
        grey, border = self.for_grey(kernel, x.shape[1:3])
        return super().convolve(x, grey) + border.astype(x.dtype)


class Backbone(nnx.Module):
    """An ImageNet network without its classifier."""

    architecture: str
    widths: tuple[int, ...]
    """The channels of the maps that `__call__` returns."""

    def to_stride_8(self, x: Array) -> Array:
        """Grey images (batch, rows, cols, 1) in [0, 1] -> the map at stride 8."""
        raise NotImplementedError

    def from_stride_8(self, x: Array) -> list[Array]:
        """The map at stride 8 -> those at strides 16 and 32."""
        raise NotImplementedError

    def __call__(self, x: Array, singly: bool = False) -> list[Array]:
        """All the maps. `singly` takes one image at a time through the large, early layers."""
        early = self.to_stride_8
        x = lax.map(lambda one: early(one[None])[0], x) if singly else early(x)
        return [x, *self.from_stride_8(x)]
