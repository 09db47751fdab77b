import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jmriqa
from jmriqa.scoring.preprocess import Preprocessing, Turn
from jmriqa.scoring.traced import _framed

FRAME = Preprocessing(96, "canonical", trim=True, max_zoom=1.5, small_sizes=(64,))
placed = jax.jit(FRAME.place, static_argnums=1)
framed = jax.jit(_framed, static_argnums=1)
turns = st.builds(Turn, st.booleans(), st.booleans(), st.booleans())


@given(st.integers(20, 110), st.integers(20, 110), turns, st.sampled_from([None, (1.0, 1.7)]))
def test_the_network_gets_the_same_input(rows, cols, turn, spacing):
    image = np.zeros((120, 120), np.float32)
    image[3 : 3 + rows, 8 : 8 + cols] = np.random.default_rng(rows).random((rows, cols)) ** 3
    image = turn.apply(image)
    place = placed(image, spacing)
    np.testing.assert_allclose(
        framed(place, int(place.side)), FRAME(image, spacing).image, atol=1e-3
    )


def test_a_length_that_ends_in_a_half_is_rounded_alike():
    images = np.zeros((32, 64, 64), np.float32)
    for index, image in enumerate(images):
        image[:29, : 32 + index] = np.random.default_rng(index).random((29, 32 + index))
    shapes = jax.jit(jax.vmap(FRAME.place))(images).shape
    np.testing.assert_array_equal(shapes, [FRAME.place(image).shape for image in images])


@pytest.fixture(scope="module")
def batch(sample):
    small = sample[::4, ::4].astype(np.float32)
    padded = np.pad(small[8:-8, 30:-31], ((8, 8), (30, 31)))
    return np.stack([small, jmriqa.degrade(small, "noise", 0.6, 0), padded, 0 * small])


def test_it_agrees_with_score_under_jit_and_vmap(batch):
    score = jmriqa.scorer()
    expected = jmriqa.score(batch, jmriqa.load_model(precision="float32"), slice_axis=0)
    assert np.isnan(expected[-1])
    np.testing.assert_allclose(jax.jit(jax.vmap(score))(batch), expected, atol=0.005)
    np.testing.assert_allclose(score(batch[:, None])[:, 0], expected, atol=0.005)


def test_a_small_step_along_the_gradient_gains_what_it_promises(batch):
    rise = jax.jit(jax.value_and_grad(lambda x: jax.numpy.nansum(jmriqa.scorer()(x))))
    noisy = batch[[1, 3]]
    before, gradient = rise(noisy)
    assert np.isfinite(gradient).all() and not gradient[1].any()
    # A longer step takes the pixel that sets the white level past the next one in rank.
    after, _ = rise(noisy + 1e-4 * gradient / (gradient**2).sum())
    assert after - before == pytest.approx(1e-4, rel=0.1)


def test_a_last_axis_of_channels_is_refused():
    with pytest.raises(ValueError, match="rows, cols"):
        jmriqa.scorer()(np.ones((4, 64, 64, 1)))


@pytest.mark.parametrize("spacing", [(0, 1), (1, float("nan")), (1, 1, 3)])
def test_a_spacing_that_score_refuses_is_refused(spacing):
    with pytest.raises(ValueError, match="spacing must be two positive numbers"):
        jmriqa.scorer(spacing=spacing)
