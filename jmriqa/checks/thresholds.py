"""The checks' thresholds, and the TOML file that changes them."""

import difflib
import json
import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from jmriqa.checks.findings import KINDS
from jmriqa.errors import InputError


def _limit(default: float, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (least, most)})


@dataclass(frozen=True)
class Limits:
    """The thresholds for one series. docs/verdicts.md defines each."""

    min_score: float = _limit(2.25, most=5)
    max_artifact: float = _limit(0.4, most=1)
    max_score_drop: float = _limit(1.0, most=4)
    max_dropout: float = _limit(35, most=100)
    max_banding: float = _limit(1.5)
    max_fd: float = _limit(1.5)
    censor_fd: float = _limit(0.5)
    censor_dvars: float = _limit(1.5, least=1)
    max_censored: float = _limit(20, most=100)
    max_signal_loss: float = _limit(20, most=100)
    max_gsr: float = _limit(0.1)
    max_drift: float = _limit(10)
    min_tsnr: float = _limit(10)
    min_peers: int = _limit(10, least=4)
    max_peer_z: float = _limit(4)
    ignore: tuple[str, ...] = ()


_RANGES = {one.name: one.metadata.get("range") for one in fields(Limits)}
_OF_PEERS = ("min_peers", "max_peer_z")
_NEVER_IGNORED = ("error", "incomplete")


@dataclass(frozen=True)
class Settings:
    """Changes to the default `Limits`, for all series and for those of some protocols."""

    general: Mapping[str, Any] = field(default_factory=dict)
    protocols: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By a glob on the series' description, whatever its case. A later match prevails."""

    def limits(self, description: str) -> Limits:
        values, name = dict(self.general), description.casefold()
        for pattern, changes in self.protocols.items():
            if name == pattern.casefold() or fnmatchcase(name, pattern.casefold()):
                values |= changes
        limits = Limits(**values)
        return replace(limits, ignore=tuple(limits.ignore))

    @property
    def series_key(self) -> str:
        """Changes with whatever bears on a series' own findings, and not with the peers' limits."""
        own = [
            (pattern, {key: value for key, value in table.items() if key not in _OF_PEERS})
            for pattern, table in [("*", self.general), *self.protocols.items()]
        ]
        return json.dumps([pair for pair in own if pair[1]], sort_keys=True)

    def as_dict(self) -> dict[str, Any]:
        """In the form of the file."""
        protocols = {pattern: dict(table) for pattern, table in self.protocols.items()}
        return dict(self.general) | ({"protocol": protocols} if protocols else {})

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Settings":
        general = dict(values)
        protocols = general.pop("protocol", {})
        if not isinstance(protocols, dict) or not all(
            isinstance(table, dict) for table in protocols.values()
        ):
            raise InputError(
                'a protocol\'s settings go under a heading such as [protocol."*bold*"]'
            )
        _check(general, "")
        for pattern, table in protocols.items():
            _check(table, f' under [protocol."{pattern}"]')
        return cls(general, protocols)


def load_settings(path: str | Path | None = None) -> Settings:
    """The settings in a TOML file, or without one the defaults."""
    if path is None:
        return Settings()
    try:
        return Settings.from_dict(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"the settings file {path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the settings file {path} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"in the settings file {path}: {error}") from None


def _check(table: Mapping[str, Any], where: str) -> None:
    for key, value in table.items():
        if key not in _RANGES:
            raise InputError(f"unknown setting {key!r}{where}. {_hint(key, _RANGES)}")
        if bounds := _RANGES[key]:
            whole = key == "min_peers"
            number = type(value) in ((int,) if whole else (int, float))
            if not (number and math.isfinite(value) and bounds[0] <= value <= bounds[1]):
                upper = f"to {bounds[1]:g}" if math.isfinite(bounds[1]) else "up"
                raise InputError(
                    f"{key}{where} must be a {'whole ' * whole}number from {bounds[0]:g} {upper}, "
                    f"not {value!r}"
                )
            continue
        if not isinstance(value, list | tuple):
            raise InputError(f'ignore{where} must be a list such as ["drift"], not {value!r}')
        kinds = [kind for kind in KINDS if kind not in _NEVER_IGNORED]
        for kind in value:
            if kind not in kinds:
                raise InputError(f"cannot ignore {kind!r}{where}. {_hint(str(kind), kinds)}")


def _hint(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, known, 1, 0.75)
    return f"Did you mean {close[0]}?" if close else f"The choices are {', '.join(known)}"
