"""The optimisation loop: data-parallel, with progress, and able to go on after a kill."""

import math
import shutil
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import nnx
from jax import Array
from jax.sharding import Sharding

from jmriqa import devices
from jmriqa.errors import InputError
from jmriqa.networks.fusion import Fusion
from jmriqa.output.progress import Progress
from jmriqa.storage import replacing

CHECKPOINT_SECONDS = 120.0
Loss = Callable[[Fusion, Any], Array]
Optimiser: TypeAlias = optax.GradientTransformation


def compute_dtype(name: str) -> Any:
    """The type of the activations. The weights and their updates stay float32."""
    if name not in ("auto", "float32", "bfloat16"):
        raise InputError(f"train.dtype must be auto, float32 or bfloat16, not {name!r}")
    if name == "auto":
        name = "float32" if devices.on_cpu() else "bfloat16"
    return jnp.dtype(name)


def queued_steps() -> int:
    """A GPU needs its next steps queued to stay busy. On a CPU they would only take memory."""
    return 0 if devices.on_cpu() else 2


@lru_cache(1)
def _jitted_update(
    graph: nnx.GraphDef, trees: tuple, loss: Loss, optimiser: Optimiser, whole: Sharding
) -> Callable:
    """Successive trainers of one network, loss and optimiser share it, and so compile once.

    It takes flat lists, since flattening the trees takes about as long as a GPU's whole update.
    """

    def update(state: list[Array], fixed: list[Array], batch: Any) -> tuple[list[Array], Array]:
        (params, moments), rest = map(jax.tree.unflatten, trees, (state, fixed))
        value, grads = jax.value_and_grad(
            lambda params: loss(nnx.merge(graph, params, rest, copy=True), batch)
        )(params)
        updates, moments = optimiser.update(grads, moments, params)
        return jax.tree.leaves((optax.apply_updates(params, updates), moments)), value

    return jax.jit(update, donate_argnums=0, out_shardings=whole)


class Trainer:
    """Holds a fusion's weights on the devices, and updates them batch by batch."""

    def __init__(
        self,
        fusion: Fusion,
        loss: Loss,
        optimiser: Optimiser,
        batch_size: int,
        trained: Any = nnx.Param,
    ) -> None:
        self.split, self.whole = devices.shardings(math.gcd(batch_size, jax.local_device_count()))
        graph, *states = nnx.split(fusion, trained, ...)
        params, fixed = jax.device_put(states, self.whole, may_alias=False)
        moments = jax.device_put(jax.jit(optimiser.init)(params), self.whole)
        self._state, self._tree = jax.tree.flatten((params, moments))
        self._fixed, tree = jax.tree.flatten(fixed)
        self._update = _jitted_update(graph, (self._tree, tree), loss, optimiser, self.whole)
        self._seen: set[tuple] = set()
        self.losses: list[float] = []
        """The loss at each update of `run`."""

    @property
    def params(self) -> nnx.State:
        return jax.device_get(jax.tree.unflatten(self._tree, self._state)[0])

    def step(self, batch: Any) -> Array:
        """Start an update, and return its loss without waiting for it."""
        batch = jax.device_put(batch, self.split)
        with devices.compilation_on_disk() if self._is_new(batch) else nullcontext():
            self._state, value = self._update(self._state, self._fixed, batch)
        return value

    def _is_new(self, batch: Any) -> bool:
        shapes = tuple(leaf.shape for leaf in jax.tree.leaves(batch))
        new = shapes not in self._seen
        self._seen.add(shapes)
        return new

    def run(
        self, batch_at: Callable[[int], Any], steps: int, folder: Path, progress: Progress
    ) -> nnx.State:
        """Train to `steps`, from the checkpoint in `folder` if there is one.

        `batch_at` must depend on the step alone, so that a resumed run ends as an unbroken one.
        """
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        pending: deque[Array] = deque()
        with ocp.CheckpointManager(folder.resolve(), options=options) as manager, progress:
            if start := manager.latest_step() or 0:
                self._state = manager.restore(start, args=ocp.args.StandardRestore(self._state))
                progress.skip(start)
            record = folder / "losses.npy"
            self.losses = np.load(record)[:start].tolist() if record.exists() else [np.nan] * start
            saved, batch = time.monotonic(), batch_at(start)
            for done in range(start + 1, steps + 1):
                pending.append(self.step(batch))
                batch = batch_at(done) if done < steps else None
                due = time.monotonic() - saved >= CHECKPOINT_SECONDS
                while len(pending) > (0 if due or done == steps else queued_steps()):
                    self._record(float(pending.popleft()), progress)
                # A run too short for any checkpoint is not worth a last one.
                if due or (done == steps and manager.latest_step()):
                    with replacing(record) as scratch:
                        np.save(scratch, self.losses)
                    manager.save(done, args=ocp.args.StandardSave(self._state))
                    saved = time.monotonic()
        return self.params

    def _record(self, loss: float, progress: Progress) -> None:
        self.losses.append(loss)
        if not math.isfinite(loss):
            raise InputError(
                f"the loss became {loss} at update {len(self.losses)}. Lower the learning rate in "
                "--config.train, and use a new work folder"
            )
        progress.advance(loss=loss)


def discard_checkpoints(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
