# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a purge has found so far, and the ways in which it deletes files and sets them aside."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._base.errors import GpufleetError
from .._base.mounts import located, mount_of, mounts_in, read_mounts
from .._base.process import run
from .._base.records import SYSTEM_FOLDER
from .._base.steps import Step
from .._packages.transaction import listing
from .._store.installs import real_store
from .selection import Selection
from .set_aside import SetAside

_WINDOWS_DRIVER = Path("/usr/lib/wsl")
_NETWORK = re.compile(r"nfs\d?|cifs|smb3|lustre|gpfs|beegfs|ceph|wekafs|panfs|9p|drvfs|virtiofs|fuse\..*")


@dataclass
class RemovalSet:
    selection: Selection
    prefix: Path
    link_dir: Path
    system: bool  # Whether it covers the host, and not only the prefix.
    aside: SetAside
    stacks: Sequence[Path] = ()  # The folders of the named stacks, if it covers nothing else.
    owners: Mapping[str, str] = field(default_factory=dict)  # The package of each file, by its real path.
    files: set[Path] = field(default_factory=set)  # All that will go, those of packages too.
    roots: set[Path] = field(default_factory=set)  # The folders of the installs that will go.
    found: list[tuple[str, str | None]] = field(default_factory=list)  # Each component and version that will go.
    environments: set[Path] = field(default_factory=set)  # The virtual environments that will go.
    toolkits: list[Path] = field(default_factory=list)  # All those of the host, if the purge covers it.
    ended: set[str] = field(default_factory=set)  # The components of which the host keeps no package.
    edited: set[Path] = field(default_factory=set)  # Files of those installs that stay, because someone changed them.
    kept: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Each stops a confirmed run before it changes anything.

    @functools.cached_property
    def _mount_points(self) -> set[Path]:
        return {mount.point for mount in read_mounts()}

    def covers(self, link: Path) -> bool:
        return not self.stacks or link.parent in self.stacks

    def is_free(self, path: Path) -> bool:
        """Whether a file or link is there that no package owns and that no step has yet."""
        is_there = os.path.islink(path) or os.path.isfile(path)
        taken = str(path) in self.owners or path in self.files or path in self._mount_points
        return is_there and not taken and not path.is_relative_to(_WINDOWS_DRIVER)

    def remove(self, paths: Iterable[Path], what: str = "") -> list[Step]:
        """The step, if any of them is free, that deletes these files in this order. No link is followed.

        Only for what a record or a digest proves to be the product's, and for links that would lead nowhere.
        """
        return self._steps("remove", paths, what, Path.unlink)

    def set_aside(self, paths: Iterable[Path], what: str = "") -> list[Step]:
        """Like `remove`, for files that are known only by their names."""
        steps = self._steps("set aside", paths, what, self.aside.move, maybe=(self.aside.place,))
        self.aside.files += [path for step in steps for path in step.paths]
        return steps

    def _steps(
        self, verb: str, paths: Iterable[Path], what: str, take: Callable[[Path], None], maybe: tuple[Path, ...] = ()
    ) -> list[Step]:
        going = [path for path in dict.fromkeys(map(located, paths)) if self.is_free(path)]
        if not going:
            return []
        self.files.update(going)
        names = [str(path) for path in going]
        if what:
            folder = os.path.commonpath([path.parent for path in going])
            names = names if len(names) <= 3 else [f"{len(names)} files in {folder}"]
        description = f"{verb} {what + ': ' if what else ''}{', '.join(names)}"
        apply = functools.partial(_take_each, going, take)
        return [Step(description, apply, kind="remove", paths=tuple(going), maybe=maybe)]

    def keep_edited(self, paths: Sequence[Path], root: Path) -> None:
        self.edited.update(paths)
        if paths:
            names = listing([str(path.relative_to(root)) for path in paths])
            self.kept.append(f"in {root}, what was changed after it was installed: {names}")

    def loses(self, path: Path) -> bool:
        """Whether a path leads into an install that will go."""
        return any(Path(os.path.realpath(path)).is_relative_to(root) for root in self.roots)

    def prune(self, folders: Iterable[Path], *, only_whole: bool = False) -> list[Step]:
        """For each folder, the step that removes it as far as it will be empty. What keeps it there is noted."""
        steps: list[Step] = []
        leased = (real_store(self.link_dir), SYSTEM_FOLDER)  # The run takes its lease away last.
        for top in sorted(top for top in set(map(located, folders)) if top.is_dir() and not top.is_symlink()):
            if any(top in step.paths for step in steps):
                continue
            left = [path for path in files_below(top) if path not in self.files]
            left = [path for path in left if not (path.parent in leased and path.match("lease-*.json"))]
            if left and only_whole:
                continue
            needed = {top, *top.parents} if top in self._mount_points else set()
            needed.update(parent for path in left for parent in path.parents)
            empty = [folder for folder in _folders(top, self._mount_points) if folder not in needed]
            if left:  # A folder that was empty before may then be the user's too.
                emptied = {parent for path in files_below(top) if path in self.files for parent in path.parents}
                needed.update(*([folder, *folder.parents] for folder in empty if folder not in emptied))
                empty = [folder for folder in empty if folder not in needed]
                self._note_what_is_left(top, left)
            if empty:
                what = f"the folder {top}" if top in empty else f"the empty folders in {top}"
                steps.append(Step(f"remove {what}", functools.partial(_rmdir, empty), kind="remove", paths=(*empty,)))
        return steps

    def _note_what_is_left(self, top: Path, left: Sequence[Path]) -> None:
        self.kept += [f"{path}, a mount point, with all that is in it" for path in left if path in self._mount_points]
        if others := [path for path in left if path not in self._mount_points and path not in self.edited]:
            names = listing([str(path.relative_to(top)) for path in others])
            self.kept.append(f"in {top}, what is no part of that install: {names}")


def inside(root: Path, names: Iterable[str | Path]) -> list[Path]:
    """Those of the files that really lie below the real folder `root`, and beyond no mount point in it."""
    mounts = set(mounts_in(root)) - {root}
    paths = (located(root / name) for name in names if Path(name).name not in ("", ".."))
    return [path for path in paths if path.parent.is_relative_to(root) and not any(map(path.is_relative_to, mounts))]


def files_below(folder: Path) -> list[Path]:
    """Everything but folders. A link to a folder and a mount point count as files, and are not entered."""
    mounts = {mount.point for mount in read_mounts()}
    entries = (entry for parent in _folders(folder, mounts) for entry in children(parent))
    return sorted(entry for entry in entries if not _is_plain_folder(entry, mounts))


def _folders(top: Path, mounts: Collection[Path]) -> Iterator[Path]:
    """The deepest first, and `top` last."""
    for entry in children(top):
        if _is_plain_folder(entry, mounts):
            yield from _folders(entry, mounts)
    yield top


def _is_plain_folder(path: Path, mounts: Collection[Path]) -> bool:
    return path.is_dir() and not path.is_symlink() and located(path) not in mounts


def children(folder: Path) -> list[Path]:
    """Unlike a glob, it raises for a folder that is closed, so that no list is silently short."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def last(paths: Sequence[Path], names: Collection[str]) -> list[Path]:
    """The files by which an install is recognised go last, so that a run that dies can be repeated."""
    return sorted(paths, key=lambda path: path.name in names)


def is_on_network(path: Path) -> bool:
    return _NETWORK.fullmatch(mount_of(path).kind) is not None


def must_run(*command: str) -> None:
    result = run(command)
    if not result.ok:
        raise GpufleetError(f"{' '.join(command)} failed:\n{result.tail()}\nMend what it names, and run it again.")


def _take_each(paths: Sequence[Path], take: Callable[[Path], None]) -> None:
    for path in paths:
        if located(path) != path:
            raise GpufleetError(f"{path.parent} has become a link since it was looked at. Run the purge again.")
        if os.path.lexists(path):
            take(path)


def _rmdir(folders: Sequence[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(FileNotFoundError):
            try:
                folder.rmdir()
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EBUSY):  # Something new is in it, or it is mounted.
                    raise
