"""A module's arrays as a flat dictionary, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from flax import nnx

from jmriqa.errors import InputError
from jmriqa.slices import Arrays


def variables(module: nnx.Module) -> dict[str, Any]:
    return {
        ".".join(map(str, path)): node
        for path, node in nnx.iter_graph(module)
        if isinstance(node, nnx.Variable)
    }


def shapes(module: nnx.Module) -> dict[str, tuple[int, ...]]:
    return {name: variable.get_value().shape for name, variable in variables(module).items()}


def arrays(module: nnx.Module) -> Arrays:
    return {name: np.asarray(variable.get_value()) for name, variable in variables(module).items()}


def check(expected: Mapping[str, tuple[int, ...]], given: Mapping[str, np.ndarray]) -> None:
    """Raise an error that lists every missing, extra, misshapen or non-finite array."""
    faults = [f"missing: {name}" for name in expected if name not in given]
    for name, array in given.items():
        if name not in expected:
            faults.append(f"extra: {name}")
        elif array.shape != expected[name]:
            faults.append(f"misshapen: {name} is {array.shape}, not {expected[name]}")
        elif not np.isfinite(array).all():
            faults.append(f"not finite: {name}")
    if faults:
        raise InputError("the weights do not fit the network:\n  " + "\n  ".join(faults))


def fill(module: nnx.Module, given: Mapping[str, np.ndarray]) -> None:
    wide = {name: np.ascontiguousarray(array, np.float32) for name, array in given.items()}
    check(shapes(module), wide)
    for name, variable in variables(module).items():
        variable.set_value(wide[name])
