"""A model as a pure JAX function, for training loops."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jmriqa.errors import InputError
from jmriqa.networks import tissue
from jmriqa.scoring.assessment import as_model
from jmriqa.scoring.head import Readings
from jmriqa.scoring.images import as_spacings
from jmriqa.scoring.model import Model
from jmriqa.scoring.preprocess import Placement
from jmriqa.slices import MIN_SIDE, Spacing


def _framed(place: Placement, side: int) -> Array:
    """What `Preprocessing` cuts out, resizes and turns with Pillow, in arrays of a fixed shape."""
    turn, kept, lengths = place.turn, jnp.array(place.kept), jnp.array(place.shape)
    flips = jnp.array([turn.flip_rows, turn.flip_cols])
    corner, scale = (side - lengths + flips) // 2, lengths / (kept[:, 1] - kept[:, 0])

    def box(shape: tuple[int, ...], starts: Array, stops: Array) -> Array:
        places = jnp.moveaxis(jnp.indices(shape), 0, -1)
        return ((places >= starts) & (places < stops)).all(-1)

    # Dividing by the box's own image makes up for the taps that fall outside it.
    both = jnp.stack([place.unit, box(place.unit.shape, *kept.T)])
    image, cover = jax.image.scale_and_translate(
        both, (2, side, side), (1, 2), scale, corner - scale * kept[:, 0], "cubic"
    )
    inside = box((side, side), corner, corner + lengths)
    image = inside * image / jnp.where(inside, cover, 1)
    image = jnp.where(turn.flip_rows, image[::-1], image)
    image = jnp.where(turn.flip_cols, image[:, ::-1], image)
    return jnp.where(turn.transpose, image.T, image)


def scorer(model: Model | str | Path | None = None, spacing: Spacing = None) -> Callable:
    """`score` as a pure function that works under `jax.jit`, `jax.vmap` and `jax.grad`.

    It maps slices (..., rows, cols) to scores (...), in float32. A slice that is constant or not
    finite gets NaN.
    """
    model, [spacing] = as_model(model), as_spacings(spacing, 1)
    preprocessing, head, fusion = model.preprocessing, model.head, model.fusion

    def at_size(side: int, places: Placement, shorter: np.ndarray) -> Array:
        images = jax.vmap(partial(_framed, side=side))(places)
        found: Any = tissue.read(fusion, images, model.ramp)  # The head takes JAX's arrays too.
        readings = Readings(found[0], found[1], np.empty(0), shorter)
        return jnp.asarray(head.scores(readings), jnp.float32)

    @jax.jit
    @jax.default_matmul_precision("highest")
    def of_stack(slices: Array) -> Array:
        values = (jnp.abs(slices) if jnp.iscomplexobj(slices) else slices).astype(jnp.float32)
        sound = jnp.isfinite(values).all((1, 2)) & (jnp.ptp(values, (1, 2)) > 0)
        values = jnp.where(sound[:, None, None], values, 0)
        places = jax.vmap(partial(preprocessing.place, spacing=spacing))(values)
        shorter, scores = np.full(len(values), min(values.shape[1:])), jnp.full(len(values), np.nan)
        # Trimming can bring a slice down to a smaller input. Only the sizes in use are run.
        for side in preprocessing.sizes_for(values.shape[1:], spacing):
            here = sound & (places.side == side)
            run = partial(at_size, side, places, shorter)
            found = jax.lax.cond(here.any(), run, partial(jnp.zeros, len(values), jnp.float32))
            scores = jnp.where(here, found, scores)
        return scores

    def score(slices: ArrayLike) -> Array:
        shape = (slices := jnp.asarray(slices)).shape
        if len(shape) < 2 or min(shape[-2:]) < MIN_SIDE:
            raise InputError(
                f"expected slices (..., rows, cols) of {MIN_SIDE} pixels a side or more, but the "
                f"shape is {shape}"
            )
        return of_stack(slices.reshape(-1, *shape[-2:])).reshape(shape[:-2])

    return score
