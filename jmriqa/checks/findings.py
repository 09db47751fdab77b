"""What a check has found and where, and the verdict that follows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, Literal

Verdict = Literal["pass", "review", "not_assessed"]

_BY_EVIDENCE = {
    "file": "error incomplete",
    "slices": "blank_slices cut_off dropout spike banding",
    "volumes": "head_motion outlier_slices outlier_volumes ghosting drift low_tsnr",
    "model": "low_score artifact poor_slices",
    "peers": "peer_outlier protocol_deviation",
}
KINDS = {kind: evidence for evidence, kinds in _BY_EVIDENCE.items() for kind in kinds.split()}
"""Each kind of finding, and the evidence that it rests on."""
MEASURES = {
    "fd_mean": "mean framewise displacement (mm)",
    "fd_max": "largest framewise displacement (mm)",
    "fd_percent": "volumes with a displacement to censor (%)",
    "dvars": "mean DVARS (%)",
    "tsnr": "temporal SNR",
    "drift": "signal drift (%)",
    "gsr": "ghost-to-signal ratio",
    "outlier_slices": "outlier slices",
    "outlier_volumes": "volumes to censor",
    "noise": "noise (% of the signal)",
}
MOST_PLACES = 12
_MOST_LISTED = 8


@dataclass(frozen=True)
class Finding:
    """One reason to look at a series. Slices and volumes are numbered from 0."""

    kind: str
    """One of `KINDS`."""
    text: str
    """The finding in words, with its place."""
    slices: tuple[int, ...] = ()
    """Within a volume. Empty if the finding is not about particular slices."""
    volumes: tuple[int, ...] = ()
    """Empty for a 3D series, or if the finding is not about particular volumes."""
    places: tuple[int, ...] = ()
    """A few slices that show it, worst first, numbered on through the volumes."""

    def __str__(self) -> str:
        return self.text

    @property
    def evidence(self) -> str:
        return KINDS[self.kind]

    def as_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Finding":
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in values.items()
        }
        return cls(**fields)


def verdict(status: str, flags: Collection[str], findings: Sequence[Finding]) -> Verdict:
    if status == "error" or "incomplete" in flags:
        return "review"
    if status == "skipped" or "not_mr_anatomy" in flags:
        return "not_assessed"
    return "review" if findings else "pass"


def file_findings(status: str, reason: str, flags: Collection[str]) -> tuple[Finding, ...]:
    """What the readers found: a series that is an error, or that lacks slices."""
    cause = f": {reason.replace(';', ',')}" if reason else ""
    if status == "error":
        return (Finding("error", f"could not be checked{cause}"),)
    return (Finding("incomplete", f"incomplete{cause}"),) if "incomplete" in flags else ()


def listed(noun: str, numbers: Iterable[int]) -> str:
    """As in "slices 3, 4 and 9 to 14". A long list ends with how many more there are."""
    ordered = sorted(set(numbers))
    parts: list[list[int]] = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [run] if len(run) > 2 else [[number] for number in run]
    shown = len(parts) if len(parts) <= _MOST_LISTED + 1 else _MOST_LISTED
    words = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in parts[:shown]]
    if parts[shown:]:
        words.append(f"{sum(map(len, parts[shown:]))} more")
    return f"{noun}{'s' * (len(ordered) > 1)} {_joined(words)}"


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def located(
    kind: str, what: str, cells: Sequence[tuple[int, int]], shape: tuple[int, int]
) -> Finding:
    """A finding in these (volume, slice) cells, worst first, of a series of this `shape`."""
    cells = [(int(volume), int(index)) for volume, index in cells]
    volumes, slices = (tuple(sorted(set(axis))) for axis in zip(*cells, strict=True))
    places = tuple(volume * shape[1] + index for volume, index in cells[:MOST_PLACES])
    if shape[0] == 1:
        return Finding(kind, f"{what} in {listed('slice', slices)}", slices, (), places)
    if len(cells) == len(volumes) * len(slices):
        where = f"{listed('slice', slices)} of {listed('volume', volumes)}"
    elif len(volumes) <= 3:
        own = {volume: [index for at, index in cells if at == volume] for volume in volumes}
        where = _joined([f"{listed('slice', own[at])} of volume {at}" for at in volumes])
    else:
        where = f"{len(cells)} slices of {listed('volume', volumes)}"
    return Finding(kind, f"{what} in {where}", slices, volumes, places)
