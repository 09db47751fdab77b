"""What the readers hand on: a series with its pixels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from jmriqa.io.privacy import Patient

Status = Literal["ok", "skipped", "error"]
Kind = Literal["anatomical", "bold", "diffusion", "asl", "cine", "dynamic", ""]


@dataclass(frozen=True, eq=False)
class Series:
    """A stack of slices in the standard view, or the reason why there is none."""

    path: str
    """The file, or the folder that holds the series' files."""
    id: str = ""
    """Tells apart the series at one path. It is the same in every run and wherever they lie."""
    pixels: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0), np.float32), repr=False)
    """(slices, rows, cols). The volumes of a 4D series follow one another."""
    spacing: tuple[float, float] | None = None
    """Millimetres between rows and between columns, or their ratio if the file gives no more."""
    status: Status = "ok"
    reason: str = ""
    volumes: int = 1
    """How many volumes the series has on disk."""
    total_slices: int = 0
    """How many slices the series has on disk. More than `len(pixels)` if it was sampled."""
    slice_numbers: tuple[int, ...] = ()
    """Of each slice of `pixels`: its volume times `slice_count`, plus its place there, from 0."""
    slices_per_volume: int = 0
    """Of a whole volume. Readers set it, since some volumes on disk may lack slices."""
    number: int | None = None
    description: str = ""
    scanner: str = ""
    field_strength: float | None = None
    """In tesla."""
    subject: str = ""
    """The BIDS subject, from the path. Never from a header."""
    session: str = ""
    matrix: tuple[int, int] | None = None
    """Rows and columns of a slice. Also known for a skipped series that was not decoded."""
    flags: tuple[str, ...] = ()
    """`incomplete` if slices are damaged or missing. `reason` then says which."""
    kind: Kind = ""
    """What sort of scan it is. Empty for several volumes of unknown purpose."""
    date: str = ""
    """Of the acquisition, as 2024-05-31."""
    study: str = ""
    """A hash that the series of one visit share."""
    repetition_time: float | None = None
    """In milliseconds, like `echo_time`."""
    echo_time: float | None = None
    flip_angle: float | None = None
    """In degrees."""
    coil: str = ""
    slice_spacing: float | None = None
    """Millimetres between the centres of neighbouring slices."""
    phase_axis: int | None = None
    """The axis of a slice along which phase is encoded: 0 down, 1 across."""
    b_values: tuple[float, ...] = ()
    """In s/mm², for each volume on disk."""
    asl_context: tuple[str, ...] = ()
    """For each volume on disk, in BIDS' words: `label`, `control`, `m0scan` and so on."""
    slice_files: tuple[str, ...] = field(default=(), repr=False)
    """By slice number, sampled or not: its DICOM file's name, which may hold the patient's."""
    slice_frames: tuple[int, ...] = field(default=(), repr=False)
    """Likewise: its frame in that file, from 0."""
    patient: Patient | None = field(default=None, repr=False)
    """Whom the header names, for masking. `read` leaves it out."""
    read_again: Callable[[list[int]], Iterator[np.ndarray]] | None = field(default=None, repr=False)
    """Of a sampled series: reads the volumes with these rising indices from the files."""

    @property
    def voxel_size(self) -> tuple[float, float, float] | None:
        """Millimetres between rows, columns and slices."""
        return (*self.spacing, self.slice_spacing) if self.spacing and self.slice_spacing else None

    @property
    def slice_count(self) -> int:
        """How many slices a whole volume has."""
        slices = max(self.total_slices, len(self.pixels))
        return self.slices_per_volume or -(-slices // self.volumes)

    @property
    def owners(self) -> np.ndarray:
        """The volume that each slice of `pixels` belongs to, in any series."""
        return np.array(self.slice_numbers or range(len(self.pixels))) // self.slice_count

    @property
    def volume_of(self) -> np.ndarray | None:
        """The same, but only in a 4D series."""
        if self.volumes < 2 or not self.slice_numbers:
            return None
        return self.owners

    def iter_volumes(self, indices: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        """Every volume on disk, or those with these rising indices, as (slices, rows, cols).

        A sampled series is read again, a little at a time. A volume of an incomplete series may
        have fewer slices than the others.
        """
        chosen = list(range(self.volumes) if indices is None else indices)
        if self.read_again:
            return self.read_again(chosen)
        starts = np.searchsorted(self.owners, range(self.volumes + 1))
        return (self.pixels[starts[index] : starts[index + 1]] for index in chosen)
