# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a resolution changes in the lock."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from .._model.lock import Lock, Place
from .._model.release import TITLES, Release, Remark
from .resolver import Resolution


def lock_changes(resolution: Resolution, lock: Lock, requests: Collection[str]) -> tuple[Lock, list[Place]]:
    """Return the places to write, and the places to drop: a role's own answer from 1.0, where there are two.

    A lock in which the answers agree is left as it is. `requests` are those that the hosts of this run follow.
    """
    dropped = [
        twin
        for place, twin in resolution.twins.items()
        if place in resolution.releases and twin[0] not in requests
        if {resolution.releases[place].version, lock.get(place, lock[twin]).version} != {lock[twin].version}
    ]
    if not dropped and not _moved(resolution, lock):
        return {}, []
    return {place: release for place, release in resolution.releases.items() if lock.get(place) != release}, dropped


def forbidden_changes(resolution: Resolution, lock: Lock, path: Path) -> list[Remark]:
    """Describe the changes for a run with gpufleet_locked."""
    moved, lines = _moved(resolution, lock), set()
    for place, before in moved.items():
        title, release = TITLES[place[1]], resolution.releases[place]
        if before.version and before.version != release.version:
            lines.add(f"{title}: {before.version} would become {release.version}")
        else:
            platforms = sorted(name for name, files in release.files.items() if before.files.get(name) != files)
            lines.add(f"{title} {release.version or 'skipped'}: no such entry for {', '.join(platforms)}")
    hosts = tuple(
        name for name in {**resolution.places, **resolution.stack_places} if moved.keys() & resolution.all_places(name)
    )
    cause = f"gpufleet_locked is set, and this run would change the lock {path}:"
    fix = "Run once without gpufleet_locked, and commit the lock."
    return [Remark(hosts, "\n".join([cause, *sorted(lines), fix]))] if moved else []


def _moved(resolution: Resolution, lock: Lock) -> dict[Place, Release]:
    """Return what the lock had, for each place that gets another answer."""
    before = {
        place: lock.get(place) or lock.get(resolution.twins.get(place, place)) or Release(None, {})
        for place in resolution.releases
    }
    return {place: release for place, release in before.items() if release != resolution.releases[place]}
