"""A command's own process: Ctrl-C, a reader that closes the pipe, and its memory."""

import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TextIO

INTERRUPTED = 130
_GRACE = 0.5
"""Seconds after Ctrl-C in which files may be closed and scratch files removed."""


@contextmanager
def as_program() -> Iterator[None]:
    """Take over the process's streams and Ctrl-C, for as long as it lives."""
    sys.stdout, sys.stderr = _unbreakable(sys.stdout), _unbreakable(sys.stderr)
    stopping = threading.Event()

    def interrupt(*_: object) -> None:
        if stopping.is_set():
            os._exit(INTERRUPTED)
        stopping.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
        threading.Thread(target=_exit_soon_after_signal, args=_signal_pipe(), daemon=True).start()
    try:
        yield
    finally:
        # Python's own exit would wait for the network's threads, or tear XLA down beneath them.
        if stopping.is_set():
            os._exit(INTERRUPTED)


def restart_with_huge_pages() -> None:
    """For a program that trains on a CPU. Call it first: glibc reads this only at the start.

    Each step takes gigabytes from the system afresh, which is slow in pages of 4 kB.
    """
    is_own_process = sys.orig_argv[1 - len(sys.argv) :] == sys.argv[1:]  # not IPython's, say
    if sys.platform == "linux" and is_own_process and "GLIBC_TUNABLES" not in os.environ:
        tuned = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], tuned)


def end_now() -> NoReturn:
    """End a service that has closed its files. Its threads may be in a transfer, or inside XLA."""
    sys.stdout.flush()
    os._exit(0)


def _signal_pipe() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair()
    ends[1].setblocking(False)
    signal.set_wakeup_fd(ends[1].fileno(), warn_on_full_buffer=False)
    return ends


def _exit_soon_after_signal(signals: socket.socket, _kept_open: socket.socket) -> None:
    """A handler runs only between Python's steps, and one step may be a long compilation."""
    while signals.recv(1) != bytes([signal.SIGINT]):
        pass
    time.sleep(_GRACE)
    os._exit(INTERRUPTED)


class _Pipe(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:  # `| head` has seen enough, which changes no result or exit code
            return len(data)


def _unbreakable(stream: TextIO | None) -> TextIO:
    if stream and stream.isatty():
        return stream
    pipe = _Pipe(stream.fileno(), "w", closefd=False) if stream else _Pipe(os.devnull, "w")
    return io.TextIOWrapper(
        io.BufferedWriter(pipe), "utf-8", "backslashreplace", line_buffering=True
    )
