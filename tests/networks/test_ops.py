import jax
import numpy as np
import pytest

from jmriqa.networks import ops, winograd

OPERATIONS = {
    "depthwise": lambda x, k: ops.depthwise(x, k, 1),
    "strided depthwise": lambda x, k: ops.depthwise(x, k, 2),
    "padded pool": lambda x, k: ops.max_pool(x, 3, 2, padding=1),
    "ceil pool": lambda x, k: ops.max_pool(x, 3, 2, ceil=True),
    "small pool": lambda x, k: ops.max_pool(x, 2, 2, ceil=True),
    "floor pool": lambda x, k: ops.max_pool(x, 3, 2),
    "level pool": lambda x, k: ops.max_pool(x, 3, 1, padding=1),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_cpu_forms_and_their_gradients_equal_the_plain_ones(name, monkeypatch):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [(2, 9, 12, 5), (3, 3, 1, 5)])
    results = []
    for cpu in (True, False):
        monkeypatch.setattr(ops, "on_cpu", lambda cpu=cpu: cpu)

        def run(x, kernel):
            y, back = jax.vjp(OPERATIONS[name], x, kernel)
            return y, *back(y + 1)

        results.append(jax.jit(run)(x, kernel))
    for fast, plain in zip(*results, strict=True):
        np.testing.assert_allclose(fast, plain, rtol=1e-4, atol=1e-4)


def direct(x, kernel, stride=1):
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, ops.ONE, dimension_numbers=layout)


@pytest.mark.parametrize("tiling", [(2, 1), (3, 1), (4, 1), (6, 1), (3, 2)])
@pytest.mark.parametrize("shape", [(2, 12, 12, 3), (1, 7, 10, 5)])
def test_prepared_winograd_equals_the_direct_convolution(shape, tiling):
    rng, tiling = np.random.default_rng(0), winograd.Tiling(*tiling)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [shape, (3, 3, shape[-1], 4)])
    plain = direct(x, kernel, tiling.stride)
    for form, own in ((winograd.conv_prepared, kernel), (winograd.conv_wide, kernel.mT)):
        fast = jax.jit(form, static_argnums=2)(x, winograd.prepare(own, tiling), tiling)
        np.testing.assert_allclose(fast, plain, atol=2e-5 * np.abs(plain).max())


@pytest.mark.parametrize("scale", [2 / 3, 0.5, 0.37])
def test_shrinking_equals_jaxs_cubic_resize(scale):
    images = np.random.default_rng(0).random((2, 48, 33), np.float32)
    plain = jax.image.resize(images, (2, round(48 * scale), round(33 * scale)), "cubic")
    np.testing.assert_allclose(
        jax.jit(ops.shrink, static_argnums=1)(images, scale), plain, atol=1e-6
    )


@pytest.mark.parametrize("shape", [(2, 8, 12, 3), (1, 9, 14, 5), (3, 1, 3, 2)])
def test_winograd_and_its_gradients_equal_the_direct_convolution(shape):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [shape, (3, 3, shape[-1], 4)])

    def run(convolve):
        y, back = jax.vjp(convolve, x, kernel)
        return y, *back(y + 1)

    for fast, plain in zip(
        *(jax.jit(run, static_argnums=0)(f) for f in (winograd.conv, direct)), strict=True
    ):
        np.testing.assert_allclose(fast, plain, atol=2e-5 * np.abs(plain).max())


def test_batch_norm_and_its_gradients_equal_those_of_the_formula():
    rng = np.random.default_rng(0)
    x, dy = rng.normal(3, 0.5, (2, 4, 6, 7, 5)).astype(np.float32)
    scale, bias = rng.normal(size=(2, 5)).astype(np.float32)

    def formula(x, scale, bias):
        return (x - x.mean((0, 1, 2))) / (x.var((0, 1, 2)) + 1e-3) ** 0.5 * scale + bias

    def run(function):
        y, back = jax.vjp(function, x, scale, bias)
        return y, *back(dy * y)

    fast = run(lambda *given: ops.standardise(*given, 1e-3)[0])
    for ours, plain in zip(fast, run(formula), strict=True):
        np.testing.assert_allclose(ours, plain, atol=2e-5 * np.abs(plain).max())
