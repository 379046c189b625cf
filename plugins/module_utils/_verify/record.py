# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The last verification of a host, kept on that host."""

from __future__ import annotations

import getpass
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._errors import GpufleetError
from .._records import SYSTEM_FOLDER, load_record, record_text
from .._steps import Step, file_steps
from .outcome import CHECKS, overall

SYSTEM_RECORD = SYSTEM_FOLDER / "verification.json"
_FIELDS = ("name", "status", "reason", "time")


def own_record(user: str = "") -> Path:
    """It has the host's name, since hosts may share a home."""
    return Path(os.path.expanduser(f"~{user}/.local/state/gpufleet/verification-{os.uname().nodename}.json"))


def last_verification() -> dict[str, Any] | None:
    """The newer of the system's record and the login user's, also under sudo; None if neither can be read."""
    sudo_user = os.environ.get("SUDO_USER", "") if os.geteuid() == 0 else ""
    records = filter(None, map(_read, (own_record(), own_record(sudo_user), SYSTEM_RECORD)))
    return max(records, key=lambda record: record["time"], default=None)


def new_record(checks: Sequence[Mapping[str, str]]) -> str:
    """The text of a record with these checks, and with the last outcome of each that did not run this time."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    by_name = {check["name"]: check for check in (last_verification() or {}).get("checks", [])}
    by_name.update({check["name"]: {**check, "time": now} for check in checks})
    ordered = [by_name[name] for name in CHECKS if name in by_name]
    return record_text({"time": now, "user": _user(), "status": overall(ordered), "checks": ordered})


def record_steps(path: Path, text: str) -> list[Step]:
    load_record(path, ())  # Refuses to write over a later format.
    return file_steps(path, text)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        record = load_record(path, ("time", "user", "status", "checks"))
        texts = [record["time"], *(check[field] for check in record["checks"] for field in _FIELDS)] if record else []
    except (GpufleetError, KeyError, TypeError):
        return None
    return record if all(isinstance(text, str) for text in texts) else None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no account.
        return str(os.getuid())
