"""A cheap stand-in for the model, and scans whose scores it can be told.

A slice scores its brightest value divided by 1000. `python -m tests.cohort.standin ARGS` is the
jmriqa command with the stand-in, and a Dask worker gets it by `--preload tests.cohort.standin`.
"""

import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import jmriqa
from jmriqa import checks
from jmriqa.cli import main
from jmriqa.errors import InputError

ROOT = Path(__file__).parents[2]


def _log(event):
    if log := os.environ.get("STANDIN_LOG"):
        with Path(log).open("a") as file:
            print(event, os.getpid(), file=file)


def logged(log, event):
    """The process id of each `event` in a log."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith(event)]


def engine(slices, spacings):
    _log(f"ahead:{len(slices)}")


engine.warm_up = lambda: _log("warm")


def load_model(path=None, precision="auto"):
    _log("load")
    return SimpleNamespace(fingerprint=f"{path and path.name}-{precision}", engine=engine)


def assess(series, model=None, settings=None, timecourse=None):
    scores = series.pixels.max(axis=(1, 2)) / 1000
    counted = np.ptp(series.pixels, axis=(1, 2)) > 0
    if not counted.any():
        raise InputError("the image is constant")
    # A series that scores 5 waits for as long as this file exists, so that a test can kill there.
    gate = Path(os.environ.get("STANDIN_GATE", ROOT / "no gate"))
    if scores.max() == 5 and gate.exists():
        _log("wait")
        while gate.exists():
            time.sleep(0.05)
    _log("assess")
    scores = np.where(counted, scores, np.nan)
    score = float(np.nanmean(scores))
    findings = checks.file_findings(series.status, series.reason, series.flags)
    if score < settings.general.get("min_score", 2.5):
        findings += (checks.Finding("low_score", f"a low score of {score:.1f}"),)
    volumes = timecourse and {name: [None] * series.volumes for name in checks.VOLUME_COLUMNS}
    return SimpleNamespace(
        verdict=checks.verdict(series.status, series.flags, findings),
        findings=findings,
        measures={"tsnr": 50.0} if timecourse else {},
        timecourse=timecourse,
        outlier_slices=None,
        volume_table=volumes and volumes | {"volume": list(range(series.volumes))},
        score=score,
        slice_scores=scores,
        counted=counted,
        worst_slice=int(np.nanargmin(scores)),
        typical_slice=int(np.nanargmin(abs(scores - score))),
        artifacts={"bias_field": 0.7, "blur": 0.5} if score < 2.5 else {},
        flags=("low_resolution",) * (min(series.pixels.shape[1:]) < 48) + series.flags,
        quality_maps=np.broadcast_to(scores[:, None, None], (len(scores), 4, 4)).astype(np.float16),
    )


STAND_INS = {"load_model": load_model, "assess": assess}


def stack(*scores, shape=(48, 64)):
    """Textured slices with the given scores. A score of 0 gives a blank slice."""
    rows, cols = np.indices(shape)
    texture = 2 + np.sin(rows / 5) * np.cos(cols / 7) + np.random.default_rng(0).random(shape)
    return np.stack([texture / texture.max() * 1000 * s for s in scores]).round().astype(np.uint16)


def scan(file, *scores, shape=(48, 64)):
    file.parent.mkdir(parents=True, exist_ok=True)
    np.save(file, stack(*scores, shape=shape))
    return file


def dask_setup(worker):
    vars(jmriqa).update(STAND_INS)


if __name__ == "__main__":
    vars(jmriqa).update(STAND_INS)
    sys.exit(main())
