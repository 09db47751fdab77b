import numpy as np
import pytest

from jmriqa.checks import ModelEvidence, Settings, examine
from tests.checks.heads import SHAPE, head, noisy, series_of, summary

COUNT = SHAPE[0]
STACK = noisy(head())


def judged(slices=(), loss=0.0, severity=0.0, stack=STACK, scores=4.0, flags=(), **settings):
    """As if the model took `loss` off these slices, and saw motion of this severity in them."""
    marked = np.isin(np.arange(COUNT), slices)
    seen = ModelEvidence(
        scores=scores - loss * marked,
        counted=np.ones(COUNT, bool),
        flags=flags,
        logits={"motion": np.where(marked & (severity > 0), 4.0, -4.0)},
        severities={"motion": severity * marked},
    )
    return examine(series_of(stack), seen, Settings(settings))


@pytest.mark.parametrize("slices", [(7,), (3, 11, 12), tuple(range(6)), tuple(range(9, 15))])
def test_an_artifact_that_costs_some_slices_score_is_placed(slices):
    assert summary(judged(slices, 1.6, 0.8)) == [("artifact", slices, ())]


def test_an_artifact_that_costs_a_few_slices_nothing_passes():
    assert judged([3, 11, 12], 0.1, 0.8).verdict == "pass"


def test_an_artifact_of_the_whole_series_must_be_severe():
    (finding,) = judged(range(COUNT), 1, 0.8).findings
    assert "motion" in finding.text and not finding.slices and finding.places
    assert judged(range(COUNT), 1, 0.2).verdict == "pass"
    assert judged(range(COUNT), 1, 0.8, max_artifact=0.9).verdict == "pass"


def test_low_scores_without_a_name():
    assert summary(judged(range(COUNT), 2.7)) == [("low_score", (), ())]
    assert summary(judged([9], 2)) == [("poor_slices", (9,), ())]


def test_scores_that_fall_towards_the_ends_are_no_fault():
    found = judged([10], 0.4, scores=4 - 1.5 * np.linspace(-1, 1, COUNT) ** 4)
    assert (found.verdict, found.worst_slice) == ("pass", 10)


def test_a_slice_that_another_check_named_is_not_named_again():
    stack = STACK.copy()
    stack[9] *= 0.3
    assert summary(judged([9], 2, 0.8, stack)) == [("dropout", (9,), ())]


def test_motion_all_over_a_small_matrix_is_no_finding():
    assert judged(range(COUNT), 1, 0.8, flags=("low_resolution",)).verdict == "pass"


@pytest.mark.parametrize(
    "kind, odds, kinds",
    [("bold", -1.0, ["ghosting"]), ("bold", -3.0, []), ("anatomical", -1.0, [])],
)
def test_the_model_sees_ghosts_over_an_echo_planar_head(kind, odds, kinds):
    seen = ModelEvidence(
        scores=np.full(COUNT, 3.2),
        counted=np.ones(COUNT, bool),
        logits={"ghosting": np.full(COUNT, odds)},
        severities={"ghosting": np.full(COUNT, 0.3)},
    )
    assert [one.kind for one in examine(series_of(STACK, kind=kind), seen).findings] == kinds


def test_a_faint_wave_is_a_spike_only_if_the_model_suspects_one():
    wave = np.cos(2 * np.pi * 9 * np.arange(SHAPE[1]) / SHAPE[1])[:, None]

    def faintest_found(odds):
        logits, severities = {"spike": np.full(COUNT, odds)}, {"spike": np.zeros(COUNT)}
        seen = ModelEvidence(
            scores=np.full(COUNT, 4.0),
            counted=np.ones(COUNT, bool),
            logits=logits,
            severities=severities,
        )
        for size in STACK.max() * np.geomspace(1e-3, 0.3, 30):
            stack = STACK + size * (np.arange(COUNT) == 9)[:, None, None] * (1 + wave)
            if found := summary(examine(series_of(stack), seen)):
                assert found == [("spike", (9,), ())]
                return size
        return np.inf

    assert faintest_found(-1.0) < faintest_found(-5.0)
