"""Run a playbook on a pseudo-terminal, and see what a person would."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import termios
import time

from .playbook import start_playbook

COLUMNS = 90
ERASE = "\r\x1b[K"


class Terminal:
    def __init__(self, inventory, *arguments, env=None, **options):
        self._reader, writer = pty.openpty()
        fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("HHHH", 50, COLUMNS, 0, 0))
        env = {"TERM": "xterm", "COLUMNS": "", "GPUFLEET_RECAP": "false", **(env or {})}
        # A background job ignores SIGINT, and so would its child. With a handler here, the child gets the default.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            self.process = start_playbook(inventory, *arguments, output=writer, env=env, **options)
        finally:
            signal.signal(signal.SIGINT, inherited)
        os.close(writer)
        self._bytes = b""

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.terminate()
        self.process.wait()
        os.close(self._reader)

    @property
    def text(self):
        return self._bytes.decode(errors="replace").replace("\r\n", "\n")

    @property
    def screen(self):
        """The lines that have not been erased."""
        return [line.rpartition(ERASE)[2] for line in self.text.split("\n")]

    @property
    def erased(self):
        return [each for line in self.text.split("\n") for each in line.split(ERASE)[:-1] if each]

    def wait_for(self, pattern):
        deadline = time.monotonic() + 150  # So that a failure does not hang the suite.
        while not (found := re.search(pattern, self.text)):
            assert self._read() and time.monotonic() < deadline, f"{pattern} never came:\n{self.text}"
        return found

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        with contextlib.suppress(OSError):  # Linux says so when the last writer has gone.
            self._bytes += (more := os.read(self._reader, 4096))
            return bool(more)
        return False
