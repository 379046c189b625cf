"""What the lab needs from this machine: its cache folder, commands, locks and processes."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# Read once, so that a test which gives the product another cache does not move the lab's.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "gpufleet-lab"


class LabError(Exception):
    """The lab, or a command on one of its hosts, failed."""


def digest(*parts: object) -> str:
    """A short name for a recipe."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def run(*argv: object, check: bool = True, input: str | None = None, **options) -> subprocess.CompletedProcess:
    """Run a command and capture its text. A failure carries the end of that text."""
    words = [str(word) for word in argv]
    result = subprocess.run(words, input=input or "", capture_output=True, text=True, errors="replace", **options)
    if check and result.returncode:
        output = result.stdout[-4000:] + result.stderr[-4000:]
        raise LabError(f"{shlex.join(words)}\nexited with {result.returncode}:\n{output}")
    return result


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep out every other thread and process that asks for this name."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / name, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def unpack_packages(folder: Path, *packages: str) -> None:
    """Add the files of these Debian packages to `folder`, and install nothing."""
    with tempfile.TemporaryDirectory() as downloads:
        run("apt-get", "download", *packages, cwd=downloads)
        for package in Path(downloads).glob("*.deb"):
            run("dpkg-deb", "--extract", package, folder)


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@dataclass(frozen=True)
class Process:
    """A process that left a copy of its /proc/self/stat in a file.

    The start time in there tells it from a stranger that was later given the same id.
    """

    record: Path

    def pid(self) -> int | None:
        """Its id, for as long as it runs."""
        try:
            recorded = self.record.read_text()
            pid = int(recorded.split()[0])
            then, now = (text.rpartition(")")[2].split() for text in (recorded, Path(f"/proc/{pid}/stat").read_text()))
        except (FileNotFoundError, ProcessLookupError, IndexError):
            return None
        state, started = 0, 19
        return pid if now[started] == then[started] and now[state] != "Z" else None

    def stop(self, patience: float) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid():
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            if wait_for(lambda: not self.pid(), patience):
                self.record.unlink(missing_ok=True)
                return
        raise LabError(f"Process {self.pid()}, recorded in {self.record}, does not end.")
