"""A trained fusion, rewritten into its fastest form for scoring."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jmriqa.devices import on_cpu
from jmriqa.networks import ops, tissue, winograd
from jmriqa.networks.fast.quantise import Int8Conv, candidates
from jmriqa.networks.fusion import Fusion
from jmriqa.networks.layers import Conv, Stem
from jmriqa.networks.mobilenet import InvertedResidual
from jmriqa.slices import Arrays, TissueRamp


class WinogradConv(nnx.Module):
    """A 3×3 convolution whose kernel is transformed once, not at every pass."""

    def __init__(self, conv: Conv, input_size: int) -> None:
        self.conv, kernel = conv, conv.folded()[0]
        # Tiles of 6 repay their larger kernel only where they fill a map at stride 4 or 8 exactly.
        large = kernel.shape[2] <= 128 and input_size % (6 * 8) == 0
        self.tiling = winograd.Tiling(3 if conv.stride == 2 else 6 if large else 4, conv.stride)
        self.prepared = nnx.Param(winograd.prepare(kernel, self.tiling))

    def __call__(self, x: Array) -> Array:
        prepared = self.prepared.get_value()
        if x.dtype != prepared.dtype or not winograd.pays(x.shape, prepared.shape[-1], self.tiling):
            return self.conv(x)
        return self.conv.finish(winograd.conv_prepared(x, prepared, self.tiling))


class WideWinogradConv(nnx.Module):
    """The same for the widest layers, whose maps are about a 32nd of the input's side."""

    def __init__(self, conv: Conv, input_size: int) -> None:
        kernel, bias = conv.folded()
        # Four tiles a side fill the vector registers, and keep the prepared kernel small.
        self.tiling = winograd.Tiling(min(max(-(-input_size // (32 * 4)), 2), 4))
        self.prepared = nnx.Param(winograd.prepare(kernel.swapaxes(2, 3), self.tiling))
        self.bias = nnx.Param(np.zeros(1, np.float32) if bias is None else bias)
        self.activation = conv.activation

    def __call__(self, x: Array) -> Array:
        y = winograd.conv_wide(x.astype(jnp.float32), self.prepared.get_value(), self.tiling)
        y = (y + self.bias.get_value()).astype(x.dtype)
        return self.activation(y) if self.activation else y


class GreyStem(nnx.Module):
    """A stem for some sizes of input, with its grey kernel and its borders worked out once.

    A pooled one gives a map with a margin of -inf, so that the pooling need not copy it to pad it.
    """

    def __init__(self, stem: Stem, sizes: Sequence[int]) -> None:
        kernel, bias = jax.device_get(stem.folded())
        self.sizes, self.biases = tuple(sizes), nnx.List[nnx.Param]()
        margin = (0, 0), *np.multiply(ops.ONE, stem.pooled), (0, 0)
        for size in sizes:
            grey, border = stem.for_grey(kernel, (size, size))
            border += 0 if bias is None else bias
            self.biases.append(nnx.Param(np.pad(border, margin, constant_values=-np.inf)))
        self.kernel = nnx.Param(grey)
        self.padding = ((stem.padding[0][0] + stem.stride * stem.pooled,) * 2,) * 2
        self.stride, self.pooled, self.activation = stem.stride, stem.pooled, stem.activation

    def __call__(self, x: Array) -> Array:
        padded = jax.lax.optimization_barrier(ops.pad(x, self.padding))
        y = ops.conv(padded, self.kernel.get_value().astype(x.dtype), self.stride, ops.NONE)
        y += self.biases[self.sizes.index(x.shape[1])].get_value().astype(x.dtype)
        y = ops.max_pool(y, 3, 2) if self.pooled else y
        y = self.activation(y) if self.activation else y
        # Without a barrier, XLA would pool again for each later use of the map.
        return jax.lax.optimization_barrier(y) if self.pooled else y


class PaddedEarly(nnx.Module):
    """A MobileNet block that pads its thin input, to save copying the wide map after it.

    The first layer's bias becomes the weights of a channel of ones, so the padding stays zero.
    """

    @staticmethod
    def pays(block: InvertedResidual) -> bool:
        """The later blocks' maps are so small that their padding would be much of the work."""
        inputs = block.convs[0].kernel.get_value().shape[2]
        return on_cpu() and len(block.convs) == 3 and inputs <= 32

    def __init__(self, block: InvertedResidual) -> None:
        self.expand, self.depthwise, self.project = block.convs
        kernel, bias = self.expand.folded()
        self.expand.kernel = nnx.Param(np.concatenate([kernel, bias.reshape(1, 1, 1, -1)], 2))
        self.expand.bias = None

    def __call__(self, x: Array) -> Array:
        wide = self.expand(ops.pad(jnp.concatenate([x, jnp.ones_like(x[..., :1])], -1), ops.ONE))
        taps = self.depthwise.folded()[0].reshape(9, -1).astype(x.dtype)
        y = ops.depthwise_of_padded(wide, taps, self.depthwise.stride)
        y = self.project(self.depthwise.finish(y))
        return x + y if x.shape == y.shape else y


def _for_scoring(fusion: Fusion, sizes: Sequence[int], int8_steps: Arrays | None) -> Fusion:
    """A copy with BatchNorm folded and, given the result of `calibrate`, int8 layers."""
    copy = nnx.clone(fusion)
    for node in [node for _, node in nnx.iter_graph(copy) if isinstance(node, Conv)]:
        node.fold()
    for name, parent, attribute, conv in candidates(copy):
        shape = conv.kernel.get_value().shape
        if int8_steps:
            setattr(parent, attribute, Int8Conv(conv, *int8_steps[name]))
        elif ops.suits_winograd(shape, conv.padding) and shape[2] * conv.stride <= 256:
            setattr(parent, attribute, WinogradConv(conv, sizes[-1]))
        elif ops.suits_winograd(shape, conv.padding) and conv.stride == 1:
            setattr(parent, attribute, WideWinogradConv(conv, sizes[-1]))
    nodes = dict(nnx.iter_graph(copy))
    for path, node in nodes.items():
        if isinstance(node, Stem):
            own = [round(size * copy.scales[int(str(path[1]))]) for size in sizes]
            setattr(nodes[path[:-1]], str(path[-1]), GreyStem(node, own))
        elif isinstance(node, InvertedResidual) and PaddedEarly.pays(node):
            setattr(nodes[path[:-1]], str(path[-1]), PaddedEarly(node))
    return copy


@lru_cache(4)
def _jitted(graph: nnx.GraphDef, tree: Any, ramp: TissueRamp | None, dtype: Any) -> Any:
    """Fusions of one structure share it, as do those of an experiment's splits."""

    def run(weights: list[Array], images: Array) -> tuple[Array, ...]:
        fusion = nnx.merge(graph, jax.tree.unflatten(tree, weights))
        singly = on_cpu() and jax.local_device_count() == 1 and len(images) > 1
        singly = (
            singly and images.shape[1] > 128
        )  # The maps of smaller ones fit the cache together.
        return tissue.read(fusion, images.astype(dtype), ramp, singly)

    return jax.jit(run)


def forward_pass(
    fusion: Fusion,
    sizes: Sequence[int],
    ramp: TissueRamp | None,
    int8_steps: Arrays | None,
    dtype: Any,
) -> tuple[list[np.ndarray], Any]:
    """The prepared weights, and `tissue.read` as a jitted function of them and a batch."""
    graph, state = nnx.split(_for_scoring(fusion, sizes, int8_steps))
    weights, tree = jax.tree.flatten(state)
    return jax.device_get(weights), _jitted(graph, tree, ramp, jnp.dtype(dtype))
