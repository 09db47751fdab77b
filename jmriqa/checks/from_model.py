"""What the model's scores and artifact logits say about a series and about single slices."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from jmriqa.checks.findings import Finding, located
from jmriqa.checks.thresholds import Limits

_SHOWN = 3
_NOISY = ("noise", "parallel_imaging")
"""A 4D series trades these for speed, and has its temporal SNR."""
_TRANSIENT = ("motion", "ghosting", "spike", "zipper", *_NOISY)
"""These can strike single slices. The other kinds, seen in a few, are most often anatomy."""
_AT_ANY_SIZE = ("ghosting", "spike", "zipper")
"""The model sees the other kinds all over small crops, so there they are no finding."""
_WORDS = {"parallel_imaging": "noise or fold-over", "gibbs": "Gibbs ringing"}
"""The model often takes plain noise for that of parallel imaging."""
_SURE = 3.0
"""The sum of log-odds from which some slices of a volume are named."""
_CLEAR = 0.35
"""The same for a whole series, as a mean over its slices."""
_SUSPECTED = {"spike": -2.0, "ghosting": -1.2}
"""The log-odds that lower another check's bar. Sound echo-planar heads have near -3 for ghosts."""
_SPOILT = 0.75
"""Shading, blur and the like are findings only in a series this near to a low score."""
_EDGE = 2
_WIDESPREAD = 0.5
"""From this share of the slices, an artifact is one of the whole series."""
_THROUGHOUT = 0.8
"""From this share, its slices are not listed."""
_REACH = 8
"""A slice's neighbours lie this many slices to each side, or a third of the volume if more."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelEvidence:
    """The model's results for the slices in `Series.pixels`."""

    scores: np.ndarray
    """NaN for a blank slice."""
    counted: np.ndarray
    doubted: np.ndarray | None = None
    """The slices whose score is lowered because they may not be anatomy."""
    flags: tuple[str, ...] = ()
    artifacts: Mapping[str, float] = field(default_factory=dict)
    """The artifacts of the whole series, with their severity."""
    logits: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each kind of artifact, each slice's log-odds. Over 0, the slice shows it."""
    severities: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each kind, how severe it is in each slice that shows it."""

    @property
    def score(self) -> float:
        return float(self.scores[self.counted].mean())

    def suspects(self, kind: str) -> np.ndarray:
        return self.logits.get(kind, np.full(len(self.scores), -np.inf)) > _SUSPECTED[kind]


def below_neighbours(seen: ModelEvidence, volume_of: np.ndarray) -> np.ndarray:
    """How far each counted slice scores below the counted ones around it in its volume. Else -inf.

    The slices on each side give a median, and the lower of the two counts, since scores fall
    steadily towards the ends of the anatomy.
    """
    drops = np.full(len(volume_of), -np.inf)
    # Sound slices also score low at the very ends, and where they hardly look like anatomy.
    excused = np.zeros(len(drops), bool) if seen.doubted is None else seen.doubted.copy()
    for volume in np.unique(volume_of[seen.counted]):
        at = np.flatnonzero(seen.counted & (volume_of == volume))
        excused[at[:_EDGE]] = excused[at[-_EDGE:]] = True
        own, reach = seen.scores[at], max(_REACH, len(at) // 3)
        for place, index in enumerate(at):
            sides = own[max(place - reach, 0) : place], own[place + 1 : place + 1 + reach]
            medians = [np.median(side) for side in sides if len(side)]
            drops[index] = min(medians, default=own[place]) - own[place]
    for kind in seen.logits.keys() & _TRANSIENT:
        excused &= ~(seen.logits[kind] > _SURE / 2)
    return np.where(excused, np.minimum(drops, 0), drops)


def model_findings(
    seen: ModelEvidence,
    drops: np.ndarray,
    reported: np.ndarray,
    cells: np.ndarray,
    shape: tuple[int, int],
    limits: Limits,
) -> Iterator[Finding]:
    """`cells` holds the volume and the slice of each score, in a series of this `shape`.

    The slices that another check has `reported` are not named again.
    """
    counted = np.flatnonzero(seen.counted)

    def places(harm: np.ndarray) -> tuple[int, ...]:
        worst = counted[np.argsort(-harm[counted], kind="stable")[:_SHOWN]]
        return tuple((cells[worst] @ (shape[1], 1)).tolist())

    def in_slices(kind: str, what: str, marked: np.ndarray, harm: np.ndarray) -> Finding:
        worst = np.flatnonzero(marked)[np.argsort(-harm[marked], kind="stable")]
        return located(kind, what, cells[worst].tolist(), shape)

    volume_of = cells[:, 0]
    volumes = [seen.counted & (volume_of == one) for one in np.unique(volume_of[counted])]
    # Strong diffusion weighting and late echoes leave little signal, so the best volume decides.
    if max(seen.scores[own].mean() for own in volumes) < limits.min_score:
        yield Finding("low_score", f"a low score of {seen.score:.2f}", places=places(-seen.scores))

    harmed = np.zeros(len(cells), bool)
    for own in volumes:
        better = np.percentile(seen.scores[own], 75)
        harmed[own] = seen.scores[own] < better - limits.max_score_drop / 3
    told = reported.copy()
    for kind, plain in _plain_artifacts(seen, limits.max_artifact):
        if shape[0] > 1 and kind in _NOISY or not (plain & ~told).any():
            continue
        what, logits = f"likely {_WORDS.get(kind, kind.replace('_', ' '))}", seen.logits[kind]
        share, own = plain.sum() / len(counted), plain & harmed & ~told
        if kind in _TRANSIENT:
            own &= (np.bincount(volume_of, np.where(own, logits, 0)) > _SURE)[volume_of]
            if share < _WIDESPREAD and own.any() and logits[own].max() > _SURE / 2:
                yield in_slices("artifact", what, own, -seen.scores)
                told |= own
                continue
            found = share >= _WIDESPREAD / 2 and logits[plain].sum() > _CLEAR * len(counted)
        else:
            found = share >= _WIDESPREAD and seen.score < limits.min_score + _SPOILT
        if found and ("low_resolution" not in seen.flags or kind in _AT_ANY_SIZE):
            what += f" of severity {seen.severities[kind][plain].mean():.1f}"
            if shape[0] == 1 and share < _THROUGHOUT:
                yield in_slices("artifact", what, plain, -seen.scores)
            else:
                what += f" in {share:.0%} of the slices" * (len(counted) > 1)
                yield Finding("artifact", what, places=places(np.where(plain, logits, 0)))
            told |= plain

    if (poor := (drops > limits.max_score_drop) & ~told).any():
        yield in_slices("poor_slices", "a drop in quality", poor, drops)


def _plain_artifacts(seen: ModelEvidence, least: float) -> list[tuple[str, np.ndarray]]:
    """Each kind with the counted slices that show it at over this severity, the surest first."""
    plain = {
        kind: seen.counted & (logits > 0) & (seen.severities[kind] > least)
        for kind, logits in seen.logits.items()
    }
    return sorted(plain.items(), key=lambda item: -seen.logits[item[0]][item[1]].sum())
