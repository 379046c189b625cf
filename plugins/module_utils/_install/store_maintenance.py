# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a host owes a prefix before and after it changes its links, since other hosts may share it."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._base.errors import GpufleetError
from .._base.files import is_writable, nearest_existing, read_text
from .._base.mounts import mounts_in, why_unwritable
from .._base.permissions import is_unreadable, opening_steps
from .._base.processes import some_of
from .._base.records import MARK
from .._base.scratch import remove
from .._base.steps import Step
from .._registry.index import BY_STORE_NAME
from .._store.gc_roots import GC_ROOTS, gc_root_path, gc_root_steps, link_sharers, links_to_installs, other_gc_roots
from .._store.installs import BUILDING, STAGING, STORE, real_store, recorded_paths
from .._store.pruning import prune_steps
from .environment.modulefiles import STACK_MODULES, leading_to, modules_folder, removal_step
from .environment.stack import ENV_SCRIPT, FISH_SCRIPT, stack_folders

LOCAL_LINKS = "Set gpufleet_link_dir to a folder on each host's own disk, such as /usr/local."


@dataclass(frozen=True)
class StoreMaintenance:
    prefix: str
    link_dir: str
    platform: str
    planned: Sequence[str] = ()  # The installs that this run makes public.
    builds: bool = False  # Whether the host's stack has something that is built for its distribution.

    @property
    def store(self) -> Path:
        return Path(self.prefix, STORE)

    @property
    def is_read_only(self) -> bool:
        return bool(os.statvfs(nearest_existing(self.store)).f_flag & os.ST_RDONLY)

    def linked(self) -> set[Path]:
        return set(links_to_installs(self.prefix, self.link_dir).values())

    def check_writable(self) -> None:
        if not is_writable(self.store):
            folder = nearest_existing(self.store)
            raise GpufleetError(why_unwritable(folder, read_only=self.is_read_only, as_root=os.geteuid() == 0))

    def check_platforms(self) -> None:
        for gc_root in link_sharers(self.prefix, self.link_dir):
            same_processor = gc_root.platform.rpartition("-")[2] == self.platform.rpartition("-")[2]
            if gc_root.platform != self.platform and (self.builds or not same_processor):
                raise GpufleetError(
                    f"This host ({self.platform}) shares the links in {self.link_dir} with {gc_root.host} "
                    f"({gc_root.platform}), but they need different builds. {LOCAL_LINKS}"
                )

    def check_agreed(self) -> None:
        """A host joins only when nothing of its own uses the old installs, so its note is its consent."""
        names = {Path(path).name for path in self.planned}
        sharers = link_sharers(self.prefix, self.link_dir)
        if silent := [gc_root.host for gc_root in sharers if not names <= set(gc_root.installs)]:
            raise GpufleetError(
                f"The links in {self.link_dir} are also those of {some_of(silent)}, where the old version may be in "
                "use: that host was refused, is unreachable or is not in this run. Run on all of them at once. "
                f"If it is gone for good, delete its note in {gc_root_path(self.prefix, self.link_dir).parent}."
            )

    def join_steps(self) -> list[Step]:
        """Note the planned installs too, or another host could prune one just as this host goes back to it."""
        self.check_platforms()
        alone = os.path.exists(gc_root_path(self.prefix, self.link_dir)) and not other_gc_roots(
            self.prefix, self.link_dir
        )
        return [] if alone else self.note_steps({*self.linked(), *map(Path, self.planned)})

    def opening_steps(self) -> list[Step]:
        """Undo a chmod that has closed the store, a public install or the environment files to other users."""
        return opening_steps(f"the modes in {self.prefix}", self._public_paths)

    def _public_paths(self) -> Iterator[Path]:
        modules = real_store(self.link_dir) / "modulefiles"
        yield from dict.fromkeys((real_store(self.prefix), modules.parent, modules))
        yield from (self.store / "logs", self.store / GC_ROOTS, gc_root_path(self.prefix, self.link_dir))
        stacks = stack_folders(self.link_dir)
        yield from (*{folder.parent for folder in stacks}, *stacks)
        for folder in (Path(self.link_dir), *stacks):
            yield from filter(_is_generated, (folder / ENV_SCRIPT, folder / FISH_SCRIPT))
        for folder in (self.store / "etc", *(modules / name for name in (*BY_STORE_NAME, STACK_MODULES))):
            yield folder
            yield from filter(_is_generated, () if is_unreadable(folder) else sorted(folder.glob("*")))
        for install in sorted({*self.linked(), *map(Path, self.planned)}):
            yield from recorded_paths(install)

    def note_steps(self, installs: Collection[Path]) -> list[Step]:
        return gc_root_steps(self.prefix, self.link_dir, installs, platform=self.platform)

    def leftover_steps(self) -> list[Step]:
        """To be taken under the prefix's lock, without which they may be another host's work in progress."""
        paths = [self.store / name for name in (STAGING, BUILDING) if os.path.exists(self.store / name)]
        paths = [path for path in paths if not mounts_in(path)]
        return [
            Step(
                f"remove {path}, which a run left unfinished",
                functools.partial(remove, path),
                kind="remove",
                paths=(path,),
            )
            for path in paths
        ]

    def prune_steps(self, keep: int, linked: Collection[Path], leaving: Collection[Path] = ()) -> list[Step]:
        """Links that people have made beside ours count as well."""
        links = {*Path(self.prefix).glob("*"), *Path(self.link_dir).glob("*")}
        others = {Path(os.path.realpath(link)) for link in links if link.is_symlink()} - set(leaving)
        steps = prune_steps(self.prefix, self.link_dir, keep=keep, linked={*linked, *others}, leaving=leaving)
        modules = leading_to([step.paths[0] for step in steps], modules_folder(self.link_dir))
        return [*map(removal_step, modules), *steps]


def _is_generated(path: Path) -> bool:
    """A file that this user cannot read may be ours. Root can tell."""
    return is_unreadable(path) or (path.is_file() and MARK in (read_text(path) or ""))
