"""The compiled forward pass, fed from all cores."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from jmriqa import devices
from jmriqa.scoring.head import Readings
from jmriqa.scoring.preprocess import Framed, Preprocessing
from jmriqa.scoring.programs import Programs
from jmriqa.slices import Spacing, TissueRamp, magnitude

if TYPE_CHECKING:
    from jmriqa.networks.fusion import Fusion

MAP_SIDE = 12
GPU_BATCH = 32
# On a CPU a few slices share the reading of the late layers' large kernels. More pixels would pass
# 32 MB of activations, from where malloc takes fresh pages for every pass.
CPU_BATCH, CPU_PIXELS = 12, 300_000
# Each pass in flight holds its own activations. XLA spreads each over further cores by itself.
MAX_THREADS = 8
QUEUED_AT_ONCE = 96
"""Slices. Another caller's come after so many."""
Slice = tuple[np.ndarray, Spacing]
Row = tuple[np.ndarray, ...]
"""A slice's features, its outputs and its map."""


class Engine:
    """Runs a fusion over slices, in two sizes of batch for each size of input.

    It pools by a tissue `ramp`, or without one by the paper's plain average. Given a `key` for
    all its arguments, it keeps its programs on disk, and calls `network` only to make new ones.
    """

    def __init__(
        self,
        network: Callable[[], "Fusion"],
        preprocessing: Preprocessing,
        ramp: TissueRamp | None = None,
        *,
        int8_steps: dict[str, np.ndarray] | None = None,
        dtype: Any = "float32",
        key: str = "",
    ) -> None:
        def prepare() -> tuple[list[np.ndarray], Any]:
            from jmriqa.networks.fast.inference import forward_pass

            return forward_pass(network(), preprocessing.sizes, ramp, int8_steps, dtype)

        self._preprocess, self._ramp, self._programs = preprocessing, ramp, Programs(prepare, key)
        # All callers share it, so that their passes in flight are bounded together. With one more
        # than there are cores, the network has work while a pass frames its slices.
        self._pool = ThreadPoolExecutor(min(devices.cores() + 1, MAX_THREADS))
        self.memory = 0
        """So many of the latest slices are remembered, and not passed through the network again."""
        self._recent: dict[tuple, Row] = {}

    def _batches(self, side: int) -> tuple[int, int]:
        each = max(1, min(CPU_BATCH, CPU_PIXELS // side**2)) if devices.on_cpu() else GPU_BATCH
        return self._programs.devices, self._programs.devices * each

    def warm_up(self) -> None:
        """Compile now, so that a timing does not include it."""
        for side in self._preprocess.sizes:
            for count in self._batches(side):
                self._programs.ready((count, side, side))

    def _batch_sizes(self, sides: np.ndarray) -> list[int]:
        """For each input. The few that are left over from full batches take the small one."""
        counts = np.empty_like(sides)
        for side in np.unique(sides).tolist():
            (small, full), alike = self._batches(side), np.flatnonzero(sides == side)
            rest = len(alike) % full
            few = rest <= max(small, full // 2 * (self._programs.devices == 1))
            counts[alike] = full
            counts[alike[len(alike) - rest * few :]] = small
        return counts.tolist()

    def _pass(self, count: int, slices: dict[tuple, Slice]) -> dict[tuple, Row]:
        framed = [self._preprocess(*one) for one in slices.values()]
        images = [one.image for one in framed]
        results = self._programs(np.stack(images + images[:1] * (count - len(images))))
        return {
            key: (features, outputs, self._local(one, *maps))
            for key, one, features, outputs, *maps in zip(slices, framed, *results, strict=False)
        }

    def _read(self, slices: list[Slice]) -> list[Row]:
        sides = [int(self._preprocess.bounds(magnitude(one), own)[2]) for one, own in slices]
        names = map(_name, slices) if self.memory else range(len(slices))
        # The size of a batch changes the last digits, and the memory must change nothing.
        keys = list(zip(self._batch_sizes(np.array(sides)), sides, names, strict=True))
        rows = self._recent.copy()
        waiting = defaultdict(list)
        for key, one in dict(zip(keys, slices, strict=True)).items():
            if key not in rows:
                waiting[key[:2]].append((key, one))
        passes = [
            (count, dict(alike[start : start + count]))
            for (count, _), alike in waiting.items()
            for start in range(0, len(alike), count)
        ]
        for found in self._pool.map(lambda own: self._pass(*own), passes):
            rows |= found
        if self.memory:
            self._recent = dict([*(self._recent | rows).items()][-self.memory :])
        return [rows[key] for key in keys]

    def _local(self, framed: Framed, *maps: np.ndarray) -> np.ndarray:
        if not self._ramp:
            return np.empty((0, 0), np.float32)
        local, weight = (framed.map_back(one, MAP_SIDE) for one in maps)
        return np.where(weight > 0.3 * self._ramp.weights[-1], local, np.nan)

    def __call__(self, slices: Sequence[np.ndarray], spacings: Sequence[Spacing] = ()) -> Readings:
        given, rows = list(zip(slices, spacings or [None] * len(slices), strict=True)), []
        for start in range(0, len(given), QUEUED_AT_ONCE):
            rows += self._read(given[start : start + QUEUED_AT_ONCE])
        features, outputs, local = map(np.stack, zip(*rows, strict=True))
        return Readings(features, outputs, local, np.array([min(one.shape) for one in slices]))


def _name(given: Slice) -> tuple:
    pixels, spacing = given
    return hashlib.sha256(pixels.tobytes()).digest(), pixels.dtype, pixels.shape, spacing
