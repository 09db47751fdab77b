"""From a network's readings to scores between 1 and 5, artifacts and flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jmriqa.scoring.svr import Svr
from jmriqa.slices import BEST, LEAST_TISSUE, TISSUE_LEVEL, WORST

LOW_RESOLUTION, NOT_MR_ANATOMY = "low_resolution", "not_mr_anatomy"


class Readings(NamedTuple):
    """What a network makes of some slices, a row for each."""

    features: np.ndarray
    outputs: np.ndarray
    """The quality. After pre-training also the logit of not being anatomy, then each kind's logit,
    then each kind's severity."""
    local: np.ndarray
    """A map of the quality less its mean, NaN in the air. Of no size without tissue pooling."""
    sides: np.ndarray
    """The slice's shorter side in pixels."""

    def rows(self, chosen: np.ndarray) -> "Readings":
        return Readings(*(values[chosen] for values in self))

    @staticmethod
    def joined(parts: Sequence["Readings"]) -> "Readings":
        return Readings(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Head:
    """Every field is saved with the model. The defaults are only those of a new one.

    `scores` takes readings in NumPy or in JAX.
    """

    svrs: tuple[Svr, ...] = ()
    """One for each set of ratings. Each adds the residual of all that comes before it."""
    intercept: float = 0.0
    slope: float = 0.0
    """Of the network's quality output."""
    logit_slopes: Mapping[str, float] = field(default_factory=dict)
    logit_floors: Mapping[str, float] = field(default_factory=dict)
    """A lower logit counts as its floor: there it tells more of the anatomy than the artifact."""
    knee: float = 0.4
    """Scores this near to an end of the scale are bent, so that they stay inside it."""
    kinds: Sequence[str] = ()
    """The artifacts of the network's outputs. A network that was not pre-trained has none."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """The logit from which a kind is named. Other kinds never are."""
    named_share: float = 1 / 3
    """Of a series' slices that must show an artifact, for it to be named for the series."""
    anatomy_threshold: float = 0.0
    hides_anatomy: Mapping[str, float] = field(default_factory=dict)
    """A kind's logit beyond this explains a strange look, and comes off that of no anatomy."""
    anatomy_ramp: float = 1.5
    """The cap sets in over this many logits below the threshold, so that a score never jumps."""
    cap: float = 2.0
    """The most that what is not anatomy can score."""
    low_resolution: int = 128
    tissue_level: float = TISSUE_LEVEL
    least_tissue: float = LEAST_TISSUE
    """These two say which slices count towards a series' score."""

    def _by_kind(self, outputs: np.ndarray, start: int) -> dict[str, np.ndarray]:
        return dict(zip(self.kinds, outputs.T[start:].astype(float), strict=False))

    def logits(self, readings: Readings) -> dict[str, np.ndarray]:
        return self._by_kind(readings.outputs, 2)

    def severities(self, readings: Readings) -> dict[str, np.ndarray]:
        return self._by_kind(readings.outputs, 2 + len(self.kinds))

    def not_anatomy(self, readings: Readings) -> np.ndarray:
        if not self.kinds:
            return np.full(len(readings.sides), -np.inf)
        logits = self.logits(readings)
        excuses = ((logits[kind] - floor).clip(0) for kind, floor in self.hides_anatomy.items())
        return readings.outputs[:, 1] - sum(excuses)

    def linear_part(self, readings: Readings) -> np.ndarray:
        floors = self.logit_floors
        logits = {k: v.clip(floors.get(k, -np.inf)) for k, v in self.logits(readings).items()}
        line = self.intercept + self.slope * readings.outputs[:, 0].astype(float)
        return sum((slope * logits[kind] for kind, slope in self.logit_slopes.items()), line)

    def unbounded(self, readings: Readings) -> np.ndarray:
        residuals = (svr.predict(readings.features) for svr in self.svrs)
        return sum(residuals, self.linear_part(readings))

    def top(self, readings: Readings) -> np.ndarray:
        past = self.not_anatomy(readings) - self.anatomy_threshold
        return self.cap + (BEST - self.cap) * (-past / self.anatomy_ramp).clip(0, 1)

    def bounded(self, scores: np.ndarray) -> np.ndarray:
        """Clipping instead would make the worst scores all equal."""
        inner = scores.clip(WORST + self.knee, BEST - self.knee)
        beyond = scores - inner
        return inner + self.knee * beyond / (self.knee + abs(beyond))

    def scores(self, readings: Readings) -> np.ndarray:
        # The whole scale shrinks under the cap, so that flagged slices keep their order.
        shrunk = (self.top(readings) - WORST) / (BEST - WORST)
        return WORST + (self.bounded(self.unbounded(readings)) - WORST) * shrunk

    def flags(self, readings: Readings) -> dict[str, np.ndarray]:
        return {
            NOT_MR_ANATOMY: self.not_anatomy(readings) >= self.anatomy_threshold,
            LOW_RESOLUTION: readings.sides < self.low_resolution,
        }

    def naming(self, readings: Readings) -> dict[str, np.ndarray]:
        """For each kind that can be named, logits that are over 0 where it is."""
        logits = self.logits(readings)
        return {kind: logits[kind] - threshold for kind, threshold in self.thresholds.items()}

    def artifacts(self, readings: Readings) -> dict[str, float]:
        """The kinds that enough of these slices show, with their severity, worst first."""
        severities = self.severities(readings)
        found = {
            kind: float(severities[kind][logits > 0].clip(0.05, 1).mean())
            for kind, logits in self.naming(readings).items()
            if np.mean(logits > 0) >= self.named_share
        }
        return dict(sorted(found.items(), key=lambda item: -item[1]))
