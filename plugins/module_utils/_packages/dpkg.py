# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""dpkg's database, and its recovery after an interrupted run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .._errors import GpufleetError
from .._process import run
from .edits import readable_text

STATUS = Path("/var/lib/dpkg/status")
INFO = Path("/var/lib/dpkg/info")
JOURNAL = Path("/var/lib/dpkg/updates")
KEEP_EDITED_FILES = ("--force-confdef", "--force-confold")
_FIELD = re.compile(r"^(Package|Status|Version|Architecture|Installed-Size): *(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class State:
    version: str
    state: str
    held: bool
    size: int

    @property
    def is_installed(self) -> bool:
        return self.state in ("installed", "triggers-pending", "triggers-awaited")


def read_states(native: str) -> dict[str, State]:
    """By name, with `:architecture` after a foreign one, as apt writes them. The journal has the latest changes."""
    states = {}
    for path in [STATUS, *_journal()]:
        for paragraph in (readable_text(path) or "").split("\n\n"):
            fields = dict(_FIELD.findall(paragraph))
            if "Package" in fields and len(status := fields.get("Status", "").split()) == 3:
                architecture = fields.get("Architecture", native)
                name = fields["Package"] + ("" if architecture in (native, "all") else f":{architecture}")
                size = 1024 * int(fields.get("Installed-Size") or 0)
                states[name] = State(fields.get("Version", ""), status[2], status[0] == "hold", size)
    return states


def unfinished(states: Mapping[str, State]) -> list[str]:
    return sorted(
        name for name, each in states.items() if each.state not in ("installed", "config-files", "not-installed")
    )


def is_interrupted(native: str) -> bool:
    return bool(_journal() or unfinished(read_states(native)))


def finish_interrupted(native: str, env: Mapping[str, str]) -> None:
    if not is_interrupted(native):
        return
    result = run(["dpkg", *KEEP_EDITED_FILES, "--configure", "--pending"], env=env)
    # A package that only lacks its dependencies, or must be unpacked again, is left to apt.
    stuck = [name for name, each in sorted(read_states(native).items()) if each.state == "half-configured"]
    if not result.ok and (stuck or _journal()):
        raise GpufleetError(
            f"An earlier install was interrupted, and dpkg cannot finish configuring {', '.join(stuck) or 'it'}:\n"
            f"{result.tail()}\nSee /var/log/dpkg.log. Mend or remove the package, then run: sudo dpkg --configure -a"
        )


def _journal() -> list[Path]:
    return sorted(path for path in JOURNAL.glob("*") if path.name.isdigit())
