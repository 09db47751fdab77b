"""Received objects on disk: a folder for each series, and a mark on those not yet scored.

A mark is on disk before its file is, and the file before it is acknowledged. The mark goes only
once the series' row is stored. So whenever the process dies, the marks say what is left to do.
"""

import filecmp
import hashlib
import os
import queue
import re
import shutil
import threading
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jmriqa.cohort.backlog import Backlog
from jmriqa.io.dicom.catalogue import marks_of, series_key
from jmriqa.io.dicom.frames import TILED
from jmriqa.io.dicom.header import Header, read_header
from jmriqa.io.files import Entry
from jmriqa.io.privacy import neutral
from jmriqa.output.guard import check_output_folder

MAKER = "jmriqa"
"""The manufacturer in our reports, by which we know one that is forwarded back."""
_SERIES = re.compile("[0-9a-f]{32}")


class Unreadable(Exception):
    """The object's header cannot be read to its end."""


class Arrival(NamedTuple):
    series: str
    images: int
    """The frames of a file that may be a whole scan, and otherwise 1."""
    continues: bool
    """Whether the series had files before."""


class Spool:
    """Its folders and files are named by hashes, so no sender can choose a path."""

    def __init__(self, root: Path, settle: float, min_free: float) -> None:
        self.root, self._settle, self._min_free = root, settle, min_free
        self._marks, self._scratch = root / ".pending", root / ".incoming"
        self._lock = threading.Lock()
        self.backlog: Backlog[str] = Backlog()
        self.slices: queue.SimpleQueue[Path] = queue.SimpleQueue()
        """The new files that hold one slice each."""
        check_output_folder(root, "received series", lambda _: self._marks.is_dir())
        shutil.rmtree(self._scratch, ignore_errors=True)
        for folder in (root, self._marks, self._scratch):
            folder.mkdir(0o750, exist_ok=True)
        sync(root, root.parent)
        for mark in self._marks.iterdir():
            self.backlog.put(mark.name, settle)

    def has_room(self, size: int) -> bool:
        return shutil.disk_usage(self.root).free - size >= self._min_free

    def add(self, parts: Iterable[bytes | memoryview]) -> Arrival | None:
        """Keep a DICOM file for good. One of our own reports is dropped."""
        scratch = self._scratch / uuid.uuid4().hex
        try:
            with scratch.open("wb") as file:
                file.writelines(parts)
            header = read_header(Entry(str(scratch)))
            text = header.elements.text
            if header.damage:
                raise Unreadable(header.damage)
            if (text("Modality"), text("Manufacturer")) == ("SR", MAKER):
                return None
            series = series_key(header).hex()
            target = self.root / series / _name(header)
            sync(scratch)
            with self._lock:
                continues = target.parent.exists()
                self._place(scratch, target)
            sync(target.parent)
        finally:
            scratch.unlink(missing_ok=True)
        if header.frame_count == 1 and not TILED & set(header.elements.terms("ImageType")):
            self.slices.put(target)
        is_volume = (header.elements.number("NumberOfTemporalPositions") or 1) > 1
        return Arrival(series, 1 if is_volume else header.frame_count, continues)

    def is_pending(self, series: str) -> bool:
        return (self._marks / series).exists()

    def postpone(self, series: str, delay: float | None = None) -> None:
        """If the series waits, make it due in `delay` seconds, or once it has settled."""
        with self._lock:
            if series in self.backlog:
                self.backlog.put(series, self._settle if delay is None else delay)

    def finish(self, series: str) -> None:
        """Note that the series has been scored, unless more of it has come since."""
        with self._lock:
            if series not in self.backlog:
                (self._marks / series).unlink(missing_ok=True)

    def expire(self, seconds: float) -> int:
        """Delete the scored series that have had no file for so long, and return how many."""
        count = 0
        for folder in self.root.iterdir():
            with self._lock:
                if (
                    not _SERIES.fullmatch(folder.name)
                    or self.is_pending(folder.name)
                    or time.time() - folder.stat().st_mtime < seconds
                ):
                    continue
                trash = folder.rename(self._scratch / uuid.uuid4().hex)
            shutil.rmtree(trash)
            count += 1
        return count

    def _place(self, scratch: Path, target: Path) -> None:
        folder = target.parent
        if not (mark := self._marks / folder.name).exists() or not folder.exists():
            mark.touch()
            folder.mkdir(exist_ok=True)
            sync(self._marks, self.root)
        if not target.exists():
            scratch.replace(target)
        elif filecmp.cmp(scratch, target, shallow=False):
            os.utime(folder)
        else:
            # It was acknowledged too, so it is kept, where the search for images does not look.
            with target.open("rb") as file:
                aside = folder / ".replaced" / hashlib.file_digest(file, "sha256").hexdigest()
            aside.parent.mkdir(exist_ok=True)
            shutil.copyfile(target, aside)
            scratch.replace(target)
        self.backlog.put(folder.name, self._settle)


def _name(header: Header) -> str:
    """By the image's place as well as its UID, which some anonymisers give to every image.

    The place comes first. Otherwise the order of the names could seem to tell two scans apart.
    """
    place, uid = marks_of(header), header.elements.text("SOPInstanceUID")
    return f"{neutral(ascii(place[1]))[:8]}-{neutral(ascii((place, uid)))}.dcm"


def sync(*paths: Path) -> None:
    """Wait until the disk holds these files, or these folders' lists of names."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
