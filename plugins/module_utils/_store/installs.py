# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install directories that never change, each with a record of its files."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from .._base.errors import GpufleetError
from .._base.files import is_within, sha256_of, write_text
from .._base.mounts import located, mounts_in, naming_refusals, refuse_mounts
from .._base.parallel import in_parallel
from .._base.permissions import is_unreadable
from .._base.records import load_record, record_text
from .._base.scratch import remove
from .._base.steps import Kind, Step

STORE = "gpufleet"
STACKS = "stacks"  # The folder, among the links, of the named stacks.
STAGING, BUILDING = ".staging", ".gpufleet-build"
RECORD = ".gpufleet-record.json"
_INSTALL = re.compile(r"[a-z]+-[\d.]+-\w+")
_MOST_LINKS = 40  # As in the kernel.


BUILD_NEEDS = "share/gpufleet-needs.json"


class InstallRecord(TypedDict, total=False):
    name: str
    version: str
    prefix: str  # Only a build has it: the public path that it is configured for.
    files: dict[str, tuple[int, int, bool, str]]  # Each one's size, time, run bit and digest.
    links: dict[str, str]


def install_path(prefix: str | Path, name: str, version: str, key: str) -> Path:
    return Path(prefix, STORE, f"{name}-{version}-{key}")


def series_of(version: str) -> str:
    """Return the X.Y of a version."""
    return ".".join(version.split(".")[:2])


def link_name(name: str, version: str) -> str:
    """The public name of an install. Toolkits sit side by side, one for each X.Y."""
    return f"cuda-{series_of(version)}" if name == "cuda" else name


def log_path(install: Path) -> Path:
    return install.parent / "logs" / f"{install.name}.log"


def install_of(path: str | Path) -> Path | None:
    """The real path of the install, even a deleted one, that `path` is or leads to.

    Each link on the way is looked at, since the store may itself be a link to a folder with any name.
    """
    real, hop = Path(os.path.realpath(path)), Path(path)
    for _link in range(_MOST_LINKS if _INSTALL.fullmatch(real.name) else 0):
        if real.parent.name == STORE or (hop.parent.name == STORE and _INSTALL.fullmatch(hop.name)):
            return real
        if not os.path.islink(hop):
            break
        hop = hop.parent / os.readlink(hop)
    return None


def real_store(prefix: str | Path) -> Path:
    return Path(os.path.realpath(Path(prefix, STORE)))


def installs_in(prefix: str | Path) -> list[Path]:
    """By their real paths, which is how links and processes show them."""
    return installs_of(real_store(prefix))


def installs_of(store: Path) -> list[Path]:
    paths = [] if is_unreadable(store) else sorted(store.glob("*"))
    named = (path for path in paths if _INSTALL.fullmatch(path.name))
    return [path for path in named if os.path.isdir(path) and not os.path.islink(path)]


def lock_path(prefix: str | Path) -> Path:
    return Path(prefix, STORE, ".lock")


def read_record(install: Path) -> InstallRecord | None:
    """An install's record, or None if it is missing or damaged."""
    return cast("InstallRecord | None", load_record(install / RECORD, ("name", "version", "files", "links")))


def damaged_files(install: Path, record: InstallRecord) -> list[str]:
    """The recorded files that are missing or different. Only a file whose time has changed is read."""
    damaged = [name for name, entry in record["files"].items() if not _is_file(install / name, *entry)]
    damaged += [name for name, target in record["links"].items() if not is_link(install / name, target)]
    return sorted(damaged)


def edited_files(install: Path, record: InstallRecord) -> list[str]:
    """The recorded names under which there is now something else, which may be someone's work."""
    edited = [name for name, entry in record["files"].items() if not _is_file(install / name, *entry, any_mode=True)]
    edited += [name for name in record["links"] if not os.path.islink(install / name)]
    return sorted(name for name in edited if os.path.lexists(install / name))


def recorded_paths(install: Path) -> Iterator[Path]:
    """The install's own folders and files, each after its folder. None lies beyond a link or a mount point."""
    yield from (install, install / RECORD)
    record = read_record(install) or {"files": {}, "links": {}}
    base, mounts = str(install), set(map(str, mounts_in(install)))
    own = {"": True}

    def folders_to(name: str) -> Iterator[Path]:
        if (folder := os.path.dirname(name)) not in own:
            yield from folders_to(folder)
            path = f"{base}/{folder}"
            own[folder] = own[os.path.dirname(folder)] and not os.path.islink(path) and path not in mounts
            yield from [Path(path)] if own[folder] else []

    for name in [*record["files"], *record["links"]]:
        if not os.path.isabs(name) and ".." not in name.split("/"):
            yield from folders_to(name)
            if own[os.path.dirname(name)] and f"{base}/{name}" not in mounts:
                yield install / name


def is_link(path: Path, target: str) -> bool:
    return os.path.islink(path) and os.readlink(path) == target


def install_steps(install: Path, about: Mapping[str, Any], fill: Callable[[Path], None]) -> list[Step]:
    """The step, if one is needed, that creates or repairs `install`. `fill` puts its files in an empty folder."""
    kind: Kind = "repair"
    if is_unreadable(install / RECORD):
        description = f"repair {install}, which is closed to this user"
    elif not install.exists():
        kind, description = "install", f"install {install}"
    elif (record := read_record(install)) is None:
        refuse_mounts(install, "repaired without its record")
        description = f"repair {install}, whose record is lost"
    elif damaged := damaged_files(install, record):
        _refuse_foreign_places(install, damaged)
        more = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        description = f"repair {install}: {damaged[0]}{more} missing or changed"
    else:
        return []
    refuse_mounts(install.with_name(STAGING), "used for unfinished work")
    apply = functools.partial(_install, install, about, fill)
    return [Step(description, apply, kind=kind, paths=(install,), version=about["version"])]


@contextlib.contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """An empty folder for unfinished work. What a dead run left there goes, so hold the prefix's lock."""
    refuse_mounts(path, "used for unfinished work")
    remove(path)
    path.mkdir(parents=True)
    try:
        with naming_refusals(path.parent):  # Before the clean-up makes room again.
            yield path
    finally:
        remove(path)


def _refuse_foreign_places(install: Path, names: Sequence[str]) -> None:
    """A repair writes neither into what is mounted in an install, nor through a link that leads out of it."""
    mounts = mounts_in(install)
    for path in (install / name for name in names):
        for point in filter(located(path).is_relative_to, mounts):
            refuse_mounts(point, f"written to repair {path}")
        if not is_within(path.parent, install):
            raise GpufleetError(
                f"{path} cannot be repaired, since a link leads from {install} to {os.path.realpath(path.parent)}. "
                f"Remove that link. To keep installs on another disk, make {install.parent} itself the link."
            )
        if os.path.isdir(path) and not os.path.islink(path):
            raise GpufleetError(
                f"{path} cannot be repaired, since a folder has taken its place. Move that folder away."
            )


def _install(install: Path, about: Mapping[str, Any], fill: Callable[[Path], None]) -> None:
    with workspace(install.with_name(STAGING)) as staged:
        fill(staged)
        record = cast(InstallRecord, {**about, **_inventory(staged)})
        write_text(staged / RECORD, record_text(record))
        if not install.exists():
            staged.rename(install)
            return
        # File by file, so that programs in use keep running and files that a user added stay.
        damaged = damaged_files(install, record)
        _refuse_foreign_places(install, damaged)
        for name in [*damaged, RECORD]:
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
                files[name] = [status.st_size, int(status.st_mtime), bool(status.st_mode & 0o100)]
    largest_first = sorted(files, key=lambda name: -files[name][0])
    for name, digest in zip(largest_first, in_parallel(lambda name: sha256_of(folder / name), largest_first)):
        files[name].append(digest)
    return {"files": files, "links": links}


def _is_file(path: Path, size: int, mtime: int, executable: bool, sha256: str, *, any_mode: bool = False) -> bool:
    try:
        status = path.lstat()
        runs = any_mode or not executable or status.st_mode & 0o100
        if not stat.S_ISREG(status.st_mode) or status.st_size != size or not runs:
            return False
        return int(status.st_mtime) == mtime or sha256_of(path) == sha256
    except OSError:
        return False
