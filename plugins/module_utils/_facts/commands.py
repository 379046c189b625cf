# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Commands that may never come back."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import IO, NamedTuple

_MAX_OUTPUT = 16 << 20


class Result(NamedTuple):
    status: int | None  # None: out of time
    output: str


def run(argv: Sequence[str], *, seconds: float) -> Result:
    """Run a command with both its outputs in one text, and return in time whatever it does.

    A process that is stuck in the GPU driver survives SIGKILL, so subprocess.run, which waits for what it has killed,
    would hang with it. The child has none of our descriptors, so one that is left behind does not hold SSH open.
    """
    deadline = time.monotonic() + seconds
    try:
        child = subprocess.Popen(  # pylint: disable=consider-using-with  # `with` would wait for a hung child.
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},
            start_new_session=True,
        )
    except OSError as error:
        return Result(126, error.strerror or str(error))
    output = _drain(child.stdout, deadline).decode("utf-8", "replace") if child.stdout else ""
    try:
        return Result(child.wait(max(deadline - time.monotonic(), 0)), output)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.2)
        return Result(None, output)


def _drain(pipe: IO[bytes], deadline: float) -> bytes:
    output = bytearray()
    with pipe, selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while len(output) < _MAX_OUTPUT and (left := deadline - time.monotonic()) > 0 and selector.select(left):
            chunk = os.read(pipe.fileno(), 1 << 16)
            if not chunk:
                break
            output += chunk
    return bytes(output)
