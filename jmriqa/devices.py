"""The hardware that JAX runs on: what it is good at, and spreading a batch over it."""

import hashlib
import os
import platform
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy._core._multiarray_umath import __cpu_features__ as CPU_FEATURES
from threadpoolctl import ThreadpoolController

from jmriqa.errors import InputError
from jmriqa.storage import cache_dir

_compiling, _limiting = threading.Lock(), threading.Lock()
_thread_pools = cache(ThreadpoolController)
_CACHE_FAULT = r"Error \w+ persistent compilation cache"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """For NumPy between passes of a network: BLAS's idle threads spin, and would halve its rate."""
    with _limiting, _thread_pools().limit(limits=1, user_api="blas"):
        yield


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def int8_is_faster() -> bool:
    """True for JAX 0.11 or later on a CPU with AVX-512 VNNI."""
    return on_cpu() and jax.__version_info__ >= (0, 11) and CPU_FEATURES.get("AVX512VNNI", False)


def shardings(count: int | None = None) -> tuple[NamedSharding, NamedSharding]:
    """How to split a batch over the first `count` devices, and how to give each a whole copy."""
    mesh = Mesh(np.array(jax.local_devices()[:count]), ("batch",))
    return NamedSharding(mesh, PartitionSpec("batch")), NamedSharding(mesh, PartitionSpec())


@contextmanager
def compilation_on_disk(wanted: bool = True) -> Iterator[None]:
    """Keep what is compiled inside the block in our cache, and leave the caller's JAX as it was."""
    folder = compiled_code_folder() if wanted else None
    ours = {
        "jax_compilation_cache_dir": folder and str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    with _compiling, warnings.catch_warnings():
        warnings.filterwarnings("always", _CACHE_FAULT)
        warnings.showwarning = partial(_on_warning, folder, warnings.showwarning)
        theirs = {name: getattr(jax.config, name) for name in ours}
        try:
            _configure(ours)
            yield
        finally:
            _configure(theirs)


def compiled_code_folder() -> Path | None:
    """None where there is no home folder to keep it in."""
    # Machines that share a home folder must not run code that was built for another's CPU.
    machine = hashlib.sha256(repr((platform.machine(), CPU_FEATURES)).encode()).hexdigest()[:12]
    try:
        folder = cache_dir() / "compiled" / machine
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, InputError):
        return None
    return folder


def _on_warning(folder: Path | None, show: Callable, message: Warning | str, *rest: Any) -> None:
    """JAX never replaces an entry that it cannot read, and does not say which one it is."""
    if not re.match(_CACHE_FAULT, str(message)):
        show(message, *rest)
    elif folder and str(message).startswith("Error reading"):
        with suppress(OSError):
            for entry in folder.iterdir():
                entry.unlink()


def _configure(options: dict) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()
