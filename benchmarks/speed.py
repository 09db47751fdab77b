"""jmriqa against PyTorch, ONNX Runtime and OpenVINO, taking turns.

    pip install ".[benchmark]"
    python -m benchmarks.speed [--json]

jmriqa is timed through `jmriqa.score` on a stack, with preprocessing and the SVR. The peers run the
networks alone, each at the faster of two batch sizes. Use an idle machine.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pydicom.examples

import jmriqa
from benchmarks.output import show
from configs.common import paper
from jmriqa.cli.process import restart_with_huge_pages
from jmriqa.experiments.fusions import backbones_of, matmul_rate
from jmriqa.networks import ARCHITECTURES, state
from jmriqa.networks.fast.quantise import calibrate
from jmriqa.networks.fusion import Fusion
from jmriqa.scoring.head import Head
from jmriqa.scoring.model import Model
from jmriqa.scoring.preprocess import Preprocessing
from jmriqa.slices import resize
from jmriqa.training.finetune import make_trainer
from jmriqa.training.svr_fitting import fit_svr

PYTORCH = ("PyTorch eager", "PyTorch channels-last")
PEERS = (*PYTORCH, "ONNX Runtime float32", "ONNX Runtime int8", "OpenVINO", "OpenVINO int8")
Networks = Sequence[tuple[str, float]]
YARDSTICK = (("resnet18", 1), ("mobilenet_v2", 1))
"""The networks of jmriqa 0.1.0, at 384 pixels."""
Timer = Callable[[], float]


class Peers:
    def __init__(self, python: str) -> None:
        command = [python, str(Path(__file__).with_name("peers.py"))]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.versions = self._answer()

    def _answer(self) -> object:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise SystemExit('the peers stopped. They need: pip install ".[benchmark]"')
        return json.loads(line)

    def seconds(self, form: str, networks: Networks, size: int, batch: int, repeats: int) -> float:
        request = json.dumps([form, networks, size, batch, repeats])
        print(request, file=self._process.stdin, flush=True)
        return float(str(self._answer()))


def timed(run: Callable[[], object]) -> Timer:
    def timer() -> float:
        started = time.perf_counter()
        np.asarray(run())
        return time.perf_counter() - started

    timer()
    return timer


def in_turns(timers: Mapping[str, Sequence[Timer]], rounds: int) -> dict[str, float]:
    """For each name, the median seconds of the fastest of its timers."""
    runs = [{name: [one() for one in own] for name, own in timers.items()} for _ in range(rounds)]
    return {
        name: min(map(statistics.median, zip(*(run[name] for run in runs), strict=True)))
        for name in timers
    }


def random_fusion(name: str) -> Fusion:
    rng = np.random.default_rng(0)

    def draw(key: str, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) > 1:
            return rng.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[:-1]) / 1.5)
        return np.full(shape, float(key.endswith(("scale", "var"))))

    fusion = Fusion([ARCHITECTURES[own]() for own in backbones_of(name)])
    state.fill(fusion, {key: draw(key, shape) for key, shape in state.shapes(fusion).items()})
    return fusion


def random_model(name: str, image: np.ndarray) -> Model:
    fusion, preprocessing = random_fusion(name), Preprocessing(224)
    features = np.random.default_rng(0).random((56, len(fusion.kernels[0].get_value())))
    head = Head(svrs=(fit_svr(features, np.linspace(1, 5, 56), np.arange(56)),))
    steps = calibrate(fusion, [preprocessing(image).image])
    return Model(lambda: fusion, preprocessing, head, int8_steps=steps)


def scoring(model: Model, stack: np.ndarray, peers: Peers, args: argparse.Namespace) -> dict:
    timers: dict[str, list[Timer]] = {}
    for precision in args.precisions.split(","):
        own = replace(model, precision=precision)
        timers[f"jmriqa {precision}"] = [timed(partial(jmriqa.score, stack, own, 0))]
    ours = list(timers)
    names = [backbone.architecture.removesuffix("_2014") for backbone in model.fusion.backbones]
    sets: dict[str, Networks] = {"": list(zip(names, model.fusion.scales, strict=True))}
    sets |= {" on the yardstick": YARDSTICK} if model.head.kinds else {}
    for (label, networks), form in product(sets.items(), PEERS):
        ask = partial(peers.seconds, form, networks, model.input_size)
        timers[form + label] = [partial(ask, n, len(stack) // n) for n in (1, 4)]
    seconds = in_turns(timers, args.rounds)
    best = min(seconds[name] for name in ours)
    return {
        "ms a slice": {name: 1e3 * value / len(stack) for name, value in seconds.items()},
        "jmriqa's speed against": {n: s / best for n, s in seconds.items() if n not in ours},
    }


def arrays(stack: np.ndarray, args: argparse.Namespace) -> dict:
    small = np.stack([resize(one.astype(np.float32), 64, 64) for one in stack] * 8)
    given = {"384 px": stack, "64 px": small, "384 px, alone": stack[:1]}
    timers = {n: [timed(partial(jmriqa.score, own, slice_axis=0))] for n, own in given.items()}
    each = {n: 1e3 * s / len(given[n]) for n, s in in_turns(timers, args.rounds).items()}
    return {"ms a slice": each, "64 px against 384 px": each["64 px"] / each["384 px"]}


def training(name: str, peers: Peers, args: argparse.Namespace) -> dict:
    trainer = make_trainer(random_fusion(name), paper("paper").train, args.batch)
    images = np.random.default_rng(0).random((args.batch, 224, 224), np.float32)
    batch = images, np.full(args.batch, 30, np.float32), np.full(args.batch, 3, np.float32)
    # Each takes two steps in a row, as in training. The first finds its memory cold.
    timers = {"jmriqa": [timed(lambda: trainer.step(batch))] * 2}
    networks = [(own, 1) for own in backbones_of(name)]
    for form in PYTORCH:
        step = partial(peers.seconds, f"{form} training", networks, 224, args.batch, 1)
        timers[form] = [step] * 2
    seconds = in_turns(timers, args.rounds)
    return {
        "batch": args.batch,
        "jmriqa's peak memory so far, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "ms an image": {name: 1e3 * value / args.batch for name, value in seconds.items()},
        "jmriqa's speed against": {form: seconds[form] / seconds["jmriqa"] for form in PYTORCH},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", default="default,arrays,r50gr18", help="%(default)s, or else training")
    add("--precisions", default="float32,int8", help="float32, and any of int8 and bfloat16")
    add("--slices", type=int, default=12, help="in the stack: a multiple of 4")
    add("--batch", type=int, default=32, help="of a training step")
    add("--rounds", type=int, default=3, help="the medians are of this many")
    add("--peers-python", default=sys.executable, help="if the peers are in another environment")
    add("--json", action="store_true")
    args = parser.parse_args()
    if args.slices < 4 or args.slices % 4:
        parser.error("--slices must be a multiple of 4")
    parts = args.parts.split(",")
    if parts == ["training"]:
        restart_with_huge_pages()  # As main.py does. The peers inherit it.
    peers = Peers(args.peers_python)
    image = resize(pydicom.examples.overlay.pixel_array.astype(np.float32), 384, 384)
    stack = image + np.random.default_rng(0).integers(0, 8, (args.slices, *image.shape), np.uint16)
    figures = {"peers": peers.versions, "matmul GFLOP/s": 2 * matmul_rate() / 1e9}
    if "default" in parts:
        figures["scoring, default"] = scoring(jmriqa.load_model(), stack, peers, args)
    if "arrays" in parts:
        figures["arrays"] = arrays(stack, args)
    if "r50gr18" in parts:
        figures["scoring, r50gr18"] = scoring(random_model("r50gr18", image), stack, peers, args)
    for name in ("r50gr18", "mr50") if "training" in parts else ():
        figures[f"training, {name}"] = training(name, peers, args)
    show(figures, args.json)


if __name__ == "__main__":
    main()
