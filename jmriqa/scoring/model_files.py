"""A model as a folder: model.json and two safetensors files. docs/models.md has the format."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, fields
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load, save

from jmriqa.errors import InputError
from jmriqa.scoring.format_1 import Format1Head, upgraded
from jmriqa.scoring.head import Head
from jmriqa.scoring.preprocess import Preprocessing
from jmriqa.scoring.svr import Svr
from jmriqa.slices import Arrays, TissueRamp
from jmriqa.storage import replacing

if TYPE_CHECKING:
    from jmriqa.networks.fusion import Fusion

FORMAT_VERSION = 2
RECORD, NETWORK, HEAD = "model.json", "network.safetensors", "head.safetensors"


def is_model(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (RECORD, NETWORK, HEAD))


def _packed(arrays: Arrays) -> bytes:
    """An array is stored as float16 if that loses nothing."""

    def narrow(array: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            half = array.astype(np.float16)
        return np.ascontiguousarray(half if array.ndim > 1 and (half == array).all() else array)

    return save({name: narrow(array) for name, array in arrays.items()})


def write(model: dict[str, Any], folder: Path) -> None:
    """Store the fields of a `Model`, as `read` gives them."""
    from jmriqa.networks import state

    fusion, ramp = model["network"](), model["ramp"]
    head = {field.name: getattr(model["head"], field.name) for field in fields(model["head"])}
    parts = {f"svr{index}": svr.arrays() for index, svr in enumerate(head.pop("svrs"))}
    parts |= {"int8": model["int8_steps"] or {}, "format_1": head.pop("arrays", {})}
    named = {f"{part}/{name}": array for part, own in parts.items() for name, array in own.items()}
    files = {NETWORK: _packed(state.arrays(fusion)), HEAD: _packed(named)}
    record = {
        "format_version": FORMAT_VERSION,
        "architecture": {
            "backbones": [backbone.architecture for backbone in fusion.backbones],
            "fusion": fusion.mode,
            "outputs": len(fusion.bias.get_value()),
            "scales": fusion.scales,
            "tissue": ramp and ramp._asdict(),
        },
        "preprocessing": asdict(model["preprocessing"]),
        "head": head,
        "provenance": model["provenance"],
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        "training_digests": sorted(model["training_digests"]),
    }
    files[RECORD] = (json.dumps(record, indent=1, allow_nan=False) + "\n").encode()
    # Nothing of an earlier model is replaced until all three are written.
    with ExitStack() as pending:
        for name, data in files.items():
            pending.enter_context(replacing(folder / name)).write_bytes(data)


@contextmanager
def _naming_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / RECORD} is damaged: {error!r}") from error


def read(folder: Path) -> tuple[dict[str, Any], str]:
    """The fields of a `Model`, and a digest of the files."""
    if not (folder / RECORD).is_file():
        hint = f" Did you mean {folder / 'model'}?" if is_model(folder / "model") else ""
        raise InputError(f"{folder} is not a model's folder: it has no {RECORD}.{hint}")
    with _naming_damage(folder):
        record = json.loads((folder / RECORD).read_bytes())
        if record["format_version"] not in (1, FORMAT_VERSION):
            raise InputError(
                f"{folder} has model format {record['format_version']}, and this jmriqa reads "
                f"up to format {FORMAT_VERSION}: upgrade jmriqa"
            )
        network, named = (
            _arrays(folder / name, record["sha256"][name]) for name in (NETWORK, HEAD)
        )
        named = {k: v.astype(np.promote_types(v.dtype, np.float32)) for k, v in named.items()}
        digest = hashlib.sha256(json.dumps(record).encode()).hexdigest()
        if record["format_version"] == 1:
            record, network, named = upgraded(record, network, named)
        build = cache(partial(_fusion, folder, record["architecture"], network))
        return {"network": build} | _fields(record, named), digest


def _arrays(path: Path, sha256: str) -> Arrays:
    if not path.is_file():
        raise InputError(f"the model lacks its file {path}")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{path} is damaged or from another model: its checksum is wrong")
    return load(data)


def _fusion(folder: Path, layout: dict[str, Any], arrays: Arrays) -> "Fusion":
    from jmriqa.networks import ARCHITECTURES, state
    from jmriqa.networks.fusion import Fusion

    with _naming_damage(folder):
        backbones = [ARCHITECTURES[name]() for name in layout["backbones"]]
        settings = layout["fusion"], layout["outputs"], layout["scales"], bool(layout["tissue"])
        state.fill(fusion := Fusion(backbones, *settings), arrays)
    return fusion


def _fields(record: dict[str, Any], named: Arrays) -> dict[str, Any]:
    def part(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in named.items() if k.startswith(prefix)}

    ramp = record["architecture"]["tissue"]
    count = sum(name.endswith("/dual") for name in named)
    head = record["head"] | {"svrs": tuple(Svr.from_arrays(part(f"svr{i}/")) for i in range(count))}
    return {
        "preprocessing": Preprocessing(**record["preprocessing"]),
        "head": Format1Head(**head, arrays=part("format_1/"))
        if "ceilings" in head
        else Head(**head),
        "ramp": ramp and TissueRamp(tuple(ramp["levels"]), tuple(ramp["weights"])),
        "int8_steps": part("int8/") or None,
        "training_digests": frozenset(record["training_digests"]),
        "provenance": record["provenance"],
    }
