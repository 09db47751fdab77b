"""The slices in one DICOM file: a classic image, Enhanced frames, or the tiles of a mosaic."""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jmriqa.errors import InputError
from jmriqa.io import labels
from jmriqa.io.dicom.elements import Elements
from jmriqa.io.dicom.header import Header
from jmriqa.io.dicom.pixels import read_frames
from jmriqa.io.limits import MAX_SLICES, check_side, check_unpacked

_GE_PARTS = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}
TILED = {"MOSAIC", "VFRAME"}
"""The image types of a frame that holds many slices."""
_MAX_TILES = 1024


class Time(NamedTuple):
    """Sorts the slices at one position."""

    series: float
    temporal: float
    philips: float
    """Philips' instance numbers may be in any order, so it counts volumes in private elements."""
    instance: float
    acquisition: float
    trigger: float
    concatenated: float
    frame: int


class Slice(NamedTuple):
    header: Header
    frame: int
    corner: tuple[int, int]
    """Where the slice starts within its frame."""
    shape: tuple[int, int]
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    spacing: tuple[float, ...] | None
    image_type: tuple[str, ...]
    echo_number: float | None
    echo_time: float
    slope: float
    intercept: float
    time: Time
    unsuitable: str
    """Why the frame is to be skipped, or ""."""
    dixon_part: str

    @property
    def elements(self) -> Elements:
        return _own_elements(self.header, self.frame)


def slices_of(header: Header) -> list[Slice]:
    elements, count = header.elements, header.frame_count
    check_side(*header.shape)
    if count > MAX_SLICES:
        raise InputError(f"{count:,} frames are past the limit of {MAX_SLICES:,} in a file")
    check_unpacked(count * math.prod(header.shape) * (elements.binary("BitsAllocated") or 16) // 8)
    per_frame = elements.get("PerFrameFunctionalGroupsSequence", [])
    if per_frame and len(per_frame) != count:
        raise InputError(f"the header describes {len(per_frame)} frames but declares {count}")
    slices = [_frame(header, index) for index in range(count)]
    if count == 1 and TILED & set(slices[0].image_type):
        return list(_tiles(slices[0]))
    return slices


def _own_elements(header: Header, frame: int) -> Elements:
    elements = header.elements
    per_frame = elements.get("PerFrameFunctionalGroupsSequence")
    return elements.with_values(elements | per_frame[frame]) if per_frame else elements


def _frame(header: Header, index: int) -> Slice:
    own = _own_elements(header, index)
    philips = own.inner("PhilipsFrame")
    image_type = own.terms("FrameType") or own.terms("ImageType")
    image_type += own.terms("ComplexImageComponent")
    part = _GE_PARTS.get(own.binary("GeImageType"))
    image_type += [part] if part and own.text("Manufacturer").upper().startswith("GE") else []
    private_type = philips.terms("ImageType") or own.terms("SiemensImageType")
    spacing = own.numbers("PixelSpacing", 2)
    echo_time = own.number("EchoTime") or own.binary("EffectiveEchoTime", "d") or 0.0
    return Slice(
        header,
        index,
        (0, 0),
        header.shape,
        own.numbers("ImagePositionPatient", 3),
        own.numbers("ImageOrientationPatient", 6),
        spacing if spacing and min(spacing) > 0 else None,
        tuple(image_type),
        own.number("EchoNumbers"),
        round(echo_time, 2) if math.isfinite(echo_time) else 0.0,
        own.number("RescaleSlope") or 1.0,
        own.number("RescaleIntercept") or 0.0,
        Time(
            own.number("SeriesNumber") or 0,
            own.binary("TemporalPositionIndex", "L")
            or own.number("TemporalPositionIdentifier")
            or 0,
            _philips_volume(philips if "PhilipsGradientNumber" in philips else own),
            own.number("InstanceNumber") or 0,
            own.number("AcquisitionNumber") or 0,
            own.number("TriggerTime") or 0,
            own.binary("ConcatenationFrameOffsetNumber", "L") or 0,
            index,
        ),
        header.unsuitable() or _unsuitable(header, own, tuple(image_type), tuple(private_type)),
        labels.dixon_part(image_type + private_type),
    )


def _philips_volume(own: Elements) -> float:
    phase, b_value, gradient = (
        own.number(f"Philips{name}") or 0 for name in ("Phase", "BValueNumber", "GradientNumber")
    )
    return ((phase * 1000 + b_value) * 1000 + gradient) * 2 + (own.text("PhilipsLabel")[:1] == "L")


def _unsuitable(header: Header, own: Elements, public: tuple, private: tuple) -> str:
    """Enhanced MR has few terms for a frame's type, so makers keep their own beside it."""
    if "MOSAIC" in private and "MOSAIC" not in public and header.frame_count == 1:
        return labels.NAVIGATOR
    # GE's field map comes before its magnitude images, and differs from them in nothing else.
    if "b0map" in (own.text("GeSequence") + own.text("GeInternalSequence")).lower():
        slices = own.binary("GeLocations") or 0
        if 0 < (own.number("InstanceNumber") or 0) <= slices:
            return labels.FIELD_MAP
    return _by_types(public, private, own.text("SeriesDescription"))


@lru_cache(maxsize=64)
def _by_types(public: tuple, private: tuple, description: str) -> str:
    reason = labels.by_image_type(public, description)
    if not private:
        return reason
    is_corrected = reason == labels.REAL and labels.is_psir(private, description)
    return labels.by_image_type(private, description) or ("" if is_corrected else reason)


def _tiles(whole: Slice) -> Iterator[Slice]:
    """Siemens pads a mosaic to a square of tiles. A UIH grid has only the rows that it needs."""
    elements = whole.header.elements
    siemens = "MOSAIC" in whole.image_type
    if siemens:
        count = elements.binary("SiemensTiles") or sum(_csa(elements, "NumberOfImagesInMosaic", 1))
        count = count or _planned_tiles(whole.header) or _seen_tiles(whole.header)
    else:
        count = elements.number("UihTiles") or len(elements.get("UihTileSequence", ()))
    if not 1 <= count <= _MAX_TILES:
        if whole.unsuitable:
            yield whole
            return
        raise InputError("a mosaic whose private tags, which count its slices, were removed")
    count = int(count)
    across = math.ceil(math.sqrt(count))
    down = across if siemens else math.ceil(count / across)
    if whole.shape[0] % down or whole.shape[1] % across:
        raise InputError(f"the mosaic cannot be cut into the {count} slices that it declares")
    rows, cols = whole.shape[0] // down, whole.shape[1] // across
    positions = _mosaic_positions(whole, count) if siemens else _grid_positions(elements, count)
    for tile, position in enumerate(positions):
        corner = (tile // across * rows, tile % across * cols)
        yield whole._replace(corner=corner, shape=(rows, cols), position=position)


def _planned_tiles(header: Header) -> int:
    is_3d = header.elements.text("MRAcquisitionType") == "3D"
    key = "sKSpace.lImagesPerSlab" if is_3d else "sSliceArray.lSize"
    return int(header.siemens_protocol.get(key, 0))


def _seen_tiles(header: Header) -> int:
    """The acquisition matrix gives a tile's side, and the padding after the last slice is blank."""
    matrix = header.elements.get("AcquisitionMatrix", b"").ljust(4, b"\0")
    cols, rows = struct.unpack_from(header.elements.order + "HH", matrix)
    across, spare = divmod(header.shape[1 if cols else 0], cols or rows or 2**16)
    if spare or across < 2 or header.shape[0] % across or header.shape[1] % across:
        return 0
    ((_, frame),) = read_frames(header, [0])

    def cut(count: int) -> np.ndarray:
        tiles = frame.reshape(count, -1, count, frame.shape[1] // count).swapaxes(1, 2)
        tiles = np.nan_to_num(tiles.reshape(count**2, -1).astype(np.float32))
        return tiles[: len(np.trim_zeros(np.ptp(tiles, axis=1), "b"))]

    def likeness(tiles: np.ndarray) -> float:
        return np.corrcoef(tiles[1:].ravel(), tiles[:-1].ravel())[0, 1] if len(tiles) > 1 else -1

    # Interpolation doubles the side. Neighbouring slices are alike, and their quarters are not.
    if across % 2 == 0 and likeness(cut(across // 2)) > likeness(cut(across)) + 0.2:
        across //= 2
    return max(len(cut(across)), (across - 1) ** 2 + 1)


def _mosaic_positions(whole: Slice, count: int) -> list[tuple[float, ...]]:
    """Right along the slice normal, which is all that ordering needs."""
    elements = whole.header.elements
    axes = whole.orientation or (1, 0, 0, 0, 1, 0)
    normal = np.array(_csa(elements, "SliceNormalVector", 3) or np.cross(axes[:3], axes[3:]))
    step = abs(elements.number("SpacingBetweenSlices") or 1.0) * normal
    return list(map(tuple, (np.arange(count)[:, None] * step + (whole.position or 0)).tolist()))


def _grid_positions(elements: Elements, count: int) -> list[tuple[float, ...] | None]:
    items = elements.get("UihTileSequence", ())
    if len(items) != count:
        return [None] * count
    return [Elements(item).numbers("ImagePositionPatient", 3) for item in items]


def _csa(elements: Elements, name: str, count: int) -> list[float]:
    """The numbers of one field of Siemens' CSA image header, or none.

    nibabel's reader parses every field: 0.36 ms a file, as much again as the whole DICOM header.
    """
    csa = elements.get("SiemensCsa", b"")
    numbers = []
    try:
        # A field has 84 bytes of name and type, then items: 16 bytes of lengths, and padded text.
        at = csa.index(name.encode() + b"\0") + 84
        for _ in range(count):
            (length,) = struct.unpack_from("<I", csa, at + 4)
            numbers.append(float(csa[at + 16 : at + 16 + length].partition(b"\0")[0]))
            at += 16 + -(-length // 4) * 4
    except (ValueError, struct.error):
        return []
    return numbers
