"""Pre-training of a fusion on simulated and real artifacts, with no human rating."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from jmriqa import devices
from jmriqa.artifacts import KINDS
from jmriqa.networks import tissue
from jmriqa.networks.fusion import Fusion
from jmriqa.output.progress import Progress
from jmriqa.slices import BEST, WORST, TissueRamp
from jmriqa.training.example_feed import feeding
from jmriqa.training.examples import PARENTS, Example, ExampleMaker
from jmriqa.training.loop import Trainer, compute_dtype

OUTPUTS = 2 + 2 * len(KINDS)
"""The quality, the logit of not being anatomy, each kind's logit, and each kind's severity."""


def example_loss(outputs: Array, batch: Example, weights: ConfigDict) -> Array:
    quality, foreign = outputs[:, 0], outputs[:, 1]
    logits, severities = jnp.split(outputs[:, 2:], 2, axis=1)

    def drop(values: Array) -> Array:
        families = values.reshape(-1, len(PARENTS))
        return (families[:, np.array(PARENTS)] - families).ravel()

    error = quality - (BEST - WORST) * batch.quality
    error = jnp.where(batch.real, jnp.maximum(error, 0), error)
    # From severity 0.4 an artifact is to be named, and under 0.1 it is not.
    present = jnp.clip((batch.severities - 0.1) / 0.3, 0, 1)
    terms = {
        "quality": optax.huber_loss(error, delta=0.5),
        # Good scans are not all equally good, so a difference is the more reliable label.
        "difference": optax.huber_loss(drop(error), delta=0.3),
        "order": (drop(batch.quality) > 0.04) * jax.nn.softplus(-drop(quality) / 0.15),
        "twins": (drop(batch.quality) == 0) * jnp.abs(drop(quality)),
        "naming": optax.sigmoid_binary_cross_entropy(logits, present).sum(1),
        "severity": (present * (severities - batch.severities) ** 2).sum(1) * (1 - batch.real),
    }
    of_anatomy = batch.anatomy * sum(weights[name] * term for name, term in terms.items())
    telling = optax.sigmoid_binary_cross_entropy(foreign, 1 - batch.anatomy)
    return (of_anatomy + weights.anatomy * telling).mean()


def learn_artifacts(
    fusion: Fusion, maker: ExampleMaker, settings: ConfigDict, folder: Path
) -> None:
    """Train `fusion`, which has `OUTPUTS`. BatchNorm keeps ImageNet's statistics."""

    def faster_head(steps: nnx.State, _: Any) -> nnx.State:
        def scaled(path: tuple, step: nnx.Variable) -> nnx.Variable:
            gain = 1 if path[0] == "backbones" else settings.head_gain
            return jax.tree.map(lambda values: gain * values, step)

        return nnx.map_state(scaled, steps)

    updates = sum(length for length, _ in settings.cycles)
    rate = optax.sgdr_schedule(
        {"init_value": 0, "peak_value": peak, "warmup_steps": length // 20, "decay_steps": length}
        for length, peak in settings.cycles
    )
    optimiser = optax.chain(
        optax.clip_by_global_norm(1),
        optax.adamw(rate, b2=0.99, weight_decay=0.01),
        optax.stateless(faster_head),
    )
    dtype = compute_dtype(settings.dtype)

    def loss(network: Fusion, batch: Example) -> Array:
        outputs = tissue.pool(network, jnp.asarray(batch.image, dtype), TissueRamp()).outputs
        return example_loss(outputs, batch, settings.loss)

    trainer = Trainer(fusion, loss, optimiser, len(PARENTS))
    progress = Progress("pre-training", updates)
    with feeding(maker, updates, settings.processes or devices.cores()) as batch_at:
        nnx.update(fusion, trainer.run(batch_at, updates, folder, progress))
