# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""File operations that stay whole when a run dies or two runs meet."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from ._mounts import naming_refusals
from ._scratch import own_name, sweep

CHUNK = 1 << 20


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def read_text(path: Path) -> str | None:
    """The file's text, or None if there is no such file. Bytes that are not UTF-8 survive `write_text`."""
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextlib.contextmanager
def replacing(path: Path, *, sweeping: bool = True) -> Iterator[Path]:
    """Give a free name beside `path`; what is made there takes its place in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if sweeping:
        sweep(path.parent, f".{path.name}.")
    draft = path.with_name(f"{own_name(f'.{path.name}.')}.new")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a file's text, and keep its mode and any link that leads to it."""
    path = Path(os.path.realpath(path))
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
    with replacing(path) as draft, draft.open("wb") as stream:
        stream.write(text.encode("utf-8", "surrogateescape"))
        stream.flush()
        os.fchmod(stream.fileno(), mode)
        os.fsync(stream.fileno())


def write_link(path: Path, target: str) -> None:
    with replacing(path) as draft:
        draft.symlink_to(target)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for an exclusive lock on the file `path`. The kernel frees it if its holder dies."""
    # Who may only read a shared prefix cannot harm it, and has only to wait for those who write.
    reader = path.exists() and not os.access(path, os.W_OK) and not is_writable(path.parent)
    with naming_refusals():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r" if reader else "a") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH if reader else fcntl.LOCK_EX)
            yield


def nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder))


def is_writable(path: Path) -> bool:
    """Whether this user could create or write in the folder `path`."""
    return os.access(nearest_existing(path), os.W_OK | os.X_OK)


def is_within(path: Path, folder: Path) -> bool:
    """Whether `path` is at or below `folder`, once all links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def short_of_space(needs: Mapping[Path, int]) -> list[tuple[Path, str, str]]:
    """For each file system that cannot hold its share of `needs`: a folder on it, what is free, what is needed."""
    by_device: dict[int, tuple[Path, int]] = {}
    for path, size in needs.items():
        folder = nearest_existing(path)
        first, total = by_device.get(folder.stat().st_dev, (folder, 0))
        by_device[folder.stat().st_dev] = (first, total + size)
    return [
        (folder, format_size(free), format_size(size))
        for folder, size in by_device.values()
        if (free := shutil.disk_usage(folder).free) < size
    ]


def format_size(size: int) -> str:
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size / 10**6:.0f} MB" if size >= 10**6 else f"{size / 10**3:.0f} kB"
