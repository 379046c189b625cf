# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A change as a list of steps. One list answers preflight, check mode, `changed` and the diff."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Optional

from ._errors import GpufleetError, Undelivered
from ._files import locked, read_text, write_text

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

Kind = Literal["install", "repair", "build", "packages", "write", "link", "move", "remove", "run", "reboot"]
PackageChange = tuple[str, Optional[str], Optional[str]]  # The name, and the version before and after.


@dataclass(frozen=True)
class Step:
    """The fields from `kind` on are what a dry run announces, and the tests hold them against the real run."""

    description: str
    apply: Callable[[], object]
    before: str | None = None
    after: str | None = None
    kind: Kind = "run"
    # What it creates, changes or removes. A folder stands for all below it, and a * for what is not known yet.
    paths: tuple[Path, ...] = ()
    maybe: tuple[Path, ...] = ()  # What only the real run can tell: a log, a cache.
    version: str = ""  # Of the release that it installs, repairs or builds.
    packages: tuple[str, ...] = ()  # What it installs, as name or name=version, for preflight to simulate.
    changes: tuple[PackageChange, ...] = ()  # What it does to the package database with no transaction.

    def announced(self) -> dict[str, Any]:
        paths = {"paths": list(map(str, self.paths)), "maybe": list(map(str, self.maybe))}
        return {"kind": self.kind, "description": self.description, "version": self.version, **paths}

    def diff(self) -> dict[str, str]:
        if self.before is None and self.after is None:
            return {"prepared": self.description + "\n"}
        return {"before": self.before or "", "after": self.after or "", "after_header": self.description}


def file_steps(path: Path, text: str | None) -> list[Step]:
    """The step, if one is needed, that gives a file this text, or removes it for None."""
    before = read_text(path)
    if before == text:
        return []
    if text is None:
        return [Step(f"remove {path}", path.unlink, before, None, kind="remove", paths=(path,))]
    return [Step(f"write {path}", lambda: write_text(path, text), before, text, kind="write", paths=(path,))]


def converge(
    module: AnsibleModule, pending: Callable[[], Sequence[Step]], *, lock: Path | None = None
) -> dict[str, Any]:
    """Take the pending steps, unless in check mode, and return the module's result."""
    steps = pending()
    if steps and not module.check_mode:
        os.umask(0o022)  # What we install is for every user of the host.
        with locked(lock) if lock else contextlib.nullcontext():
            if lock:
                steps = pending()  # Another host on the same prefix may have done them meanwhile.
            for step in steps:
                step.apply()
    return {
        "changed": bool(steps),
        "steps": [step.description for step in steps],
        "diff": [step.diff() for step in steps],
    }


@contextlib.contextmanager
def reporting_errors(module: AnsibleModule) -> Iterator[None]:
    try:
        yield
    except (GpufleetError, OSError) as error:
        module.fail_json(msg=str(error))
    except Undelivered as lack:
        module.exit_json(changed=False, undelivered=lack.entries)
