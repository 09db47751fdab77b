"""DenseNet-201 (Huang et al. 2017)."""

import jax.numpy as jnp
from flax import nnx
from jax import Array

from jmriqa.networks.layers import IMAGENET, Backbone, Conv, Norm, Stem, relu, through
from jmriqa.networks.ops import average_pool

GROWTH = 32


class DenseLayer(nnx.Module):
    def __init__(self, inputs: int) -> None:
        self.norm1 = Norm(inputs)
        self.conv1 = Conv(inputs, 4 * GROWTH)
        self.conv2 = Conv(4 * GROWTH, GROWTH, 3, eps=None, bias=False, activation=None)

    def __call__(self, x: Array) -> Array:
        return jnp.concatenate([x, self.conv2(self.conv1(relu(self.norm1(x))))], -1)


class DenseNet201(Backbone):
    architecture = "densenet201"

    def __init__(self) -> None:
        self.stem = Stem(64, 7, IMAGENET, pooled=True)
        self.blocks = nnx.List[nnx.List[DenseLayer]]()
        self.norms = nnx.List[Norm]()
        self.transitions = nnx.List[Conv]()
        width = 64
        for depth in (6, 12, 48, 32):
            if self.blocks:
                halve = Conv(width, width // 2, eps=None, bias=False, activation=None)
                self.transitions.append(halve)
                width //= 2
            self.blocks.append(nnx.List([DenseLayer(width + i * GROWTH) for i in range(depth)]))
            width += depth * GROWTH
            self.norms.append(Norm(width))
        self.widths = (512, 1792, 1920)

    def _block(self, index: int, x: Array) -> Array:
        if index:
            # Both are linear, so pooling first gives the same for a quarter of the work.
            x = self.transitions[index - 1](average_pool(x, 2, 2))
        return relu(self.norms[index](through(self.blocks[index], x)))

    def to_stride_8(self, x: Array) -> Array:
        return self._block(1, self._block(0, self.stem(x)))

    def from_stride_8(self, x: Array) -> list[Array]:
        x = self._block(2, x)
        return [x, self._block(3, x)]
