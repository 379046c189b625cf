# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read a Python environment, or a file of requirements. Nothing in it is run or changed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._base.errors import GpufleetError
from .._base.given_paths import linux_path
from .._model.project import Project

_IN_A_PROJECT = (".venv", "venv", "uv.lock", "poetry.lock", "requirements.txt", "pyproject.toml")  # The surest first.
_LARGEST = 20_000_000


def read_project(place: str, names: Sequence[str] = ()) -> Project:
    """`names` are the files to read in an environment's site-packages."""
    path = Path(linux_path(place))
    if not path.is_absolute():
        raise GpufleetError("Give a full path on the host, starting with / or ~.")
    if path.parent.name == "bin" and path.name.startswith("python"):
        path = path.parent.parent
    if not path.exists():
        raise GpufleetError(f"This host has no {path}. Create it first, or correct the path.")
    if path.is_dir() and not _is_environment(path):
        found = [each for each in map(path.joinpath, _IN_A_PROJECT) if each.is_file() or _is_environment(each)]
        if not found:
            raise GpufleetError(
                f"{path} is no virtual or conda environment, and holds none of: {', '.join(_IN_A_PROJECT)}. Name one."
            )
        path = found[0]
    if not path.is_dir():
        return Project(str(path), _text(path))
    sites = sorted(path.glob("lib*/python3*/site-packages"))
    files = {name: _text(site / name) for site in sites for name in names if (site / name).is_file()}
    records = [*(each for site in sites for each in site.glob("*.dist-info")), *path.glob("conda-meta/*.json")]
    return Project(str(path), files=files, packages=tuple(sorted({each.name for each in records})))


def _is_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir()


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > _LARGEST:
        raise GpufleetError(f"{path} is no file of requirements. Name one, or an environment.")
    return path.read_text(encoding="utf-8-sig", errors="replace")
