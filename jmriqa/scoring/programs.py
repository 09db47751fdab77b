"""A network's compiled forward passes, kept on disk so that a warm start needs no Flax."""

import hashlib
import os
import pickle
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from jmriqa import devices
from jmriqa.storage import replacing

KEPT_MODELS = 4
"""The cache keeps those that were used last."""
_PACKAGE = Path(__file__).parents[1]


def _folder(key: str) -> Path | None:
    """For one model, as this very code and JAX compile it for these devices."""
    if not (key and (compiled := devices.compiled_code_folder())):
        return None
    code = [*sorted((_PACKAGE / "networks").rglob("*.py")), *(_PACKAGE / "scoring").glob("*.py")]
    identity = (
        key,
        sorted(file.read_bytes() for file in (*code, _PACKAGE / "slices.py")),
        [(one.device_kind, one.client.platform_version) for one in jax.local_devices()],
        (jax.__version__, np.__version__, jax.config.jax_enable_x64, os.environ.get("XLA_FLAGS")),
    )
    folder = compiled.with_name(f"{compiled.name}-models")
    folder /= hashlib.sha256(pickle.dumps(identity)).hexdigest()[:24]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-KEPT_MODELS]:
            shutil.rmtree(old)
    return folder


def _kept(file: Path, make: Callable[[], Any]) -> Any:
    """The zip's checksum tells a damaged file, which is then made again."""
    with suppress(OSError, BadZipFile, EOFError, KeyError), ZipFile(file) as archive:
        return pickle.loads(archive.read("kept"))
    made = make()
    with suppress(OSError), replacing(file) as scratch, ZipFile(scratch, "w") as archive:
        archive.writestr("kept", pickle.dumps(made))
    return made


class Programs:
    """`prepare` gives the weights, and a jitted function of them and a batch.

    A `key` stands for all that `prepare` depends on. With one, it is seldom called again.
    """

    def __init__(self, prepare: Callable[[], tuple[list[np.ndarray], Any]], key: str = "") -> None:
        self._prepare, self._folder = cache(prepare), _folder(key)
        self._split, whole = devices.shardings()
        self.devices = self._split.num_devices
        if self._folder:
            weights = _kept(self._folder / "weights.zip", lambda: self._prepare()[0])
        else:
            weights = self._prepare()[0]
        self._weights = jax.device_put(weights, whole)
        self._compiled: dict[tuple[int, ...], Callable] = {}
        self._lock = threading.Lock()

    def _load(self, shape: tuple[int, ...]) -> Callable:
        batch = jax.ShapeDtypeStruct(shape, np.float32, sharding=self._split)
        if not self._folder:
            with devices.compilation_on_disk():
                return self._prepare()[1].lower(self._weights, batch).compile()

        def stored() -> Any:
            # Code that JAX loaded from its own cache is stored broken. A new function, compiled
            # with that cache off, cannot be such code.
            run = self._prepare()[1]
            with devices.compilation_on_disk(False):
                fresh = jax.jit(lambda *given: run(*given))
                return serialize(fresh.lower(self._weights, batch).compile())

        return deserialize_and_load(*_kept(self._folder / f"{shape[0]}x{shape[1]}.zip", stored))

    def ready(self, shape: tuple[int, ...]) -> Callable:
        with self._lock:
            if shape not in self._compiled:
                self._compiled[shape] = self._load(shape)
        return self._compiled[shape]

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        found = self.ready(batch.shape)(self._weights, jax.device_put(batch, self._split))
        return list(map(np.asarray, found))
