# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Python libraries that the controller needs for only one feature."""

from __future__ import annotations

import importlib.util
import os
import shlex
import sys

from ...module_utils._base.errors import GpufleetError
from ...module_utils._base.process import run
from ...module_utils._base.urls import redact
from .progress import Progress
from .run_state import RunState

TOML = "tomllib" if sys.version_info >= (3, 11) else "tomli"


def require(module: str, requirement: str, feature: str, state: RunState, progress: Progress) -> None:
    """Install it if Ansible runs in the virtual environment of scripts/run. Any other Python is not ours to change."""
    with state.exclusive(requirement):
        importlib.invalidate_caches()
        if importlib.util.find_spec(module):
            return
        command, complaint = [sys.executable, "-m", "pip", "install", requirement], ""
        if (own := os.environ.get("GPUFLEET_VENV")) and os.path.realpath(own) == os.path.realpath(sys.prefix):
            with progress.waiting(f"installing {requirement}"):
                result = run(command, env=os.environ)
            if result.ok:
                return
            complaint = f"\nThat has just failed:\n{redact(result.tail(5))}"
    raise GpufleetError(
        f"{feature} needs {requirement} on the controller. Install it, and run again:\n"
        f"  {shlex.join(command)}{complaint}"
    )
