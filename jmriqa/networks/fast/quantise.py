"""Calibrated int8 convolutions."""

from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jmriqa.networks import ops
from jmriqa.networks.fusion import Fusion
from jmriqa.networks.layers import Conv
from jmriqa.slices import Arrays

# The margin above the largest value seen in calibration, for images unlike those.
HEADROOM = 1.25


class Int8Conv(nnx.Module):
    """A convolution of inputs that are never negative, and so can use all 256 levels."""

    def __init__(self, conv: Conv, step: np.ndarray, mean: np.ndarray) -> None:
        kernel, bias = conv.folded()
        # A step for each input channel costs nothing once it is folded into the kernel.
        scaled = kernel * step[:, None]
        unit = np.maximum(np.abs(scaled).max((0, 1, 2)), 1e-20) / 127
        levels = np.rint(scaled / unit)
        totals = levels.sum((0, 1))
        # Correct the bias for the shift by 128, and for the kernel's rounding at the mean input.
        drift = mean @ kernel.sum((0, 1)) - (mean / step) @ totals * unit
        self.gain = nnx.Param(1 / step)
        self.kernel = nnx.Param(levels.astype(np.int8))
        self.unit = nnx.Param(unit)
        self.bias = nnx.Param(128 * totals.sum(0) * unit + drift + (0 if bias is None else bias))
        self.stride, self.padding, self.activation = conv.stride, conv.padding, conv.activation

    def __call__(self, x: Array) -> Array:
        levels = (jnp.minimum(jnp.rint(x * self.gain.get_value()), 255) - 128).astype(jnp.int8)
        padded = ops.pad(levels, self.padding, -128)
        sums = ops.conv(padded, self.kernel.get_value(), self.stride, ops.NONE)
        y = sums * self.unit.get_value() + self.bias.get_value()
        return self.activation(y) if self.activation else y


class _Watched(nnx.Module):
    def __init__(self, conv: Conv) -> None:
        self.conv = conv
        self.seen = nnx.Intermediate(jnp.zeros((2, conv.kernel.get_value().shape[2])))

    def __call__(self, x: Array) -> Array:
        self.seen.set_value(jnp.stack([x.max((0, 1, 2)), x.mean((0, 1, 2))]))
        return self.conv(x)


def candidates(fusion: Fusion) -> Iterator[tuple[str, nnx.Module, str, Conv]]:
    """The layers worth quantising, each with its path, and its parent and name there.

    MobileNet's thin layers are bound by memory and gain nothing. Stems see the faint noise that
    the score depends on.
    """
    nodes = dict(nnx.iter_graph(fusion))
    for path, node in nodes.items():
        if type(node) is Conv and nodes[path[:2]].architecture != "mobilenet_v2":
            yield ".".join(map(str, path)), nodes[path[:-1]], str(path[-1]), node


def _steps(peak: np.ndarray) -> np.ndarray:
    """The floor keeps a channel that was quiet in calibration from clipping later."""
    return np.maximum(peak, max(np.median(peak), peak.max() / 8, 1e-6)) * (HEADROOM / 255)


def calibrate(fusion: Fusion, images: Iterable[np.ndarray]) -> Arrays:
    """For each layer to quantise, the step and the mean of each input channel over `images`."""
    watched = nnx.clone(fusion)
    names = []
    for name, parent, attribute, conv in candidates(watched):
        setattr(parent, attribute, _Watched(conv))
        names.append(name)
    graph, state = nnx.split(watched)

    @jax.jit
    def look(state: nnx.State, image: Array) -> dict[str, Array]:
        network = nnx.merge(graph, state, copy=True)
        network.maps(image[None])
        return {
            ".".join(map(str, path)): node.seen.get_value()
            for path, node in nnx.iter_graph(network)
            if isinstance(node, _Watched)
        }

    state = jax.device_put(state)
    looks = [jax.device_get(look(state, image)) for image in images]
    stacked = {name: np.stack([one[name] for one in looks]) for name in names}
    return {
        name: np.stack([_steps(s[:, 0].max(0)), s[:, 1].mean(0)]) for name, s in stacked.items()
    }
