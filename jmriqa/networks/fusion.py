"""Several backbones on one input, feeding one linear output."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jmriqa.errors import InputError
from jmriqa.networks.layers import Backbone, blank

MODES = ("sum", "add")
COMMON_WIDTH = 512


class Fusion(nnx.Module):
    """In mode `sum` each backbone has a linear head and the outputs are summed, which is one head
    on the concatenation. In mode `add` each is first projected to a common width and added."""

    def __init__(self, backbones: Sequence[Backbone], mode: str = "sum", outputs: int = 1) -> None:
        if mode not in MODES:
            raise InputError(f"the fusion mode is {mode!r}, but must be one of {MODES}")
        if not backbones:
            raise InputError("a fusion needs at least one backbone")
        self.backbones = nnx.List(backbones)
        self.mode = mode
        width = sum(backbone.widths[-1] for backbone in backbones)
        sizes = [width, outputs] if mode == "sum" else [width, COMMON_WIDTH, outputs]
        self.kernels = nnx.List(
            [nnx.Param(blank(*sizes[i : i + 2])) for i in range(len(sizes) - 1)]
        )
        self.bias = nnx.Param(blank(outputs))

    def start_head(self, seed: int, bias: float | np.ndarray, gain: float = 1.0) -> None:
        """Give the head Glorot's initial weights, times `gain`."""
        rng = np.random.default_rng(seed)
        for kernel in self.kernels:
            shape = kernel.get_value().shape
            limit = gain * np.sqrt(6 / sum(shape))
            kernel.set_value(rng.uniform(-limit, limit, shape).astype(np.float32))
        self.bias.set_value(np.full(self.bias.get_value().shape, bias, np.float32))

    def maps(self, images: Array, singly: bool = False) -> list[list[Array]]:
        """Images (batch, rows, cols) in [0, 1] -> each backbone's three maps."""
        return [backbone(images[..., None], singly) for backbone in self.backbones]

    def head(self, features: Array) -> Array:
        """The outputs for concatenated features, pooled or not."""
        for kernel in self.kernels:
            features = jnp.dot(features, kernel.get_value(), precision="highest")
        return features + self.bias.get_value()

    def cells(self, maps: list[list[Array]]) -> Array:
        """The outputs at every position of the last maps, which must be of one size."""
        return self.head(jnp.concatenate([own[-1] for own in maps], -1).astype(jnp.float32))

    def __call__(self, images: Array) -> Array:
        return self.head(average(self.maps(images)))


def average(maps: list[list[Array]]) -> Array:
    """The paper's features: the last maps, globally averaged and concatenated."""
    return jnp.concatenate([own[-1].astype(jnp.float32).mean((1, 2)) for own in maps], -1)
