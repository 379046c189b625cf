# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What was last installed from packages. The package database cannot tell which packages we chose."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base.records import SYSTEM_FOLDER, load_record, record_text
from .._base.steps import Step, file_steps

if TYPE_CHECKING:  # The survey needs no plan, and would compile it.
    from .._model.plan import PackageRelease

RECORDS = SYSTEM_FOLDER / "packages"
DEFAULT_TOOLKIT = Path("/usr/local/cuda")


def read_package_record(name: str) -> dict[str, Any] | None:
    return load_record(RECORDS / f"{name}.json", ("version", "members", "install", "root", "link_dir"))


def record_steps(release: PackageRelease, link_dir: str) -> list[Step]:
    fields = {"version": release.version, "members": release.members, "install": release.install, "root": release.root}
    return file_steps(RECORDS / f"{release.name}.json", record_text({"link_dir": link_dir, **fields}))


def packaged_toolkits(link_dir: Path) -> dict[Path, str]:
    """The versions, by root, of those that belong to the environment in `link_dir` and are still there."""
    records = filter(None, (read_package_record(path.stem) for path in sorted(RECORDS.glob("cuda-*.json"))))
    roots = {Path(each["root"]): each["version"] for each in records if Path(each["link_dir"]) == link_dir}
    return {root: version for root, version in roots.items() if root.is_dir() and not root.is_symlink()}
