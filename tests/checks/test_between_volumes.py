import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from jmriqa.checks import VOLUME_COLUMNS, Settings, follow, slice_at
from jmriqa.checks.contrasts import shells
from tests.checks.heads import SHAPE, checked, head, noisy, run_of, series_of, summary


def test_a_still_run_passes_and_censors_nothing():
    found = checked(run_of(12), kind="bold")
    assert found.verdict == "pass"
    assert found.measures["fd_max"] < 0.1
    assert tuple(found.volume_table) == VOLUME_COLUMNS
    assert found.volume_table["censor"] == [False] * 12
    assert found.volume_table["framewise_displacement"][0] is None


def test_framewise_displacement_of_known_moves():
    poses = np.random.default_rng(1).normal(0, 1, (12, 6)) * np.repeat([0.7, 0.012], 3)
    poses[:5] = 0
    steps = np.abs(np.diff(poses, axis=0))
    table = checked(noisy([head(pose) for pose in poses]), kind="bold").volume_table
    truth = steps[:, :3].sum(axis=1) + 50 * steps[:, 3:].sum(axis=1)
    assert np.abs(table["framewise_displacement"][1:] - truth).mean() < 0.1
    for name, column in {"trans_z": 0, "trans_y": 1, "trans_x": 2}.items():
        np.testing.assert_allclose(table[name], poses[:, column], atol=0.1)
    np.testing.assert_allclose(table["rot_z"], poses[:, 3], atol=0.002)


@pytest.mark.parametrize("kind", ["bold", "asl", ""])
@pytest.mark.parametrize(
    "pose", [(2, 0, 0, 0, 0, 0), (0, 0, 10, 0, 0, 0), (0, 0, 0, 0, 0.035, 0)], ids=str
)
def test_a_moved_volume_is_named_and_censored(kind, pose):
    run = run_of(10)
    run[6] = noisy(head(pose))
    found = checked(run, kind=kind)
    after = 8 if kind == "asl" else 7
    assert summary(found) == [("head_motion", (), (6, after))]
    assert np.flatnonzero(found.volume_table["censor"]).tolist() == [6, after]


def test_a_cylinder_is_not_seen_to_move_along_itself():
    run = np.broadcast_to(head()[12], (12, *SHAPE)).copy()
    run[6] = head((0, 2, 0, 0, 0, 0))[12]
    found = checked(noisy(run), kind="bold")
    assert summary(found) == [("head_motion", (), (6, 7))]
    assert found.measures["fd_max"] == pytest.approx(2, abs=0.2)


def test_a_moved_first_volume_is_named():
    run = run_of(8)
    run[0] = noisy(head((0, 3, 0, 0, 0, 0)))
    assert summary(checked(run, kind="bold")) == [("head_motion", (), (0, 1))]


def test_many_small_moves_add_up_to_a_finding():
    run = noisy([head((0, 0.8 * (index // 2 % 2), 0, 0, 0, 0)) for index in range(12)])
    assert summary(checked(run, kind="bold")) == [("head_motion", (), (2, 4, 6, 8, 10))]
    assert checked(run, Settings({"censor_fd": 1, "censor_dvars": 9}), kind="bold").findings == ()


def test_dvars_and_tsnr_follow_their_definitions():
    run = run_of(40) * (1 + 0.004 * np.sin(np.arange(40, dtype=np.float32)))[:, None, None, None]
    found = checked(run, kind="bold")
    voxels = run[:, head() > 370].astype(float)
    dvars = 100 * np.sqrt(np.mean(np.diff(voxels, axis=0) ** 2, axis=1)) / np.median(voxels)
    np.testing.assert_allclose(found.volume_table["dvars"][1:], dvars, rtol=0.01)
    tsnr = np.median(voxels.mean(axis=0) / voxels.std(axis=0))
    assert found.measures["tsnr"] == pytest.approx(tsnr, rel=0.01)


@pytest.mark.parametrize("count", [2, 3, 20])
@pytest.mark.parametrize("gain", [0, 0.4])
@pytest.mark.parametrize("kind", ["bold", "dynamic", ""])
def test_a_dropout_has_its_slices_and_its_volume(count, gain, kind):
    run = run_of(count)
    run[count - 1, 14:16] *= gain
    found = checked(run, kind=kind)
    assert [one.text for one in found.findings] == [
        f"signal dropout in slices 14 and 15 of volume {count - 1}"
    ]
    assert np.argwhere(found.outlier_slices).tolist() == [[count - 1, 14], [count - 1, 15]]


@pytest.mark.parametrize("volume", [0, 1, 7, 11])
def test_a_spike_in_one_volume(volume):
    run = run_of(12)
    run[volume, 5] = np.abs(run[volume, 5] + 200 * np.exp(1j * np.arange(56)))
    assert summary(checked(run, kind="bold")) == [("outlier_slices", (5,), (volume,))]


@pytest.mark.parametrize("gain", [0, 0.6])
def test_a_dark_volume(gain):
    run = run_of(12)
    run[7] *= gain
    assert summary(checked(run, kind="bold")) == [("outlier_volumes", (), (7,))]


def test_a_blank_volume_in_any_kind_of_scan():
    run = run_of(5)
    run[2] = 0
    assert summary(checked(run, kind="dynamic")) == [("outlier_volumes", (), (2,))]


def test_a_cropped_functional_run_is_still_registered():
    run = run_of(6)
    run[3] = noisy(head((0, 2, 0, 0, 0, 0)))
    found = checked(run[:, :, 12:44, 12:44], kind="bold")
    assert summary(found) == [("head_motion", (), (3, 4))]


def test_a_steady_run_of_unknown_kind_is_judged_as_bold():
    run = run_of(12) * np.linspace(0.96, 1.04, 12, dtype=np.float32)[:, None, None, None]
    assert summary(checked(run, Settings({"max_drift": 5}))) == [("drift", (), ())]


def test_a_spoilt_volume():
    run = run_of(12)
    run[4] = noisy(head(), sigma=150)
    assert any(4 in finding.volumes for finding in checked(run, kind="bold").findings)


def test_a_move_too_large_to_measure():
    run = run_of(12)
    run[8] = np.roll(run[8], 14, axis=1)
    assert any(8 in finding.volumes for finding in checked(run, kind="bold").findings)


def test_dummy_volumes_are_censored_but_no_fault():
    run = run_of(20)
    run[:2] *= np.float32([1.4, 1.08])[:, None, None, None]
    found = checked(run, kind="bold")
    assert found.findings == ()
    assert np.flatnonzero(found.volume_table["censor"]).tolist() == [0, 1]
    assert found.measures["tsnr"] > 90


def test_drift_ghosts_and_noise():
    still = np.stack([head()] * 12)
    drifting = checked(noisy(still * np.linspace(0.9, 1.1, 12)[:, None, None, None]), kind="bold")
    assert summary(drifting) == [("drift", (), ())]
    assert drifting.measures["drift"] == pytest.approx(20, abs=0.5)
    ghosted = checked(noisy(still + 0.2 * np.roll(still, 28, axis=3)), kind="bold")
    assert summary(ghosted) == [("ghosting", (), ())]
    assert ghosted.measures["gsr"] == pytest.approx(0.18, abs=0.04)
    assert ("low_tsnr", (), ()) in summary(checked(noisy(still, sigma=130), kind="bold"))


def diffusion():
    """Two interleaved shells, each direction with its own pattern and eddy-current shift."""
    b_values = [0, *[995, 2010, 1005, 1990] * 4, 5]
    shifts = np.random.default_rng(0).uniform(-1.5, 1.5, len(b_values))
    poses = [(0, shift * (b > 50), 0, 0, 0, 0) for shift, b in zip(shifts, b_values, strict=True)]
    run = [
        np.exp(-b / 1400) * (0.6 * head(pose) + 0.4 * head(pose, texture=index * (b > 50)))
        for index, (b, pose) in enumerate(zip(b_values, poses, strict=True))
    ]
    return noisy(run), {"kind": "diffusion", "b_values": tuple(b_values)}


def test_diffusion_is_compared_within_shells():
    run, fields = diffusion()
    assert checked(run, **fields).findings == ()
    assert checked(run, kind="diffusion").findings == ()
    run[6, 8:20:2] *= 0.5
    run[11] = np.roll(run[11], 3, axis=1)
    assert summary(checked(run, **fields)) == [
        ("head_motion", (), (11, 13)),
        ("outlier_slices", (8, 10, 12, 14, 16, 18), (6,)),
    ]


def test_shells():
    assert shells([0, 1000, 5, 995, 2000, 300]).tolist() == [0, 995, 0, 995, 2000, 300]


GAINS = {
    "asl": [9, *[1, 0.85] * 6],
    "dynamic": [1, 1, 1, 1.9, 2.4, 2.2, 2.1, 2, 2, 1.9],
    "": [1, 0.7, 0.5, 0.35, 0.25, 0.18],
}


@pytest.mark.parametrize("kind", GAINS)
def test_labelling_uptake_and_echoes_are_no_faults(kind):
    run = [gain * head(texture=int(gain > 1.5)) for gain in GAINS[kind]]
    assert checked(noisy(run), kind=kind).findings == ()


def test_a_body_that_breathes_has_no_head_motion():
    run = noisy([head((index % 2 * 3, 0, 0, 0, 0, 0)) for index in range(8)])
    found = checked(run, kind="diffusion", spacing=(8, 8))
    assert found.findings == ()
    assert "fd_mean" not in found.measures


def test_a_partial_last_volume_is_censored():
    series = series_of(run_of(6), kind="bold")
    found = checked(replace(series, pixels=series.pixels[:-5], total_slices=6 * SHAPE[0] - 5))
    assert found.volume_table["censor"] == [False] * 5 + [True]


def test_every_volume_is_seen_in_bounded_memory():
    few = run_of(7)

    def volumes(indices):
        for index in indices:
            volume = few[index % 7].copy()
            volume[9] *= 0.3 if index == 333 else 1
            yield volume

    sample = series_of(few[0], kind="bold", slice_numbers=tuple(range(SHAPE[0])))
    series = replace(sample, volumes=400, total_slices=400 * SHAPE[0], read_again=volumes)
    tracemalloc.start()
    course = pickle.loads(pickle.dumps(follow(series)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * few[0].nbytes
    (finding,) = checked(series).findings
    assert finding.text == "signal dropout in slice 9 of volume 333"
    np.testing.assert_allclose(slice_at(series, course, finding.places[0]), 0.3 * few[333 % 7, 9])


def test_echoes_that_take_turns_in_one_bold_run():
    run = noisy([head() * 0.65 ** (index % 3) for index in range(24)])
    assert checked(run, kind="bold").findings == ()
    run[10, 9] *= 0.5
    assert summary(checked(run, kind="bold")) == [("outlier_slices", (9,), (10,))]


def test_an_inversion_recovery_is_neither_motion_nor_dropout():
    still = head()
    t1 = 400 + still**2 / 1000 + np.linspace(0, 500, SHAPE[0])[:, None, None]
    run = [still * np.abs(1 - 2 * np.exp(-time / t1)) for time in np.geomspace(100, 4000, 10)]
    assert checked(noisy(run)).findings == ()


@pytest.mark.parametrize("volumes, kind", [(1, "bold"), (6, "bold"), (1, "")])
def test_ghosts_at_other_distances_than_half_the_field(volumes, kind):
    still = head(shape=(24, 72, 72))
    ghosted = still + 0.12 * sum(np.roll(still, shift, axis=2) for shift in (-24, -12, 12, 24))
    assert checked(noisy([still] * volumes), kind=kind).findings == ()
    assert summary(checked(noisy([ghosted] * volumes), kind=kind)) == [("ghosting", (), ())]


def test_a_head_that_lies_elsewhere_in_a_short_series_of_unknown_kind():
    run = run_of(2)
    run[1] = np.roll(run[1], 28, axis=1)
    assert [finding.kind for finding in checked(run).findings] == ["outlier_volumes"]
