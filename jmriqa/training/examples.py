"""Training examples, in families of four views that a network learns to put in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage

from jmriqa.artifacts import KINDS, degrade
from jmriqa.artifacts.scan import log_uniform, phasor, smooth_field
from jmriqa.scoring.preprocess import Preprocessing, Turn, centred
from jmriqa.slices import MIN_SIDE, resize, to_unit
from jmriqa.training.augment import Rng, after_scanning, other_protocol, with_side
from jmriqa.training.fidelity import fidelity
from jmriqa.training.non_anatomy import make_non_anatomy
from jmriqa.training.source_slices import SourceSlice, Urn

PARENTS = (0, 0, 0, 1)
"""The view of a family that each is compared with. The first is the good one."""
COARSE = 128
"""Up to this matrix, a scan is drawn as a functional or diffusion scan."""
# These move, shade or boost the anatomy, which a full-reference measure judges unlike a reader.
_BY_SEVERITY_ALONE = ("bias_field", "gradient_distortion", "over_sharpening")
_OF_THE_WHOLE = ("aliasing", "bias_field", "ghosting", "gradient_distortion", "slice_overlap")
"""A crop seldom shows these."""


class Example(NamedTuple):
    image: np.ndarray
    quality: Any = 1.0
    """1 for a good scan, falling towards 0."""
    severities: np.ndarray = np.zeros(len(KINDS))
    real: Any = False
    """Whether the artifact is real. Then `quality` is only an upper bound."""
    anatomy: Any = True


def _ripples(image: np.ndarray, severity: float, rng: Rng) -> np.ndarray:
    """Motion in a 3D scan: a ring of k-space is spoilt, and ripples follow the outlines."""
    shape = len(image), image.shape[1]
    ky, kx = fft.fftfreq(shape[0])[:, None] * rng.uniform(0.3, 1), fft.rfftfreq(shape[1])
    spectrum, ripples = fft.rfft2(image), np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 4)):
        ring = log_uniform(rng, 12, 60) / max(*shape, 160)
        offset = (np.hypot(ky, kx) - ring) / (ring * rng.uniform(0.03, 0.15))
        band = (offset if rng.random() < 0.5 else 1) / (1 + offset**2)
        share = np.maximum(1 + smooth_field(shape, rng, 2), 0)
        ripples += rng.choice([-1, 1]) * share * fft.irfft2(spectrum * band, shape)
    tissue = image > 0.7 * image.mean()
    gain = 0.14 * severity * image[tissue].mean() / (ripples[tissue].std() + 1e-6)
    return np.abs(image + gain * ripples).astype(np.float32)


def _folded(image: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray, float]:
    """A field of view too short for the anatomy: oversampled, wrapped, and the severity."""
    image = Turn(transpose=rng.random() < 0.5).apply(image)
    filled = np.cumsum(image.sum(1))
    cuts = rng.permutation([rng.uniform(0.03, 0.22), max(rng.uniform(-0.1, 0.15), 0.002)])
    top, bottom = np.searchsorted(filled, filled[-1] * np.array([cuts[0], 1 - cuts[1]]))
    bottom = max(bottom, min(top + MIN_SIDE, len(image)))
    top = min(top, bottom - MIN_SIDE)
    inside = image[top:bottom]
    outside = np.zeros_like(inside)
    rows = np.r_[:top, bottom : len(image)]
    np.add.at(outside, (rows - top) % len(inside), image[rows] * rng.uniform(0.6, 1.4))
    phase = rng.uniform(0, 4) * smooth_field((len(inside), image.shape[1]), rng, 2)
    severity = min(1.4 * float(np.sqrt(outside.sum() / inside.sum())), 1)
    return inside, np.abs(inside + outside * phasor(phase + rng.uniform(0, 7))), severity


class Crop(NamedTuple):
    """A part of a slice at about the zoom of the whole. It teaches more for its cost."""

    window: tuple[slice, slice]
    zoom: float
    size: int

    @staticmethod
    def of_tissue(unit: np.ndarray, frame: Preprocessing, size: int, rng: Rng) -> "Crop":
        zoom = min(frame.max_zoom or 1, frame.input_size / max(unit.shape)) * rng.uniform(0.8, 1.1)
        odds = ndimage.uniform_filter((unit[::8, ::8] > 0.1).astype(float), 5) ** 2 + 1e-9
        centre = np.unravel_index(rng.choice(odds.size, p=odds.ravel() / odds.sum()), odds.shape)
        side = int(size / zoom)
        corner = np.multiply(centre, 8) + rng.integers(8, size=2) - side // 2
        top, left = corner.clip(0, np.subtract(unit.shape, side).clip(0))
        return Crop((slice(top, top + side), slice(left, left + side)), zoom, size)

    def __call__(self, unit: np.ndarray) -> np.ndarray:
        part = unit[self.window]
        shape = [min(round(side * self.zoom), self.size) for side in part.shape]
        return centred(resize(part, *shape), self.size)


@dataclass(frozen=True, eq=False)
class ExampleMaker:
    """A batch depends on its step alone. `settings` is the `examples` part of the config."""

    urns: Mapping[str, Urn]
    preprocessing: Preprocessing
    settings: Mapping[str, Any]
    seed: Sequence[int]

    @staticmethod
    def sort(slices: list[SourceSlice], favoured: Mapping[str, float]) -> dict[str, Urn]:
        def urn(one: SourceSlice) -> str:
            if one.is_phantom or one.artifacts:
                return "phantom" if one.is_phantom else "real"
            return "coarse" if max(one.image.shape) <= COARSE else "fine"

        names = ("fine", "coarse", "real", "phantom")
        return {name: Urn([s for s in slices if urn(s) == name], favoured) for name in names}

    def batch(self, step: int) -> Example:
        rng = np.random.default_rng([*self.seed, step])
        size, count = self.settings["batches"][step % len(self.settings["batches"])]
        views = [one for _ in range(count) for one in self.family(size, rng)]
        image, *labels = (np.stack(field) for field in zip(*views, strict=True))
        return Example(image.astype(np.float16), *(one.astype(np.float32) for one in labels))

    def family(self, size: int, rng: Rng) -> list[Example]:
        """Four views, each turned and flipped on its own. A size that is no input's is a crop."""
        frame = self.preprocessing
        zoom, crop = frame.max_zoom or 1, 0 if size in frame.sizes else size
        size = frame.input_size if crop else size
        below = max((own for own in frame.sizes if own < size), default=0)
        largest = size == frame.input_size
        sides = int(max(below / zoom, 40)), (520 if largest else int(size / zoom))
        chance = rng.random()
        if chance < self.settings["non_anatomy"] and not crop:
            views = [self._non_anatomy(sides, rng) for _ in PARENTS]
        elif chance > 1 - self.settings["real"] and largest and self.urns["real"]:
            views = self._real(crop, rng)
        else:
            views = self._simulated(sides, largest, crop, rng)
        shrink = min(rng.uniform(0.7, 1.5), 1)

        def framed(image: np.ndarray) -> np.ndarray:
            turned = Turn(*rng.random(3) < 0.5).apply(image)
            if crop:
                return turned
            own = shrink * min(rng.uniform(0.85, 1.8), 1)
            fit = {"input_size": int(size * own), "max_zoom": zoom * own, "small_sizes": (size,)}
            return replace(frame, framing="as_given", **fit)(turned).image  # type: ignore[arg-type]

        return [view._replace(image=framed(view.image)) for view in views]

    def _good(self, coarse_share: float, rng: Rng) -> SourceSlice:
        coarse = not self.urns["fine"] or (self.urns["coarse"] and rng.random() < coarse_share)
        return self.urns["coarse" if coarse else "fine"].draw(rng)

    def _non_anatomy(self, sides: tuple[int, int], rng: Rng) -> Example:
        if self.urns["phantom"] and rng.random() < 0.12:
            image = other_protocol(self.urns["phantom"].draw(rng).image, sides, rng)
        else:
            scan, side = self._good(0.2, rng).image, int(rng.uniform(*sides))
            image = make_non_anatomy(scan, side, rng, self.settings["photographs"])
        return Example(image, anatomy=False)

    def _real(self, crop: int, rng: Rng) -> list[Example]:
        """Two good views and two with a real artifact, of one subject or else of one anatomy."""
        poor = self.urns["real"].draw(rng)
        # A crop or a mask could take away an artifact that sits in one place.
        everywhere = poor.artifacts == ("motion",)
        if crop and not everywhere:
            return self._simulated((200, 520), True, crop, rng)
        alike = [one for one in self.urns["fine"].slices if one.anatomy == poor.anatomy]
        alike = [one for one in alike if one.group == poor.group] or alike or [self._good(0, rng)]
        good, seeds = alike[rng.integers(len(alike))], rng.integers(2**31, size=2).tolist()

        def view(source: SourceSlice, seed: int) -> np.ndarray:
            own = np.random.default_rng(seed)
            image = other_protocol(source.image, (200, 520), own) if everywhere else source.image
            unit = to_unit(after_scanning(image, own, everywhere)[0](image))
            return Crop.of_tissue(unit, self.preprocessing, crop, own)(unit) if crop else unit

        severities = self.settings["real_severity"] * np.isin(KINDS, poor.artifacts)
        labels = self.settings["real_quality"], severities, True
        return [Example(view(good, seed)) for seed in seeds] + [
            Example(view(poor, seed), *labels) for seed in seeds
        ]

    def _damage(self, image: np.ndarray, crop: int, rng: Rng) -> tuple[np.ndarray, str, float]:
        odds = np.array([self.settings["kinds"][kind][0] for kind in KINDS])
        odds = odds * np.where(np.isin(KINDS, _OF_THE_WHOLE), 0.1 if crop else 1, 1)
        kind = KINDS[rng.choice(len(KINDS), p=odds / odds.sum())]
        severity = 0.05 + 0.95 * rng.random() ** 1.3
        shares: tuple[float, ...] = (1,)
        if kind == "motion" and (style := rng.random()) < 0.55 and np.ptp(image):
            # A 3D scan has two phase-encoded axes, and motion rings along both.
            image = _ripples(image, severity, rng) if style < 0.3 else image
            shares = (rng.uniform(0.1, 0.7),) if style < 0.3 else (0.75, 0.75)
        for share in shares:
            image = degrade(image, kind, severity * share, int(rng.integers(2**31)))
        return image, kind, severity

    def _simulated(
        self, sides: tuple[int, int], largest: bool, crop: int, rng: Rng
    ) -> list[Example]:
        """Each artifact multiplies the quality by what it leaves of the view before it.

        So a further artifact always lowers the label, even a blur that hides some noise.
        """
        source = self._good(self.settings["coarse"][0 if largest else 1], rng).image
        good = other_protocol(source, sides, rng)
        wrapped = None
        if rng.random() < self.settings["wrapped"] and not crop:
            good, wrapped, amount = _folded(good, rng)
        show, kept = after_scanning(good, rng, masked=wrapped is None)
        family, units = [Example(good)], [to_unit(good) * kept]
        cut = Crop.of_tissue(units[0], self.preprocessing, crop, rng) if crop else None
        window = cut.window if cut else (slice(None), slice(None))
        for parent in PARENTS[1:]:
            before = family[parent]
            if len(family) == 2 and rng.random() < self.settings["twins"]:
                family.append(before)
                continue
            if wrapped is not None and len(family) == 1:
                image, kind, severity = wrapped, "aliasing", amount
            else:
                image, kind, severity = self._damage(before.image, crop, rng)
            units.append(to_unit(image) * kept)
            # A mask or a crop may hide an artifact that sits in one place.
            change = (image - before.image) ** 2
            severity *= min(
                1, 1.5 * np.sqrt((change * kept)[window].mean() / (change.mean() + 1e-12))
            )
            left = 1 - self.settings["kinds"][kind][1] * severity
            if kind not in _BY_SEVERITY_ALONE:
                survives = fidelity(units[parent][window], units[-1][window])
                left += self.settings["fidelity"] * (survives - left)
            severities = np.maximum(before.severities, severity * (np.array(KINDS) == kind))
            family.append(Example(image, before.quality * left, severities))
        if cut:
            return [view._replace(image=cut(to_unit(show(view.image)))) for view in family]
        # Scanners often interpolate a coarse scan to a larger matrix.
        side = max(good.shape)
        if max(source.shape) <= COARSE and side < sides[0]:
            side = int(np.clip(side * rng.uniform(1.3, 2.7), *sides))
        return [view._replace(image=with_side(show(view.image), side)) for view in family]
