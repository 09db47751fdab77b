"""Solves for a pre-trained network's linear outputs, with its backbones held still.

The pooled features differ widely in mean and spread, so gradient steps alone leave this layer far
from its best, and then it passes a backbone almost no gradient for the artifacts' names.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict
from scipy import optimize

from jmriqa import devices
from jmriqa.networks.fusion import Fusion
from jmriqa.output.progress import Progress
from jmriqa.scoring.engine import Engine
from jmriqa.scoring.preprocess import Framed, Preprocessing, Turn
from jmriqa.slices import Spacing, TissueRamp
from jmriqa.training.artifact_learning import OUTPUTS, example_loss
from jmriqa.training.example_feed import feeding
from jmriqa.training.examples import Example, ExampleMaker


@dataclass(frozen=True)
class _AlreadyFramed(Preprocessing):
    def __call__(self, image: np.ndarray, spacing: Spacing = None) -> Framed:
        return Framed(image.astype(np.float32), Turn(), (0, 0, 1, 1))


def read_examples(fusion: Fusion, maker: ExampleMaker, batches: int) -> Example:
    """Examples that hold their features in place of their images."""
    *small, large = sorted({size for size, _ in maker.settings["batches"]})
    framing = _AlreadyFramed(large, "as_given", max_zoom=1, small_sizes=small)
    engine = Engine(lambda: fusion, framing, TissueRamp())
    rows = []
    with (
        feeding(maker, batches, devices.cores()) as batch_at,
        Progress("reading examples", batches) as progress,
    ):
        for batch in map(batch_at, range(batches)):
            rows.append(batch._replace(image=engine(list(batch.image)).features))
            progress.advance()
    return Example(*map(np.concatenate, zip(*rows, strict=True)))


def solve(
    seen: Example, weights: ConfigDict, penalty: np.ndarray, start: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of least loss, with a penalty for each output on leaving `start`."""
    before = np.pad(start[0], ((0, seen.image.shape[1] - len(start[0])), (0, 0)))
    so_far = jnp.asarray(seen.image @ before + start[1])
    mean, spread = seen.image.mean(0), seen.image.std(0)
    # The floor keeps a channel that was nearly dead here from shouting on other images.
    spread = np.hypot(spread, np.median(spread) / 4)
    batch = jax.device_put(seen._replace(image=(seen.image - mean) / spread))
    shape = len(mean) + 1, before.shape[1]
    # The bias is in larger units, which suits the solver's first steps.
    gain = np.sqrt(len(mean), dtype=np.float32)

    @jax.jit
    @jax.value_and_grad
    def cost(flat: Array, batch: Example) -> Array:
        kernel, bias = jnp.split(flat.reshape(shape), [-1])
        outputs = so_far + batch.image @ kernel + gain * bias
        return example_loss(outputs, batch, weights) + (penalty * kernel**2).sum()

    def in_numpy(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost(flat.astype(np.float32), batch)
        return float(value), np.asarray(gradient, float)

    limit = {"maxiter": 200}
    found = optimize.minimize(
        in_numpy, np.zeros(shape).ravel(), (), "L-BFGS-B", True, options=limit
    )
    kernel, bias = np.split(found.x.reshape(shape), [-1])
    kernel = kernel / spread[:, None]
    bias = start[1] + gain * bias[0] - mean @ kernel
    return (before + kernel).astype(np.float32), bias.astype(np.float32)


def solve_outputs(
    fusion: Fusion, maker: ExampleMaker, first: Fusion, settings: ConfigDict, loss: ConfigDict
) -> None:
    """Start from the outputs of `first`, which has the first of the fusion's backbones."""
    # What is not anatomy is learnt afresh: a shallow network alone tells it badly.
    kept = np.arange(OUTPUTS) != 1
    start = kept * np.asarray(first.kernel()), kept * np.asarray(first.bias.get_value())
    fusion.start_head(0, 0.0)
    seen = read_examples(fusion, maker, settings.count)
    names = "quality", "anatomy", *["artifacts"] * (OUTPUTS - 2)
    penalty = np.array([settings.penalties[name] for name in names], np.float32)
    kernel, bias = solve(seen, loss, penalty, start)
    fusion.kernels[0].set_value(kernel)
    fusion.bias.set_value(bias)
