import gzip
import json
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

from jmriqa.networks import ARCHITECTURES
from jmriqa.networks.fusion import Fusion, average
from jmriqa.networks.imagenet import from_torch, load_backbone
from jmriqa.networks.imagenet.sources import Unreachable
from jmriqa.scoring.engine import Engine
from jmriqa.scoring.preprocess import Preprocessing
from tests.networks.seeded import pattern, seeded_tensor

GOLDEN = Path(__file__).with_name("golden")
FEATURES = np.load(GOLDEN / "features.npz")
LAYOUTS = json.loads(gzip.decompress((GOLDEN / "layouts.json.gz").read_bytes()))


def seeded_state(name):
    """torchvision's whole state dictionary, classifiers included."""
    return {key: seeded_tensor(key, shape) for key, shape in LAYOUTS[name]["shapes"].items()}


def relative_error(backbone, expected):
    image = pattern(299 if backbone.architecture == "inception_v3" else 224)
    features = nnx.jit(lambda net, x: average([net(x)]))(backbone, image[None, ..., None])[0]
    error = np.abs(features - expected).max() / np.abs(expected).max()
    print(f"{backbone.architecture}: {error:.1e}")
    return error


@pytest.mark.parametrize("name", LAYOUTS)
def test_parameter_count_is_torchvisions(name):
    parameters = jax.tree.leaves(nnx.state(ARCHITECTURES[name](), nnx.Param))
    assert sum(p.size for p in parameters) == LAYOUTS[name]["parameters"]


@pytest.mark.parametrize("name", ["resnet101", "googlenet", "mobilenet_v2"])
def test_seeded_features_match_torchvision(name):
    assert relative_error(from_torch(name, seeded_state(name)), FEATURES[f"seeded_{name}"]) < 1e-4


@pytest.mark.parametrize(
    "name", ["resnet18", "resnet50", "mobilenet_v2", "densenet201", "inception_v3"]
)
def test_imagenet_features_match_pytorch(name):
    try:
        backbone = load_backbone(name)
    except Unreachable:
        backbone, name = from_torch(name, seeded_state(name)), f"seeded_{name}"
    assert relative_error(backbone, FEATURES[name]) < 1e-4


def test_original_googlenet_matches_pytorch(shared):
    backbone = load_backbone("googlenet", shared / "weights/googlenet-2014.safetensors")
    assert backbone.architecture == "googlenet_2014"
    assert relative_error(backbone, np.load(shared / "weights/googlenet-2014-features.npy")) < 1e-4


@pytest.mark.parametrize(
    "name, size",
    [
        ("resnet18", 144),
        *((n, 100) for n in ("resnet18", "mobilenet_v2", "googlenet", "inception_v3")),
    ],
)
def test_the_engine_reads_what_the_plain_network_does(name, size):
    fusion = Fusion([from_torch(name, seeded_state(name))])
    fusion.start_head(0, bias=3)
    slices = [pattern(size) ** power for power in (1, 2, 3)]
    preprocess = Preprocessing(size)
    images = np.stack([preprocess(one).image for one in slices])
    plain = nnx.jit(lambda net, x: average(net.maps(x)))(fusion, images)
    fast = Engine(lambda: fusion, preprocess)(slices).features
    np.testing.assert_allclose(fast, plain, atol=1e-4 * np.abs(plain).max())


@pytest.mark.parametrize("mode", ["sum", "add"])
def test_fusion_adds_up_its_backbones_heads(mode):
    fusion = Fusion([from_torch(n, seeded_state(n)) for n in ("resnet18", "googlenet")], mode)
    fusion.start_head(0, bias=3)
    images = pattern(64)[None]
    output, features = nnx.jit(lambda net, x: (net(x), average(net.maps(x))))(fusion, images)
    first, *rest = (kernel.get_value() for kernel in fusion.kernels)
    added = features[:, :512] @ first[:512] + features[:, 512:] @ first[512:]
    assert features.shape == (1, 1536)
    np.testing.assert_allclose(output, (added @ rest[0] if rest else added) + 3, rtol=1e-4)
