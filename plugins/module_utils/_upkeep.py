# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a host owes a prefix before and after it changes its links, since other hosts may share it."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ._claims import claim_path, claim_steps, link_sharers, links_to_installs, other_claims
from ._errors import GpufleetError
from ._files import is_writable, nearest_existing
from ._mounts import why_unwritable
from ._processes import some_of
from ._pruning import prune_steps
from ._scratch import remove
from ._steps import Step
from ._store import BUILDING, STAGING, STORE, install_of

LOCAL_LINKS = "Set gpufleet_link_dir to a folder on each host's own disk, such as /usr/local."


@dataclass(frozen=True)
class Upkeep:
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
        for claim in link_sharers(self.prefix, self.link_dir):
            same_processor = claim.platform.rpartition("-")[2] == self.platform.rpartition("-")[2]
            if claim.platform != self.platform and (self.builds or not same_processor):
                raise GpufleetError(
                    f"This host ({self.platform}) shares the links in {self.link_dir} with {claim.host} "
                    f"({claim.platform}), but they need different builds. {LOCAL_LINKS}"
                )

    def check_agreed(self) -> None:
        """A host joins only when nothing of its own uses the old installs, so its note is its consent."""
        names = {Path(path).name for path in self.planned}
        sharers = link_sharers(self.prefix, self.link_dir)
        if silent := [claim.host for claim in sharers if not names <= set(claim.installs)]:
            raise GpufleetError(
                f"The links in {self.link_dir} are also those of {some_of(silent)}, where the old version may be in "
                "use: that host was refused, is unreachable or is not in this run. Run on all of them at once. "
                f"If it is gone for good, delete its note in {claim_path(self.prefix, self.link_dir).parent}."
            )

    def join_steps(self) -> list[Step]:
        """Claim the planned installs too, or another host could prune one just as this host goes back to it."""
        self.check_platforms()
        alone = claim_path(self.prefix, self.link_dir).exists() and not other_claims(self.prefix, self.link_dir)
        return [] if alone else self.note_steps({*self.linked(), *map(Path, self.planned)})

    def note_steps(self, installs: Collection[Path]) -> list[Step]:
        return claim_steps(self.prefix, self.link_dir, installs, platform=self.platform)

    def leftover_steps(self) -> list[Step]:
        """To be taken under the prefix's lock, without which they may be another host's work in progress."""
        paths = [self.store / name for name in (STAGING, BUILDING) if (self.store / name).exists()]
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
        others = {install for link in links if (install := install_of(link)) and install not in leaving}
        return prune_steps(self.prefix, self.link_dir, keep=keep, linked={*linked, *others}, leaving=leaving)
