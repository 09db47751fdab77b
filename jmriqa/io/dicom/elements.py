"""One bounded pass over a DICOM header, keeping the raw values of a few elements.

pydicom does not do this for two reasons. Its `dcmread`, kept to the same tags, makes a whole run
on a series of 4,000 Canon files take 17 s in place of 11, though a mixed folder of 100 short series
takes only 5% longer (pydicom 3.0). It also unpacks a deflated file whole, and so cannot refuse a
bomb from its header.
"""

import math
import struct
from typing import Any, BinaryIO, NamedTuple

from jmriqa.errors import InputError
from jmriqa.io.dicom.tags import CSA, LISTED, MERGED, USUAL_BLOCKS, VALUES
from jmriqa.io.files import inflated, read_exactly, skip
from jmriqa.io.limits import MAX_HEADER_BYTES, MAX_HEADER_ELEMENTS, MAX_SLICES

UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_PIXEL_TAGS = {0x7FE00008: "f", 0x7FE00009: "f", 0x7FE00010: "u"}
_DEFLATED = "1.2.840.10008.1.2.1.99"
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_VRS = _LONG_VRS | frozenset(
    b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split()
)
_MAX_DEPTH = 32
_MAX_VALUE = 256
_MAX_CSA, _MAX_META = 2**20, 2**18
_FORMATS = {
    order: tuple(struct.Struct(order + layout).unpack for layout in ("HH2sH", "HHL", "L"))
    for order in "<>"
}


class Elements(dict[str, Any]):
    """Raw values by keyword. A value that is absent, empty or malformed reads as nothing."""

    order = "<"

    def text(self, keyword: str) -> str:
        return self.get(keyword, b"").decode("latin-1").strip("\0 ")

    def decoded(self, keyword: str) -> str:
        """Free text, in the file's character set."""
        raw = self.get(keyword, b"")
        if raw.isascii() and b"\x1b" not in raw:
            return self.text(keyword)
        from pydicom import charset, valuerep

        encodings = charset.convert_encodings(self.text("SpecificCharacterSet").split("\\"))
        return charset.decode_bytes(raw, encodings, valuerep.TEXT_VR_DELIMS).strip("\0 ")

    def terms(self, keyword: str) -> list[str]:
        return [term.strip() for term in self.text(keyword).upper().split("\\") if term]

    def inner(self, keyword: str) -> "Elements":
        """The first item of a sequence that is kept apart."""
        return self.with_values(self[keyword][0] if self.get(keyword) else {})

    def with_values(self, values: dict) -> "Elements":
        other = Elements(values)
        other.order = self.order
        return other

    def numbers(self, keyword: str, count: int) -> tuple[float, ...] | None:
        try:
            values = self[keyword].rstrip(b"\0").replace(b",", b".").split(b"\\")[:count]
            numbers = tuple(map(float, values))
        except (KeyError, ValueError):
            return None
        return numbers if len(numbers) == count and math.isfinite(sum(numbers)) else None

    def number(self, keyword: str) -> float | None:
        return (self.numbers(keyword, 1) or (None,))[0]

    def binary(self, keyword: str, layout: str = "H") -> Any:
        value = self.get(keyword, b"")
        if len(value) != struct.calcsize(self.order + layout):
            return None
        return struct.unpack(self.order + layout, value)[0]


class PixelData(NamedTuple):
    """Where the pixels of a file start."""

    offset: int
    length: int
    is_float: bool
    deflated_from: int = 0
    """Where the file's deflate stream starts. `offset` then counts its unpacked bytes."""


def read_elements(stream: BinaryIO, found: Elements, long: int = CSA) -> PixelData | None:
    """Fill `found`, which keeps what was read before any damage, and stop at the pixels.

    `long` is the one tag whose value is kept even if it is long.
    """
    head: bytes = stream.read(132)
    offset = 132 if head[128:] == b"DICM" else 4 if head[:4] == b"DICM" else 0
    stream.seek(offset)
    while (start := stream.read(8))[:2] == b"\2\0":
        if offset > _MAX_META:
            raise InputError("the DICOM header is corrupt")
        meta = _Parser(stream, start, offset)
        meta.elements(found, start[4:6] in _VRS, "<", end=offset + 1)
        offset = meta.offset
    deflated_from = 0
    if found.text("TransferSyntaxUID") == _DEFLATED:
        stream.seek(offset)
        stream, deflated_from, offset = inflated(stream), offset, 0
        start = stream.read(8)
    if len(start) < 8:
        raise EOFError
    # The first element shows the encoding, which the transfer syntax may omit or get wrong.
    found.order = ">" if start[0] == 0 and start[1] != 0 else "<"
    pixels = _Parser(stream, start, offset, long).elements(found, start[4:6] in _VRS, found.order)
    return pixels._replace(deflated_from=deflated_from) if pixels else None


class _Parser:
    def __init__(self, stream: BinaryIO, start: bytes, offset: int, long: int = 0) -> None:
        self.long = long
        self.stream = stream
        self.pending = start
        self.offset = offset
        self.count = 0

    def elements(
        self, found: dict | None, explicit: bool, order: str, end: float = math.inf, depth: int = 0
    ) -> PixelData | None:
        """Read a data set or an item up to offset `end`. With no `found`, only pass over it."""
        with_vr, without_vr, long_length = _FORMATS[order]
        read = self.stream.read
        previous, disorder = -1, 0
        moved: dict[int, int] = {}
        while self.offset < end:
            head, self.pending = self.pending or read(8), b""
            if len(head) < 8:
                if head or depth:
                    raise EOFError
                return None
            group, element, vr, length = with_vr(head)
            self.offset += 8
            if not explicit or group == 0xFFFE or vr not in _VRS:
                vr, length = b"", without_vr(head)[2]
            elif vr in _LONG_VRS:
                (length,) = long_length(read_exactly(self.stream, 4))
                self.offset += 4
            tag = group << 16 | element
            if tag == ITEM_END and depth:
                return None
            if tag in _PIXEL_TAGS and not depth:
                return PixelData(self.offset, length, _PIXEL_TAGS[tag] == "f")
            # Tags rise. Editors misplace a few, but in zeroed or random bytes few are in place.
            disorder += tag <= previous
            previous = tag
            if disorder > 16:
                raise InputError("the DICOM header is corrupt")
            self._claim(length)
            if moved and tag >> 8 in moved:
                tag = moved[tag >> 8] << 8 | element & 0xFF
            if length == UNDEFINED or (found is not None and (tag in MERGED or tag in LISTED)):
                inner = (False, "<") if vr == b"UN" else (explicit, order)
                self._sequence(found, tag, length, *inner, depth + 1)
                continue
            self.offset += length
            if length > _MAX_VALUE and (depth or tag != self.long or length > _MAX_CSA):
                skip(self.stream, length)
            elif len(value := read(length)) < length:
                raise EOFError
            elif length and found is not None and tag in VALUES:
                found[VALUES[tag]] = value
            elif element < 0x100 and group & 1:
                block = USUAL_BLOCKS.get(value.strip(b"\0 ").upper(), element)
                if block != element:
                    moved[group << 8 | element] = group << 8 | block
        return None

    def _sequence(
        self, found: dict | None, tag: int, length: int, explicit: bool, order: str, depth: int
    ) -> None:
        if depth > _MAX_DEPTH:
            raise InputError(f"the DICOM header nests past the limit of {_MAX_DEPTH} sequences")
        end = math.inf if length == UNDEFINED else self.offset + length
        if length < 8:
            skip(self.stream, length)
            self.offset += length
        while self.offset < end:
            group, element, size = _FORMATS[order][1](read_exactly(self.stream, 8))
            self.offset += 8
            if group << 16 | element == SEQUENCE_END:
                return
            if group << 16 | element != ITEM:
                if tag >> 16 & 1 and self.offset <= end < math.inf:
                    # A private element is only presumed to be a sequence.
                    skip(self.stream, int(end) - self.offset)
                    self.offset = int(end)
                    return
                raise InputError("the DICOM header is corrupt")
            self._claim(size)
            item = found if tag in MERGED else None
            if found is not None and tag in LISTED and depth <= 2:
                items = found.setdefault(LISTED[tag], [])
                items.append(item := {})
                if len(items) > MAX_SLICES:
                    raise InputError(f"the file is past the limit of {MAX_SLICES:,} frames")
            if size == UNDEFINED:
                self.elements(item, explicit, order, depth=depth)
            elif item is not None:
                self.elements(item, explicit, order, self.offset + size, depth)
            else:
                skip(self.stream, size)
                self.offset += size

    def _claim(self, length: int) -> None:
        self.count += 1
        if self.count > MAX_HEADER_ELEMENTS or (
            length != UNDEFINED and self.offset + length > MAX_HEADER_BYTES
        ):
            raise InputError(
                f"the DICOM header is corrupt, or past the limit of {MAX_HEADER_BYTES >> 20} MiB "
                f"or {MAX_HEADER_ELEMENTS:,} elements"
            )
