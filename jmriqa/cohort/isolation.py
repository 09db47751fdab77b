"""Calls made in a child process, so that a crash or a hang costs one call and not the run.

The child is a fresh interpreter, not a `multiprocessing` one: it imports neither the caller's main
module nor JAX, and a Dask worker, which is a daemon, may start it.
"""

import ctypes
import faulthandler
import io
import mmap
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from jmriqa.errors import InputError


class CallFailed(Exception):
    """The call crashed its process, ran out of time or raised. The message says which."""


class Child:
    """A process that starts at the first call, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._closed = False

    def call(
        self,
        function: Callable[..., Any],
        *args: Any,
        timeout: float | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> Any:
        """Return `function(*args)`. With `on_tick`, a last argument is added that calls it."""
        process = self._running()
        assert process.stdin and process.stdout
        started = time.monotonic()
        try:
            pickle.dump((function, args, timeout, on_tick is not None), process.stdin)
            process.stdin.flush()
            while (reply := pickle.load(process.stdout)) is None:
                assert on_tick
                on_tick()
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            code = process.wait()
            if timeout and time.monotonic() - started >= timeout:
                raise CallFailed(f"the reader gave no answer in {timeout:g} s") from None
            cause = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise CallFailed(f"the reader crashed ({cause})") from None
        value, error = reply
        if error:
            raise error
        return value

    def close(self) -> None:
        """End the process for good. A call that another thread is waiting on fails."""
        with self._starting:
            self._closed = True
            self._discard()

    def _running(self) -> "subprocess.Popen[bytes]":
        with self._starting:
            if self._closed:
                raise CallFailed("the run was stopped")
            if self._process is None or self._process.poll() is not None:
                self._discard()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={
                        **os.environ,
                        "PYTHONPATH": os.pathsep.join(sys.path),
                        "OPENBLAS_NUM_THREADS": "1",
                    },
                    # Ctrl-C is the parent's to handle. The child ends when its input does. In a
                    # session of its own, Linux would share out the CPU whatever its niceness.
                    process_group=0,
                )
            return self._process

    def _discard(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(OSError), self._process:  # closes the pipes and waits
                self._process = None


class _Handover(io.BufferedWriter):
    """Gives a large array's memory back as it is sent, so that both processes never hold it all.

    The array is zeros afterwards, so a reply must not hold a second view of it.
    """

    PIECE = 2**26

    def write(self, data: Any, /) -> int:
        if not isinstance(data, pickle.PickleBuffer) or data.raw().readonly:
            return super().write(data)
        whole, page = data.raw(), mmap.PAGESIZE
        for start in range(0, len(whole), self.PIECE):
            super().write(piece := whole[start : start + self.PIECE])
            if len(piece) == self.PIECE:
                address = ctypes.addressof(ctypes.c_char.from_buffer(piece))
                pages = ctypes.c_void_p(-(-address // page) * page), self.PIECE - page
                ctypes.CDLL(None).madvise(*pages, mmap.MADV_DONTNEED)
        return len(whole)


def serve() -> None:
    """The child's side: answer calls until the parent has gone."""
    calls, replies = os.fdopen(0, "rb"), _Handover(io.FileIO(os.dup(1), "w"))
    # What decoders print would corrupt the replies, and their warnings may quote a patient's name.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)

    def send(reply: tuple | None = None) -> None:
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    threading.Thread(target=_exit_without, args=[os.getppid()], daemon=True).start()
    while calls.peek(1):
        send(_answer(calls, tick=send))


def _exit_without(parent: int) -> None:
    """A call that outlived a killed parent could keep its successor out of the store."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _answer(calls: BinaryIO, tick: Callable[[], None]) -> tuple[Any, Exception | None]:
    try:
        function, args, timeout, ticks = pickle.load(calls)
        if timeout:
            # This watchdog needs neither the GIL nor a living parent.
            faulthandler.dump_traceback_later(timeout, exit=True)
        return function(*args, *([tick] if ticks else [])), None
    except InputError as error:
        return None, error
    except Exception as error:  # its message is left out, since it may quote a header
        return None, CallFailed(f"the reader failed ({type(error).__name__})")
    finally:
        faulthandler.cancel_dump_traceback_later()
