# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which installs of a prefix each host uses. No host can see the links of another, so each leaves a note."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base.files import nearest_existing
from .._base.mounts import mount_of
from .._base.permissions import is_unreadable
from .._base.records import load_record, record_text
from .._base.steps import Step, file_steps
from .installs import STACKS, STORE, install_of, installs_in, read_record

GC_ROOTS = "hosts"
_FIELDS = ("host", "link_dir", "platform", "installs")


@dataclass(frozen=True)
class GcRoot:
    host: str
    link_dir: str
    platform: str
    installs: tuple[str, ...]  # Folder names, since hosts may mount the prefix at different paths.


def gc_root_path(prefix: str | Path, link_dir: str | Path) -> Path:
    """This host's note. On its own root disk the name is left out, so that a renamed or cloned host finds it."""
    host = "this-disk" if mount_of(Path(prefix, STORE)).is_own_root else re.sub(r"[^\w.-]", "_", os.uname().nodename)
    return Path(prefix, STORE, GC_ROOTS, f"{host}.{hashlib.sha256(os.fsencode(link_dir)).hexdigest()[:8]}.json")


def own_gc_root_paths(prefix: str | Path, link_dir: str | Path) -> list[Path]:
    """This host's note, and those that it wrote before the store was moved or its folder was named through a link."""
    own = gc_root_path(prefix, link_dir)
    notes = {path: load_record(path, _FIELDS) for path in _notes(prefix) if path != own}
    this_host = (os.uname().nodename, os.path.realpath(link_dir))
    return [own, *(path for path, note in notes.items() if note and _writer(note) == this_host)]


def _notes(prefix: str | Path) -> list[Path]:
    folder = Path(prefix, STORE, GC_ROOTS)
    return [] if is_unreadable(folder) else sorted(folder.glob("[!.]*.json"))


def _writer(note: Mapping[str, Any]) -> tuple[str, str]:
    return note["host"], os.path.realpath(note["link_dir"])


def other_gc_roots(prefix: str | Path, link_dir: str | Path) -> list[GcRoot]:
    """A note that cannot be read protects every install, until its host writes it again."""
    own, gc_roots = own_gc_root_paths(prefix, link_dir), []
    for path in (path for path in _notes(prefix) if path not in own):
        if record := load_record(path, _FIELDS):
            gc_roots.append(GcRoot(record["host"], record["link_dir"], record["platform"], tuple(record["installs"])))
        else:
            gc_roots.append(
                GcRoot(path.stem.rpartition(".")[0], "", "", tuple(each.name for each in installs_in(prefix)))
            )
    return gc_roots


def used_by_others(prefix: str | Path, link_dir: str | Path) -> dict[Path, list[str]]:
    """The names of the other hosts that use an install, by its real path."""
    gc_roots = other_gc_roots(prefix, link_dir)
    users = {
        path: [gc_root.host for gc_root in gc_roots if path.name in gc_root.installs] for path in installs_in(prefix)
    }
    return {path: hosts for path, hosts in users.items() if hosts}


def sharers(prefix: str | Path) -> list[str]:
    """The names of all the notes, if there are several. Every host of one prefix gets the same answer."""
    names = sorted(path.stem for path in _notes(prefix))
    return names if len(names) > 1 else []


def link_sharers(prefix: str | Path, link_dir: str | Path) -> list[GcRoot]:
    """The other hosts whose public links are this host's very links."""
    store, links = (nearest_existing(Path(folder)).stat().st_dev for folder in (Path(prefix, STORE), link_dir))
    same_mount = store == links and mount_of(Path(prefix, STORE)) == mount_of(link_dir)
    return [gc_root for gc_root in other_gc_roots(prefix, link_dir) if same_mount and gc_root.link_dir == str(link_dir)]


def links_to_installs(prefix: str | Path, link_dir: str | Path) -> dict[Path, Path]:
    """The public links of all stacks that lead straight to an install of the prefix, with that one's real path."""
    installs = installs_in(prefix)
    # A build may have a public path of its own, anywhere.
    built = [Path(record["prefix"]) for record in filter(None, map(read_record, installs)) if record.get("prefix")]
    links = [
        path
        for path in (*Path(link_dir).glob("*"), *Path(link_dir, STACKS).glob("*/*"), *built)
        if os.path.islink(path)
    ]
    direct = [link for link in links if not os.path.islink(link.parent / os.readlink(link))]
    return {link: install for link in direct if (install := install_of(link)) and install in installs}


def gc_root_steps(prefix: str | Path, link_dir: str | Path, installs: Iterable[Path], *, platform: str) -> list[Step]:
    """The step, if one is needed, that makes this host's note name these installs, or removes it for none."""
    names = sorted({install.name for install in installs})
    note = {"host": os.uname().nodename, "link_dir": str(link_dir), "platform": platform, "installs": names}
    own, *former = own_gc_root_paths(prefix, link_dir)
    if is_unreadable(own):  # The real run opens it first.
        return []
    steps = file_steps(own, record_text(note) if names else None)
    return steps + [step for path in former for step in file_steps(path, None)]
