"""Model folders of format 1, which open and score as they did. Only they use this file.

Format 1 kept some of its numbers in the code, so they stand here and must never change.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jmriqa.scoring.head import LOW_RESOLUTION, NOT_MR_ANATOMY, Head, Readings
from jmriqa.scoring.svr import squared_distances
from jmriqa.slices import BEST, Arrays, namespace

_OVERLOOKED = ("aliasing", "slice_overlap", "susceptibility", "bias_field", "ghosting")


@dataclass(frozen=True, eq=False, kw_only=True)
class Format1Head(Head):
    """It has a ceiling for each flag, and falls back on a line for slices far from its SVR."""

    ceilings: dict[str, float]
    fallback: dict[str, float] | None
    arrays: Arrays

    def unbounded(self, readings: Readings) -> np.ndarray:
        scores = super().unbounded(readings)
        if not self.fallback:
            return scores
        xp, unrated = namespace(scores), readings.outputs[:, 0].astype(float)
        for kind, logits in self.logits(readings).items():
            if kind == "motion":
                unrated += 0.25 * xp.logaddexp(0, -logits)
            elif kind in _OVERLOOKED:
                unrated -= 0.15 * xp.logaddexp(0, logits + 2)
        svr = self.svrs[0]
        apart = squared_distances(svr.standardise(readings.features), self.arrays["fallback/known"])
        far = ((apart.min(1) / self.fallback["reach"] - 1) / 0.4).clip(0, 1)
        near = self.linear_part(readings) + svr.predict(readings.features)
        return scores + far * (self.fallback["slope"] * unrated + self.fallback["intercept"] - near)

    def top(self, readings: Readings) -> np.ndarray:
        tops = {
            NOT_MR_ANATOMY: super().top(readings),
            LOW_RESOLUTION: np.where(
                self.flags(readings)[LOW_RESOLUTION], self.ceilings.get(LOW_RESOLUTION, BEST), BEST
            ),
        }
        capped = [tops[flag] for flag in self.ceilings]
        return (
            namespace(readings.outputs).stack([np.full(len(readings.sides), BEST), *capped]).min(0)
        )


def _int8_steps(peak: np.ndarray, mean: np.ndarray) -> np.ndarray:
    step = np.maximum(peak, max(np.median(peak), peak.max() / 8, 1e-6)) * (1.25 / 255)
    return np.stack([step, mean])


def _outputs(backbones: list[str], network: Arrays, named: Arrays) -> Arrays:
    """The quality read the last maps' means alone. The other outputs were apart, as readouts."""
    from jmriqa.networks import ARCHITECTURES

    readouts = [named.pop(f"readouts/{name}") for name in ("strangeness", "presence", "severity")]
    own, column = network["kernels.0"][:, 0], []
    for name in backbones:
        *_, middle, last = ARCHITECTURES[name]().widths
        column += [np.zeros(2 * middle), own[:last], np.zeros(last)]
        own = own[last:]
    whole = np.column_stack([np.concatenate([*column, network["bias"][:1]]), *readouts])
    return {"kernels.0": whole[:-1], "bias": whole[-1]}


def upgraded(
    record: dict[str, Any], network: Arrays, named: Arrays
) -> tuple[dict[str, Any], Arrays, Arrays]:
    """The record, the network's arrays and the head's, as format 2 holds them."""
    layout, head = record["architecture"], record["head"]
    names = record["artifacts"] or {"kinds": [], "named": []}
    ramp = {"levels": [0.04, 0.12], "weights": [0.05, 1.05]}
    if layout["pooling"] == "tissue":
        network = network | _outputs(layout["backbones"], network, named)
        layout = layout | {"outputs": len(network["bias"])}
    arrays = {"svr0/clip": np.array(6.0)}
    for name, array in named.items():
        part, _, own = name.partition("/")
        if part == "int8":
            arrays[name] = _int8_steps(*array)
        else:
            arrays[f"svr0/{own}" if part == "svr" else f"format_1/{name}"] = array
    return (
        record
        | {
            "architecture": layout
            | {"scales": [], "tissue": ramp if layout["pooling"] == "tissue" else None},
            "preprocessing": record["preprocessing"] | {"percentiles": [0.1, 99.5]},
            "head": {
                "slope": head["slope"],
                "knee": 0.4,
                "kinds": names["kinds"],
                "thresholds": dict.fromkeys(names["named"], 0.0),
                "named_share": 1 / 3,
                "anatomy_ramp": 0.5,
                "cap": head["ceilings"].get(NOT_MR_ANATOMY, BEST),
                "low_resolution": 128,
                "tissue_level": 0.15,
                "least_tissue": 0.25,
                "ceilings": head["ceilings"],
                "fallback": head["fallback"],
            },
        },
        network,
        arrays,
    )
