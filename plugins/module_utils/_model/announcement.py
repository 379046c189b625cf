# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a run will do to a host, as data. Users read it, and docs/dry-run.md describes the fields."""

from __future__ import annotations

from typing import TypedDict


class _OfStack(TypedDict, total=False):
    stack: str  # Only the steps of a named stack have it.


class AnnouncedStep(_OfStack):
    role: str
    kind: str
    description: str
    version: str
    paths: list[str]
    maybe: list[str]


class AnnouncedPackage(TypedDict):
    name: str
    before: str | None
    after: str | None


class AnnouncedBuild(TypedDict):
    role: str
    version: str
    cached: bool


class Announcement(TypedDict):
    format: int
    steps: list[AnnouncedStep]
    packages: list[AnnouncedPackage]
    simulated: bool
    builds: list[AnnouncedBuild]  # The controller fills these in,
    download: dict[str, int]  # and all of this but the host's own share.
    disk: dict[str, int]
    reboot: str
