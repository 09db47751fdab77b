"""Every experiment from its config to its files, with tiny networks."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import jmriqa
from jmriqa.baselines import BASELINES, Baseline
from jmriqa.cli import main
from jmriqa.errors import InputError
from jmriqa.experiments import built_in, fusions
from jmriqa.experiments.recipes import RECIPES
from jmriqa.networks import ARCHITECTURES
from jmriqa.networks.imagenet.sources import Unreachable
from jmriqa.ratings import load_rated
from tests.tiny import Tiny, rated_folder, seeded

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def tiny_backbones(monkeypatch):
    def load_backbone(name, file):
        if name == "resnet101":
            raise Unreachable("no network")
        return seeded(Tiny(), len(name))

    monkeypatch.setitem(ARCHITECTURES, "tiny", Tiny)
    for module in (fusions, built_in):
        monkeypatch.setattr(module, "load_backbone", load_backbone)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return rated_folder(tmp_path_factory.mktemp("rated"))


@pytest.fixture
def run(table, tmp_path):
    def run(config_name, fields, folder="run"):
        config = import_module(f"configs.{config_name}").get_config()
        config.update_from_flattened_dict({"dataset.path": str(table), **fields})
        RECIPES[config.experiment](config, tmp_path / folder)
        return json.loads((tmp_path / folder / "results.json").read_text())

    return run


def test_the_saved_model_gives_the_runs_own_predictions(run, table, tmp_path, monkeypatch):
    fields = {"splits": 2, "input_size": 96, "fusion": "add"}
    results = run("quick", fields)
    assert results["methods"]["mr18"]["median"]["srcc"] > 0.7
    assert (tmp_path / "run/scatter-mr18.png").exists()
    assert (tmp_path / "run/loss.png").exists()
    assert [path.name for path in (tmp_path / "run/networks/mr18/001").iterdir()] == ["loss.csv"]
    model, rated = jmriqa.load_model(tmp_path / "run/model"), load_rated(table)
    scores = [jmriqa.score(rated.stacks[item][0], model) for item in results["splits"][0]["test"]]
    assert scores == pytest.approx(results["methods"]["mr18"]["splits"][0]["predictions"], abs=1e-4)
    assert len(model.training_digests) == 16

    monkeypatch.delattr(fusions, "fine_tune")
    assert run("quick", fields)["methods"] == results["methods"]
    with pytest.raises(InputError, match="different config: seed was 0 and is now 1"):
        run("quick", fields | {"seed": 1})


def test_the_ablation_marks_what_it_cannot_run(run, tmp_path):
    results = run("ablation", {"names": "r18,m,mr18,mr101", "splits": 3, "input_size": 96})
    assert list(results["methods"]) == [
        n + e for n in ("r18", "m", "mr18") for e in ("", "_linear")
    ]
    assert min(method["median"]["srcc"] for method in results["methods"].values()) > 0.7
    assert results["not_run"] == {"mr101": "no weights for resnet101"}
    assert all((tmp_path / "run" / name).exists() for name in ("ablation.png", "results.tex"))


def test_own_methods_tables_and_earlier_runs_join_the_comparison(run, table, tmp_path):
    run("mr50", {"train.epochs": 0, "input_size": 96}, "earlier")
    rough = Baseline("rough", lambda image: np.abs(np.diff(image)).mean(), "lower")
    fields = {"methods": "gm_log,snrtoi", "own": [rough], "merge": str(tmp_path / "earlier")}
    fields |= {"table.path": str(table), "table.lower": "rating", "splits": 10}
    results = run("baselines", fields)
    srcc = {name: method["median"]["srcc"] for name, method in results["methods"].items()}
    assert list(srcc) == ["gm_log", "snrtoi", "rough", "rating", "mr50", "mr50_linear"]
    assert srcc["rough"] > 0.9 and srcc["rating"] == pytest.approx(-1)
    assert results["wilcoxon"]["sums"]["rating"] == -5


def test_a_baseline_that_lacks_its_library_is_marked_as_not_run(run, monkeypatch):
    monkeypatch.setitem(BASELINES, "absent", Baseline("absent", np.std, "lower", needs="nothing"))
    results = run("baselines", {"methods": "absent,snrtoi", "splits": 1})
    assert list(results["methods"]) == ["snrtoi"] and "needs" in results["not_run"]["absent"]


def test_cross_database_goes_both_ways_and_refuses_shared_images(run, table, tmp_path):
    fields = {"names": "mr18", "methods": "brisque,snr", "input_size": 96}
    with pytest.raises(InputError, match="in both sets"):
        run("cross_database", fields | {"other.path": str(table)})
    other = rated_folder(tmp_path / "other", seed=1, groups=6)
    forward = run("cross_database", fields | {"other.path": str(other)})
    reverse = json.loads((tmp_path / "run/reverse/results.json").read_text())
    assert (forward["data"]["items"], reverse["data"]["items"]) == (12, 20)
    assert min(own["methods"]["mr18"]["median"]["srcc"] for own in (forward, reverse)) > 0.7


def test_pretraining_builds_a_model_that_can_be_evaluated_and_dreamt(run, table, tmp_path):
    scans = rated_folder(tmp_path / "scans", seed=2, groups=4)
    scans.unlink()
    fields = {"sources.path": str(scans.parent), "input_size": 96, "small_sizes": ()}
    fields |= {"backbones": ("tiny", "tiny"), "weights.tiny": "", "examples.batches": ((96, 2),)}
    fields |= {"train.cycles": ((20, 4e-4),), "train.processes": 1, "train.start.count": 8}
    fields |= {"outputs.examples.batches": ((96, 4),), "outputs.count": 20}
    run("pretrain", fields)
    model = str(tmp_path / "run/model")
    results = run("default_model_eval", {"model": model, "splits": 3}, "evaluation")
    assert results["methods"]["default"]["median"]["srcc"] > 0.5
    picture = tmp_path / "dream.png"
    assert main(["dream", str(table), "--model", model, "--steps=2", "--out", str(picture)]) == 0
    assert picture.stat().st_size > 10_000


def test_a_long_run_says_so(capsys, monkeypatch):
    monkeypatch.setattr(fusions, "matmul_rate", lambda: 5e10)
    fusions.Fusions(import_module("configs.r50gr18").get_config()).forecast(["r50gr18"], 10_500)
    message = capsys.readouterr().err
    assert "configs/quick.py" in message
    assert "configs/frozen.py" in message


def test_main_gives_a_message_for_bad_input_and_claims_no_folder(tmp_path):
    command = [sys.executable, ROOT / "main.py", f"--config={ROOT / 'configs/quick.py'}"]
    command.append("--config.dataset.path=nowhere")
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "jmriqa: nowhere: no such file\n")
    assert not list(tmp_path.iterdir())
