"""Stop a real run at a chosen change to a file, and there kill it, cut its connection or fill its disk."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from lab.system import wait_for

KILL, CUT, FILL = FAULTS = ("kill", "cut", "fill")


class Tripwire:
    """tripwire.c and its folder. A lab host gets the folder as a volume, at `seen_at`."""

    def __init__(self, folder, seen_at=None):
        self.folder, self.library = folder, folder / "tripwire.so"
        folder.mkdir()
        folder.chmod(0o777)
        source = Path(__file__).with_name("tripwire.c")
        subprocess.run(
            ["gcc", "-shared", "-fPIC", f'-DFOLDER="{seen_at or folder}"', "-o", self.library, source], check=True
        )

    @contextlib.contextmanager
    def armed(self, text="", number=0):
        """Afterwards, `calls` has what was logged."""
        for name in ("log", "count", "tripped"):
            (self.folder / name).write_text("")
            (self.folder / name).chmod(0o666)
        (self.folder / "go").unlink(missing_ok=True)
        (self.folder / "armed").write_text(f"{number} {text}")
        try:
            yield
        finally:
            for name in ("armed", "full"):
                (self.folder / name).unlink(missing_ok=True)
            self.let_go()

    @property
    def calls(self):
        return (self.folder / "log").read_text().splitlines()

    def wait(self, run):
        """The call at which the run has stopped, or nothing if it ended first."""
        assert wait_for(lambda: (self.folder / "tripped").read_text() or run.poll() is not None, 900)
        return (self.folder / "tripped").read_text().strip()

    def fill(self):
        (self.folder / "full").touch()

    def let_go(self):
        (self.folder / "go").touch()


def kill(run):
    """With all that it has started. Ansible's workers leave its process group."""

    def family(pid):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGSTOP)
            lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
            return [pid, *(each for child in " ".join(lists).split() for each in family(int(child)))]
        return []

    for pid in family(run.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    run.wait()
