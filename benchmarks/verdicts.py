"""How often the checks send sound series to review, and how often they catch a fault.

    python -m benchmarks.verdicts DATA [--model DIR] [--half held-out] [--repeats 5] [--json]

It needs the benchmark extra.
DATA holds the folders series and formats. docs/verdicts.md describes the faults.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

import jmriqa
from benchmarks.output import show
from jmriqa import checks
from jmriqa.io import Series
from jmriqa.scoring.model import Model

# Split by person. Thresholds are set on the first half alone. A star marks echo-planar images.
# pairs/siemens_mosaic is not sound, as the head turns away, so its person has another scan here.
HALVES = {
    "tuning": """
        *series/bold.nii.gz *series/dwi.nii.gz formats/enhanced/0001_*.dcm
        series/fetal_haste.nii.gz series/pelvis_t2.nii.gz formats/enhanced/2001_*.gz
        formats/nifti/complex.nii.gz *formats/pixels/12bit/In/12bitUnsigned.dcm
        formats/nifti/sub-9709Ses1_run-1_T2starw.nii.gz formats/nifti/anatomical.nii""",
    "held-out": """
        series/brain_flair.nii.gz series/thigh_dixon.nii.gz formats/vendor/siemens_classic_t2
        *formats/syntax/mosaic_same_image/1.dcm *formats/nifti/example4d.nii.gz
        *formats/vendor/canon_classic *formats/vendor/uih_grid formats/nifti/t2.nii.gz
        formats/syntax/enhanced_small/emri_small.dcm""",
}
CROPS = ("anatomical.nii", "t2.nii.gz", "emri_small.dcm")
"""Regions of at most 64 pixels a side, cut out of larger scans. They are counted apart."""
DIMMED, ZEROED, SPIKE = "one slice at 40%", "one slice zeroed", "a spike in one slice"
MOTION, MOVED, GHOSTS = "motion in a quarter of the slices", "a moved volume", "EPI ghosting"
SEVERITY = 0.6


def _read(data: Path, pattern: str) -> Series:
    path = next(data.glob(pattern))
    return next(series for series in jmriqa.read(path) if series.status == "ok")


def _volumes(series: Series) -> np.ndarray:
    return series.pixels.reshape(series.volumes, -1, *series.pixels.shape[1:]).copy()


def _with(series: Series, volumes: np.ndarray) -> Series:
    pixels = volumes.reshape(-1, *volumes.shape[2:]).astype(np.float32)
    return replace(
        series, pixels=pixels, volumes=len(volumes), total_slices=len(pixels), slice_numbers=()
    )


def _sampled(series: Series, volumes: np.ndarray) -> Series:
    """As a long run is read: the network sees two volumes, and the checks see all."""
    whole, count = _with(series, volumes), volumes.shape[1]
    if len(volumes) <= 2:
        return whole
    numbers = (*range(count), *range(whole.total_slices - count, whole.total_slices))
    pixels = whole.pixels[list(numbers)]
    return replace(whole, pixels=pixels, slice_numbers=numbers, read_again=whole.iter_volumes)


def _moved(volume: np.ndarray, series: Series, pose: np.ndarray) -> np.ndarray:
    """Shifted in mm and turned in radians about the centre, with cubic splines."""
    voxel = np.roll(series.voxel_size or (), 1)
    centre = (np.array(volume.shape) - 1) / 2 * voxel
    back = Rotation.from_rotvec(pose[3:]).as_matrix().T
    offset = (centre - back @ (centre + pose[:3])) / voxel
    matrix = back * voxel / voxel[:, None]
    return ndimage.affine_transform(volume, matrix, offset, mode="nearest").clip(0)


def _spoilt(
    series: Series, fault: str, counted: np.ndarray, rng: np.random.Generator
) -> tuple[Series, int, np.ndarray]:
    """The series with a fault at a random place, and that place's volume and slices."""
    volumes, seed = _volumes(series), int(rng.integers(2**31))
    at = int(rng.integers(len(volumes)))
    usable = np.flatnonzero(counted.reshape(len(volumes), -1)[at])
    slices = rng.choice(usable, 1)
    if fault == MOTION:
        count = min(round(volumes.shape[1] / 4), len(usable))
        start = rng.integers(len(usable) - count + 1)
        scattered = rng.random() < 0.5
        slices = rng.choice(usable, count, False) if scattered else usable[start : start + count]
    if fault == GHOSTS:
        ghosted = jmriqa.degrade(series.pixels, "ghosting", SEVERITY, seed, slice_axis=0)
        volumes = ghosted.reshape(volumes.shape)
    elif fault == MOVED:
        size = np.repeat([2, np.radians(2)], 3) * rng.choice([-1, 1])
        volumes[at] = _moved(volumes[at], series, size * (np.arange(6) == rng.integers(6)))
    elif fault in (DIMMED, ZEROED):
        volumes[at, slices] *= 0.4 * (fault == DIMMED)
    else:
        for index in slices.tolist():
            kind = "spike" if fault == SPIKE else "motion"
            volumes[at, index] = jmriqa.degrade(volumes[at, index], kind, SEVERITY, seed + index)
    return _sampled(series, volumes), at, slices


def _caught(model: Model, fault: str, series: Series, at: int, slices: np.ndarray) -> bool:
    """Whether a finding names the fault's place, and not mostly others."""
    found = jmriqa.assess(series, model)
    if found.verdict != "review":
        return False
    if fault == GHOSTS:
        return any("ghost" in finding.text for finding in found.findings)
    here = [one for one in found.findings if series.volumes == 1 or at in one.volumes]
    if fault == MOVED:
        return any(one.kind == "head_motion" for one in here)
    return any(np.isin(one.slices, slices).sum() > len(one.slices) / 2 for one in here)


def _faults(series: Series, echo_planar: bool) -> Iterator[str]:
    yield from (DIMMED, ZEROED, SPIKE, MOTION)
    yield from [MOVED] * (series.volumes > 1) + [GHOSTS] * echo_planar


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.0%})"


def detection(model: Model, data: Path, half: str, repeats: int, rng: np.random.Generator) -> dict:
    reviewed, misses = {}, defaultdict[str, list[str]](list)
    hits: dict[str, dict] = {"whole series": defaultdict(list), "crops": defaultdict(list)}
    for entry in HALVES[half].split():
        series, name = _read(data, entry.lstrip("*")), entry.rpartition("/")[2]
        sound = jmriqa.assess(series, model)
        own = hits["crops" if name in CROPS else "whole series"]
        own["sound series sent to review"].append(sound.verdict == "review")
        if sound.verdict != "pass":
            reviewed[name] = f" {sound.verdict}: " + "; ".join(map(str, sound.findings))
        for fault in _faults(series, entry.startswith("*")):
            copies = (_spoilt(series, fault, sound.counted, rng) for _ in range(repeats))
            caught = [_caught(model, fault, *copy) for copy in copies]
            own[f"caught: {fault}"] += caught
            misses[fault] += [f"{name} {caught.count(False)}"] * (not all(caught))
    return {group: {k: _share(v) for k, v in own.items()} for group, own in hits.items()} | {
        "sound series that did not pass": reviewed,
        "missed": {fault: ", ".join(names) for fault, names in misses.items() if names},
    }


def displacement_error(series: Series, rng: np.random.Generator) -> dict:
    """One real volume at 40 known poses, each with fresh noise at an SNR of 50."""
    volume = _volumes(series)[0]
    poses = (rng.normal(0, 0.3, (40, 6)) * np.repeat([1, 0.02], 3)).cumsum(axis=0)
    poses -= poses[0]
    run = np.array([_moved(volume, series, pose) for pose in poses])
    sigma = np.median(volume[volume > volume.mean()]) / 50
    course = checks.follow(_with(series, np.abs(run + rng.normal(0, sigma, run.shape))))
    assert course is not None
    steps = np.abs(np.diff(poses, axis=0))
    truth = steps[:, :3].sum(axis=1) + 50 * steps[:, 3:].sum(axis=1)
    errors = np.abs(course.displacement[1:] - truth)
    return {"mean displacement": truth.mean(), "mean error": errors.mean(), "worst": errors.max()}


def against_nipype(series: Series) -> dict:
    """Nipype's DVARS and temporal SNR, within the mask that docs/verdicts.md defines."""
    os.environ["NIPYPE_NO_ET"] = "1"  # It would look online for a newer version.
    from nipype.algorithms.confounds import TSNR, compute_dvars

    run = _volumes(series)
    reference = np.median(run[:5], axis=0)
    mask = reference > 0.4 * reference[reference > 0.7 * reference.mean()].mean()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, values in (("run.nii", run), ("mask.nii", mask.astype(np.uint8))):
            nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), name)
        dvars = compute_dvars("run.nii", "mask.nii", intensity_normalization=100)[1]
        ratios: Any = nibabel.load(TSNR(in_file="run.nii").run().outputs.tsnr_file)
        tsnr = np.median(ratios.get_fdata().T[mask])
    course = checks.follow(series)
    assert course is not None
    return {
        "DVARS, worst volume": 100 * np.abs(course.dvars[1:] / dvars - 1).max(),
        "temporal SNR": 100 * abs(course.measures["tsnr"] / tsnr - 1),
    }


def among_peers(model: Model, data: Path, half: str, rng: np.random.Generator) -> dict:
    """No protocol at hand has 20 people. Peers are one series, posed anew and with some noise."""
    hits = defaultdict(list)
    for entry in HALVES[half].split():
        series = _read(data, entry.lstrip("*"))
        volume = _volumes(series)[0]
        peers = []
        for index in range(21):
            start = rng.integers(len(volume) // 4, len(volume) // 2)
            part = volume[start :: max(len(volume) // 12, 1)][:3]
            part = ndimage.rotate(part, rng.normal(0, 4), (1, 2), reshape=False, mode="nearest")
            severity = 0.3 if index == 0 else rng.uniform(0, 0.06)
            part = jmriqa.degrade(part, "noise", severity, index, slice_axis=0)
            found = jmriqa.assess(Series("", pixels=part, spacing=series.spacing), model)
            echo_time = 35 if index == 1 else 30
            known = {"score": found.score, "measures": found.measures, "echo_time": echo_time}
            peers.append(checks.Peer(description="protocol", **known))  # type: ignore[arg-type]
        noisy, other, *rest = ({one.kind for one in own} for own in checks.peer_findings(peers))
        hits["noise at 0.3 found"].append("peer_outlier" in noisy)
        hits["another TE found"].append("protocol_deviation" in other)
        hits["other peers sent to review"] += map(bool, rest)
    return {name: _share(own) for name, own in hits.items()}


def seconds(series: Series) -> float:
    """CPU time of all the checks on 300 volumes, the model's scores being given."""
    long = _with(series, np.resize(_volumes(series), (300, *_volumes(series).shape[1:])))
    count = len(long.pixels)
    seen = checks.ModelEvidence(scores=np.full(count, 4.0), counted=np.ones(count, bool))
    start = time.process_time()
    checks.examine(long, seen)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--half", choices=HALVES, help="default: both")
    parser.add_argument("--repeats", type=int, default=5, help="of each fault in each series")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    model = jmriqa.load_model(args.model)
    model.engine.memory = 2000  # A fault leaves most slices as they were.
    figures: dict = {}
    for half in [args.half] if args.half else HALVES:
        rng = np.random.default_rng(args.seed)
        figures[f"{half} half"] = detection(model, args.data, half, args.repeats, rng)
        figures[f"{half} half"]["among 20 peers"] = among_peers(model, args.data, half, rng)
    bold, rng = _read(args.data, "series/bold.nii.gz"), np.random.default_rng(args.seed)
    figures["framewise displacement (mm)"] = displacement_error(bold, rng)
    figures["difference from Nipype (%)"] = against_nipype(bold)
    figures["CPU seconds for 300 volumes of 64x64x33"] = seconds(bold)
    show(figures, args.json)


if __name__ == "__main__":
    main()
