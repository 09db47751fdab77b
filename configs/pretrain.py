"""Builds the built-in model: pre-training on artifacts, then the SVR on DB1.

python main.py --config=configs/pretrain.py --config.sources.path=FOLDER_OF_GOOD_SCANS

weights/README.md has the method, and the time that it takes.
"""

from ml_collections import ConfigDict

from configs.common import base
from jmriqa.artifacts import KINDS


def get_config() -> ConfigDict:
    config = base("pretraining")
    del config.splits
    config.sources = ConfigDict({"path": "", "split_seed": 0})
    config.backbones = ("resnet18_stage3", "mobilenet_v2")
    config.scales = (1.0, 2 / 3)  # Of the input, for each backbone.
    config.input_size = 384
    config.small_sizes = (96, 192)
    config.max_zoom = 1.5
    config.examples = ConfigDict(
        {
            # Each batch in turn: its size, and its families of four views. 144 is a crop.
            "batches": ((144, 4), (192, 4), (384, 2), (96, 6)),
            "favoured": {"brain": 2.2},  # Anatomies that are drawn more often.
            "coarse": (0.04, 0.5),  # The share of coarse scans at the largest size, and below it.
            "non_anatomy": 0.1,
            "photographs": "",  # A folder of .jpg files, to join those that are not anatomy.
            "twins": 0.4,  # Families that show the good scan twice, in two orientations.
            "wrapped": 0.1,  # Families whose field of view is cut short.
            "real": 0.1,  # Families with a real artifact, and their labels.
            "real_quality": 0.5,
            "real_severity": 0.6,
            "fidelity": 0.5,  # A label's share from the full-reference measure.
            "kinds": {  # How often each is drawn, and the quality that it takes at severity 1.
                "motion": (22, 0.9),
                "parallel_imaging": (11, 0.9),
                "noise": (9, 0.9),
                "ghosting": (20, 0.8),
                "blur": (6, 0.9),
                "gibbs": (5, 0.8),
                "over_smoothing": (9, 0.9),
                "over_sharpening": (9, 0.6),
                "spike": (4, 0.8),
                "zipper": (3, 0.6),
                "aliasing": (12, 0.7),
                "susceptibility": (8, 0.6),
                "slice_overlap": (12, 0.6),
                "bias_field": (12, 0.35),
                "gradient_distortion": (1, 0.1),
            },
        }
    )
    config.train = ConfigDict(
        {
            "cycles": ((7000, 4e-4), (7000, 3e-4)),  # Updates, and the highest learning rate.
            "start": {  # For the outputs to start from.
                "count": 300,
                "penalties": {"quality": 0.003, "anatomy": 0.003, "artifacts": 0.003},
            },
            "head_gain": 2.0,  # The outputs learn this much faster.
            "loss": {
                "quality": 0.6,
                "difference": 2.0,
                "order": 0.3,
                "twins": 2.5,
                "naming": 0.4,
                "severity": 0.5,
                "anatomy": 0.7,
            },
            "dtype": "auto",
            "processes": 0,  # That make examples. 0 is one for each core.
        }
    )
    # The last step solves for the outputs of all backbones together, on `count` batches.
    whole = ((384, 4), (384, 4), (192, 4), (384, 4), (96, 4))
    config.outputs = ConfigDict(
        {
            "examples": {"batches": whole, "non_anatomy": 0.16},
            "count": 515,
            "penalties": {"quality": 10.0, "anatomy": 0.05, "artifacts": 0.02},
        }
    )
    # The linear part of the score: for each kind, its logit's slope and floor. Those with a low
    # floor are the ones that the SVR would otherwise hide.
    logits = dict.fromkeys(KINDS, (-0.05, -1.0))
    logits |= dict.fromkeys(("slice_overlap", "bias_field"), (-0.05, -3.5))
    logits |= {"motion": (-0.07, -4.0), "over_smoothing": (-0.05, -4.0), "aliasing": (-0.015, -3.5)}
    del logits["gradient_distortion"]
    config.head = ConfigDict(
        {
            "intercept": 0.43,
            "slope": 0.5,
            "logit_slopes": {kind: slope for kind, (slope, _) in logits.items()},
            "logit_floors": {kind: floor for kind, (_, floor) in logits.items()},
            "anatomy_threshold": -1.1,
            "hides_anatomy": {"spike": 2.0},
            "anatomy_ramp": 0.5,
        }
    )
    config.naming = ConfigDict(
        {"logit": -1.0, "false_alarms": 0.005, "unnamed": ("gradient_distortion",)}
    )
    return config
