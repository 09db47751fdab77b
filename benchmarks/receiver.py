"""How soon `jmriqa listen` gives a verdict, and whether it slows or grows with many series.

    python -m benchmarks.receiver [--json]

DCMTK's storescu sends on loopback, and each verdict is also sent back. Use an idle machine.
"""

import argparse
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian, MRImageStorage
from pynetdicom import AE, evt

from benchmarks.output import show
from benchmarks.scans import resident_mb, write_series

STORESCU = "/usr/bin/storescu"
"""DCMTK's. pynetdicom installs a script of the same name."""


class Listener:
    def __init__(self, process: psutil.Popen, folder: Path) -> None:
        self.process, self._folder = process, folder
        self._port = self._await(r"Listening.*:(\d+)")[1]

    def send(self, series: int, slices: int, side: int) -> tuple[float, float]:
        """New series in one association: the seconds of the transfer, and to the last verdict."""
        for number in range(series):
            write_series(self._folder / str(number), slices, side)
        command = [STORESCU, "-aec", "JMRIQA", "+sd", "+r", "127.0.0.1", self._port]
        started = time.perf_counter()
        subprocess.run([*command, self._folder], check=True)
        return time.perf_counter() - started, self._wait_for(series, slices)

    def send_slowly(self, slices: int, side: int, pause: float) -> float:
        """As a scanner that sends while it reconstructs: the seconds to the verdict."""
        write_series(self._folder, slices, side)
        entity = AE()
        entity.add_requested_context(MRImageStorage, ExplicitVRLittleEndian)
        association = entity.associate("127.0.0.1", int(self._port), ae_title="JMRIQA")
        for file in sorted(self._folder.iterdir()):
            time.sleep(pause)
            association.send_c_store(file)
        association.release()
        return self._wait_for(1, slices)

    def _wait_for(self, series: int, slices: int) -> float:
        sent = time.perf_counter()
        for _ in range(series):
            self._await(rf"(PASS|REVIEW).* {slices} slices, score")
        waited = time.perf_counter() - sent
        shutil.rmtree(self._folder)
        return waited

    def _await(self, pattern: str) -> re.Match:
        line = self.process.stderr.readline()
        return re.search(pattern, line) or sys.exit(f"jmriqa said: {line}")


@contextmanager
def listening(work: Path) -> Iterator[Listener]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    command = [sys.executable, "-m", "jmriqa", "listen", "--port=0", f"--out={work / 'qc'}"]
    with ExitStack() as stack:
        stack.callback(archive(port).shutdown)
        process = psutil.Popen(
            [*command, f"--send-to=PACS@127.0.0.1:{port}"], stderr=subprocess.PIPE, text=True
        )
        stack.callback(process.kill)
        yield Listener(process, work / "sent")


def archive(port: int) -> AE:
    """It takes the reports, and keeps none."""
    entity = AE("PACS")
    entity.add_supported_context(ComprehensiveSRStorage)
    entity.start_server(("127.0.0.1", port), False, evt_handlers=[(evt.EVT_C_STORE, lambda _: 0)])
    return entity


def measure(work: Path, series: int, rounds: int) -> dict:
    def t1() -> dict[str, float]:
        transfers, waits = zip(*(listener.send(1, 176, 256) for _ in range(rounds)), strict=True)
        return {
            "transfer_seconds": statistics.median(transfers),
            "verdict_seconds": statistics.median(waits),
            "slowest_verdict_seconds": max(waits),
        }

    with listening(work) as listener:
        figures: dict = {"176_slices_at_first": t1(), "resident_mb": {}}
        for pause in (20, 100):
            waited = listener.send_slowly(176, 256, pause / 1000)
            figures[f"verdict_seconds_with_{pause}_ms_pauses"] = waited
        for tenth in range(1, 11):
            listener.send(series // 10, 3, 96)
            figures["resident_mb"][f"after_{tenth * (series // 10)}"] = resident_mb(
                listener.process
            )
        return figures | {"176_slices_at_last": t1()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000, help="of three slices, sent in between")
    parser.add_argument("--rounds", type=int, default=3, help="the medians are of this many")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        show(measure(Path(work), args.series, args.rounds), args.json)


if __name__ == "__main__":
    main()
