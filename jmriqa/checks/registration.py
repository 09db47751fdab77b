"""Rigid registration of volumes to a reference, and framewise displacement."""

import numpy as np
import scipy

HEAD_RADIUS = 50.0
"""In millimetres, as in Power et al. 2012."""
_GRID = 3.0
"""Volumes are smoothed and sampled at about this many millimetres, or at their own voxels."""
_POINTS = 5000
_STEPS = 30
_CONVERGED = 0.01
_LEAST_SHOWN = 0.003
"""A move that changes the picture less than this share of the plainest one is not measured, as it
would follow the noise. One along a cylinder is such. Real heads have over 0.02."""


def displacement(change: np.ndarray) -> np.ndarray:
    """The sum of three shifts in mm and of three turns in radians, as arcs on the head."""
    return np.abs(change[..., :3]).sum(axis=-1) + HEAD_RADIUS * np.abs(change[..., 3:]).sum(axis=-1)


def _smoothing(size: int, voxel: float) -> tuple[np.ndarray, float]:
    """Gaussian weights that take one axis to the grid, and the grid's step."""
    step = max(voxel, _GRID) if voxel < 0.8 * _GRID else voxel
    places = np.arange(int((size - 1) * voxel / step + 1e-6) + 1) * step
    sigma = max(_GRID, 0.8 * step)
    weights = np.exp(-0.5 * ((places[:, None] - np.arange(size) * voxel) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # Subnormal numbers are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32), step


class Registration:
    """Robust Gauss-Newton least squares on the reference's edges (inverse compositional).

    A pose is three shifts in mm and three turns in radians, along and about the axes of the
    volume (slices, rows, cols). Turns are about the centre of the volume.
    """

    def __init__(
        self, reference: np.ndarray, tissue: np.ndarray, voxel: np.ndarray, likeness: float
    ) -> None:
        """A volume that then correlates with the reference under `likeness` is another picture."""
        self._likeness = likeness
        self._weights, steps = zip(*map(_smoothing, reference.shape, voxel), strict=True)
        self._steps = np.array(steps)
        self._centre = (np.array(reference.shape) - 1) / 2 * voxel
        smooth = self._smooth(reference)
        slopes = np.stack(np.gradient(smooth, *steps), axis=-1)
        inner = np.zeros(smooth.shape, bool)
        # What lies beyond the outer slices is unknown, and smoothing spreads that inwards.
        margin = 2 if len(smooth) >= 12 else 1
        inner[margin:-margin, 1:-1, 1:-1] = True
        inner &= self._smooth(tissue.astype(np.float32)) > 0.2
        strength = np.linalg.norm(slopes[inner], axis=1)
        edges = np.flatnonzero(strength >= np.median(strength)) if strength.size else strength[:0]
        chosen = np.random.default_rng(0).permutation(edges.astype(int))[:_POINTS]
        at = np.argwhere(inner)[np.sort(chosen)]
        self._points = at * self._steps - self._centre
        self._values, slope = smooth[tuple(at.T)].astype(float), slopes[tuple(at.T)]
        changes = np.column_stack([slope, np.cross(self._points, slope)])
        units = np.repeat([1, 1 / HEAD_RADIUS], 3)
        shown, moves = np.linalg.eigh((changes * units).T @ (changes * units))
        self._moves = units[:, None] * moves[:, shown > _LEAST_SHOWN * shown[-1]]
        self._design = np.column_stack([changes @ self._moves, self._values])
        self._last = np.zeros(6)

    def _smooth(self, volume: np.ndarray, sound: np.ndarray | None = None) -> np.ndarray:
        through, down, across = self._weights
        if sound is not None:
            through = through * sound
            through /= np.maximum(through.sum(axis=1, keepdims=True), 1e-9)
        flat = through @ volume.reshape(len(volume), -1)
        return down @ (flat.reshape(-1, *volume.shape[1:]) @ across.T)

    def __call__(self, volume: np.ndarray, sound: np.ndarray) -> np.ndarray:
        """The pose of `volume`, from the slices marked `sound`. NaN if it is another picture."""
        smooth = self._smooth(volume, sound)
        trust = self._weights[0] @ sound.astype(np.float32)
        for start in (self._last, np.zeros(6)):
            pose = self._fit(smooth, trust, start)
            if np.isfinite(pose).all():
                self._last = pose
                break
        return pose

    def _fit(self, smooth: np.ndarray, trust: np.ndarray, start: np.ndarray) -> np.ndarray:
        shift, turn = start[:3], scipy.spatial.transform.Rotation.from_rotvec(start[3:])
        failed, top = np.full(6, np.nan), np.array(smooth.shape)[:, None] - 1
        for _ in range(_STEPS):
            at = turn.as_matrix() @ self._points.T + (shift + self._centre)[:, None]
            at /= self._steps[:, None]
            seen = scipy.ndimage.map_coordinates(smooth, at, order=1, mode="nearest").astype(float)
            weights = np.clip(np.minimum(at, top - at).min(axis=0), 0, 1)
            weights *= np.interp(at[0], np.arange(len(trust)), trust) > 0.9
            used = weights > 0
            if used.sum() < 100 or not np.ptp(seen[used]) or not np.ptp(self._values[used]):
                return failed
            errors = seen * (self._values[used].sum() / seen[used].sum()) - self._values
            scale = 4 * np.median(np.abs(errors[used])) + 0.002 * self._values.mean()
            weighted = self._design.T * (weights / (1 + (errors / scale) ** 2))
            step = self._moves @ np.linalg.lstsq(weighted @ self._design, weighted @ errors)[0][:-1]
            turn = turn * scipy.spatial.transform.Rotation.from_rotvec(-step[3:])
            shift = shift - turn.as_matrix() @ step[:3]
            if displacement(step) < _CONVERGED:
                break
        if np.corrcoef(seen[used], self._values[used])[0, 1] < self._likeness:
            return failed
        return np.concatenate([shift, turn.as_rotvec()])
