"""The paper's second stage: from a network's readings of rated images to a fitted head."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from jmriqa.artifacts import KINDS, degrade
from jmriqa.ratings import RatedSet
from jmriqa.ratings.groups import image_digest, stack_digests
from jmriqa.ratings.rated_set import SLICES_A_SET, Slices, sample_slices
from jmriqa.scoring.engine import Engine
from jmriqa.scoring.format_1 import Format1Head
from jmriqa.scoring.head import Head, Readings
from jmriqa.scoring.model import Model
from jmriqa.slices import BEST, WORST
from jmriqa.training.svr_fitting import Grid, fit_svr

# Without a reference, a gently bent anatomy cannot be told from another anatomy.
COPY_KINDS = tuple(kind for kind in KINDS if kind != "gradient_distortion")
RESIDUAL_GRID = Grid(c=(5.0,), gamma=(1.4,), epsilon=(0.1,))


@dataclass(frozen=True, eq=False)
class RatedReadings:
    """A network's readings of a rated set: a row for each slice, and for each degraded copy."""

    rated: RatedSet
    readings: Readings
    item: np.ndarray
    origin: np.ndarray
    """The row that each is a copy of, or else its own."""
    start: Head | None = None
    """The head whose residual is to be fitted. Without one, an SVR gives the whole score."""

    @property
    def scale(self) -> tuple[float, float]:
        """The ratings that stand for 1 and 5. A table on another scale gives its two extremes."""
        low, high = self.rated.scores.min(), self.rated.scores.max()
        return (WORST, BEST) if low >= WORST and high <= BEST else (low, high)

    def slices_of(self, items: np.ndarray) -> np.ndarray:
        return np.isin(self.item, items) & (self.origin == np.arange(len(self.origin)))

    def means(self, values: np.ndarray, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each of `items`, the mean of the `values` that stand for `rows`."""
        return np.bincount(self.item[rows], values)[items] / np.bincount(self.item[rows])[items]

    def fit(self, items: np.ndarray) -> Head:
        """Fit on these items and their copies, and look at no others.

        A copy's label is simulated: it has the residual of the slice that it was made from. So it
        loses what the starting head takes off, and the SVR cannot learn to like an artifact.
        """
        low, high = self.scale
        targets = WORST + (self.rated.scores - low) * (BEST - WORST) / (high - low)
        own, rows = self.slices_of(items), np.isin(self.item, items)
        if self.start:
            targets[items] -= self.means(self.start.unbounded(self.readings.rows(own)), own, items)

        # All of an item's copies together weigh as much as all of its slices.
        _, kind, alike = np.unique(2 * self.item + own, return_inverse=True, return_counts=True)
        svr = fit_svr(
            self.readings.features[rows],
            targets[self.item[rows]],
            self.rated.groups[self.item[rows]],
            weights=1 / alike[kind][rows],
            grid=RESIDUAL_GRID if self.start else None,
            residual=bool(self.start),
        )
        start = self.start or Head()
        return replace(start, svrs=(*start.svrs, svr))

    def predict(self, head: Head, items: np.ndarray) -> np.ndarray:
        """The items' scores, on the scale of the ratings."""
        rows = self.slices_of(items)
        scores = head.scores(self.readings.rows(rows))
        low, high = self.scale
        return low + (self.means(scores, rows, items) - WORST) * (high - low) / (BEST - WORST)


def describe(engine: Engine, rated: RatedSet, start: Head | None = None) -> RatedReadings:
    """Run a network over a rated set. A pre-trained one also gets degraded copies."""
    slices = sample_slices(rated)
    copies = _plan_copies(slices) if start and start.kinds else []
    readings = [engine(slices.images, slices.spacings)]
    for first in range(0, len(copies), 64):
        part = copies[first : first + 64]
        images = [degrade(slices.images[row], *settings) for row, settings in part]
        readings.append(engine(images, [slices.spacings[row] for row, _ in part]))
    origin = np.array([*range(len(slices.images)), *(row for row, _ in copies)])
    return RatedReadings(rated, Readings.joined(readings), slices.item[origin], origin, start)


def unrated(model: Model) -> Head | None:
    """The part of a model's head that has seen no rating.

    The paper's recipe has none, and nor has format 1, whose slope was fitted on ratings.
    """
    linear = model.head.kinds and not isinstance(model.head, Format1Head)
    return replace(model.head, svrs=()) if linear else None


def starting_head(model: Model, rated: RatedSet) -> Head | None:
    """SVRs that know some of these images are left out: they would flatter a cross-validation."""
    known = model.training_digests & trained_on(rated, rated.items)
    return unrated(model) if known else model.head


def _plan_copies(slices: Slices) -> list[tuple[int, tuple[str, float, int]]]:
    """Rows to degrade, and how. The draws depend on an item's pixels, not its place or name."""
    items = np.unique(slices.item)
    each = int(np.clip(SLICES_A_SET // 2 // items.size, 1, len(COPY_KINDS)))
    plan = []
    for item in items:
        rows = np.flatnonzero(slices.item == item)
        rng = np.random.default_rng(zlib.crc32(image_digest(slices.images[rows[0]]).encode()))
        for kind in rng.permutation(COPY_KINDS)[:each]:
            settings = str(kind), rng.uniform(0.2, 0.8), int(rng.integers(2**31))
            plan.append((int(rng.choice(rows)), settings))
    return plan


def trained_on(rated: RatedSet, items: np.ndarray) -> frozenset[str]:
    return frozenset().union(*(stack_digests(rated.stacks[item]) for item in items))


def refitted(model: Model, described: RatedReadings) -> Model:
    """`model` with one more SVR, fitted on all of a rated set."""
    rated = described.rated
    items = np.arange(len(rated.names))
    # A pre-trained network has seen no rating. A fine-tuned one remembers its own.
    forgotten = model.head.kinds and described.start is not model.head
    earlier = frozenset() if forgotten else model.training_digests
    return replace(
        model,
        head=described.fit(items),
        training_digests=earlier | trained_on(rated, items),
        provenance=model.provenance | {"ratings": rated.record()},
    )
