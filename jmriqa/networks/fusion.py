"""Several backbones on one input, feeding one linear output."""

from collections.abc import Sequence
from functools import partial, reduce

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jmriqa.errors import InputError
from jmriqa.networks import ops
from jmriqa.networks.layers import Backbone, blank

MODES = ("sum", "add")
COMMON_WIDTH = 512
_exact_dot = partial(jnp.dot, precision="highest")


class Fusion(nnx.Module):
    """In mode `sum` each backbone has a linear head and the outputs are summed, which is one head
    on the concatenation. In mode `add` each is first projected to a common width and added.

    Each backbone sees the input shrunk by its own one of `scales`, which are 1 unless given.
    With `statistics`, the head takes the features of `tissue.pool` instead of plain averages.
    """

    def __init__(
        self,
        backbones: Sequence[Backbone],
        mode: str = "sum",
        outputs: int = 1,
        scales: Sequence[float] = (),
        statistics: bool = False,
    ) -> None:
        if mode not in MODES:
            raise InputError(f"the fusion mode is {mode!r}, but must be one of {MODES}")
        if not backbones:
            raise InputError("a fusion needs at least one backbone")
        self.backbones = nnx.List(backbones)
        self.mode = mode
        self.scales = tuple(scales) or (1.0,) * len(backbones)
        width = sum(backbone.widths[-1] for backbone in backbones)
        if statistics:
            width = 2 * sum(sum(backbone.widths[-2:]) for backbone in backbones)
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
        """Images (batch, rows, cols) in [0, 1] -> each backbone's maps."""
        found = []
        for backbone, scale in zip(self.backbones, self.scales, strict=True):
            own = images if scale == 1 else ops.shrink(images, scale)
            found.append(backbone(own[..., None], singly))
        return found

    def kernel(self) -> Array:
        """(features, outputs): the whole head as one matrix."""
        return reduce(_exact_dot, [kernel.get_value() for kernel in self.kernels])

    def head(self, features: Array) -> Array:
        """The outputs for pooled and concatenated features."""
        kernels = [kernel.get_value() for kernel in self.kernels]
        return reduce(_exact_dot, kernels, features) + self.bias.get_value()

    def __call__(self, images: Array) -> Array:
        return self.head(average(self.maps(images)))


def average(maps: list[list[Array]]) -> Array:
    """The paper's features: the last maps, globally averaged and concatenated."""
    return jnp.concatenate([own[-1].astype(jnp.float32).mean((1, 2)) for own in maps], -1)
