"""What must not move the built-in model's score."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jmriqa
from jmriqa.io import Series
from jmriqa.slices import resize


@pytest.fixture(scope="module", params=["float32", "int8"])
def score(request):
    model = jmriqa.load_model(precision=request.param)
    return lambda array, **options: jmriqa.score(array, model, **options)


def test_scale_type_and_byte_order(score, sample):
    image = sample.astype(float)
    phase = np.exp(1j * np.random.default_rng(0).uniform(0, 7, image.shape))
    forms = [image * 1e-6, image * 1e5, image * 1e200, image * phase, np.asfortranarray(image)]
    forms += [sample.astype(dtype) for dtype in (">u2", ">f4", "i8", "f2", "c8")]
    forms += [(image - image.mean()) / image.std(), sample.tolist()]
    assert [score(form) for form in forms] == pytest.approx([score(sample)] * len(forms), abs=0.02)


def test_company_in_a_stack(score, sample):
    noisy = jmriqa.degrade(sample, "noise", 0.7, 0)
    stack = np.stack([noisy * 1e3, np.zeros_like(noisy), sample, noisy, sample])
    expected = [score(noisy), np.nan, score(sample), score(noisy), score(sample)]
    for found in (
        score(stack),
        score(np.moveaxis(stack, 0, 2)),
        score(stack.swapaxes(0, 1), slice_axis=1),
    ):
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_turns_and_flips(score, sample):
    views = [np.rot90(one, turns) for one in (sample, sample.T) for turns in range(4)]
    assert np.ptp([score(view) for view in views]) <= 0.02


def test_threads(score, sample):
    images = [sample[:, start:] for start in (0, 40, 80)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(score, images)) == pytest.approx(list(map(score, images)), abs=1e-4)


def test_threads_that_start_together_share_one_engine():
    model = jmriqa.load_model()
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: model.engine, range(3)))) == 1


def test_pixels_that_are_not_square_are_honoured(sample):
    tall = resize(sample.astype(np.float32), 900, 484)
    honoured = jmriqa.assess(Series("", pixels=tall[None], spacing=(1 / 3, 1))).score
    assert honoured == pytest.approx(jmriqa.score(sample), abs=0.1)


def test_remembered_slices_are_not_read_again_and_score_exactly_the_same(monkeypatch):
    stack = np.random.default_rng(0).random((29, 48, 48))
    model, passed = jmriqa.load_model(), []
    expected, engine = jmriqa.score(stack, model), model.engine
    run, engine.memory = engine._pass, 30
    monkeypatch.setattr(engine, "_pass", lambda n, own: passed.extend(own) or run(n, own))
    jmriqa.score(stack[22::-2], model)
    assert (jmriqa.score(stack, model) == expected).all()
    assert len(passed) == len(stack)
    jmriqa.score(stack**2, model)
    assert len(engine._recent) == 30
