# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install directories that never change, each with a record of its files."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._files import sha256_of, write_text
from ._records import load_record, record_text
from ._steps import Kind, Step

STORE = "gpufleet"
STAGING, BUILDING = ".staging", ".gpufleet-build"
RECORD = ".gpufleet-record.json"


def install_path(prefix: str | Path, name: str, version: str, key: str) -> Path:
    return Path(prefix, STORE, f"{name}-{version}-{key}")


def install_of(path: str | Path) -> Path | None:
    """The install, even a deleted one, that `path` is once all links are followed."""
    real = os.path.realpath(path)
    return Path(real) if re.search(rf"/{STORE}/[a-z]+-[\d.]+-\w+$", real) else None


def installs_in(prefix: str | Path) -> list[Path]:
    """By their real paths, which is how links and processes show them."""
    store = Path(os.path.realpath(Path(prefix, STORE)))
    return [path for path in sorted(store.glob("[a-z]*-*-*")) if path.is_dir() and install_of(path) == path]


def lock_path(prefix: str | Path) -> Path:
    return Path(prefix, STORE, ".lock")


def read_record(install: Path) -> dict[str, Any] | None:
    """An install's record, or None if it is missing or damaged."""
    return load_record(install / RECORD, ("name", "version", "files", "links"))


def damaged_files(install: Path, record: Mapping[str, Any]) -> list[str]:
    """The recorded files that are missing or different. Only a file whose time has changed is read."""
    damaged = [name for name, entry in record["files"].items() if not _is_file(install / name, *entry)]
    damaged += [name for name, target in record["links"].items() if not is_link(install / name, target)]
    return sorted(damaged)


def is_link(path: Path, target: str) -> bool:
    return os.path.islink(path) and os.readlink(path) == target


def install_steps(install: Path, about: Mapping[str, Any], fill: Callable[[Path], None]) -> list[Step]:
    """The step, if one is needed, that creates or repairs `install`. `fill` puts its files in an empty folder."""
    if not install.exists():
        description = f"install {install}"
    elif (record := read_record(install)) is None:
        description = f"repair {install}, whose record is lost"
    elif damaged := damaged_files(install, record):
        more = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        description = f"repair {install}: {damaged[0]}{more} missing or changed"
    else:
        return []
    kind: Kind = "repair" if install.exists() else "install"
    apply = functools.partial(_install, install, about, fill)
    return [Step(description, apply, kind=kind, paths=(install,), version=about["version"])]


@contextlib.contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """An empty folder for unfinished work. What a dead run left there goes, so hold the prefix's lock."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _install(install: Path, about: Mapping[str, Any], fill: Callable[[Path], None]) -> None:
    with workspace(install.with_name(STAGING)) as staged:
        fill(staged)
        record = {**about, **_inventory(staged)}
        write_text(staged / RECORD, record_text(record))
        if not install.exists():
            staged.rename(install)
            return
        # File by file, so that programs in use keep running and files that a user added stay.
        for name in [*damaged_files(install, record), RECORD]:
            (install / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(staged / name, install / name)


def _inventory(folder: Path) -> dict[str, dict[str, Any]]:
    files: dict[str, Any] = {}
    links: dict[str, Any] = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in folders + names):
            status = path.lstat()
            name = str(path.relative_to(folder))
            if stat.S_ISLNK(status.st_mode):
                links[name] = os.readlink(path)
            elif stat.S_ISREG(status.st_mode):
                files[name] = [status.st_size, int(status.st_mtime), bool(status.st_mode & 0o100), sha256_of(path)]
    return {"files": files, "links": links}


def _is_file(path: Path, size: int, mtime: int, executable: bool, sha256: str) -> bool:
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size != size or (executable and not status.st_mode & 0o100):
            return False
        return int(status.st_mtime) == mtime or sha256_of(path) == sha256
    except OSError:
        return False
