# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Version numbers in headers, file names and package versions."""

from __future__ import annotations

import re

_DEFINE = re.compile(r'^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+\(?"?([\w.+-]+)', re.MULTILINE)


def defines(header: str) -> dict[str, str]:
    """The simple macros of a C header. One that only names another has the other's value."""
    found = dict(_DEFINE.findall(header))
    return {name: found.get(value, value) for name, value in found.items()}


def from_macros(macros: dict[str, str], *names: str) -> str | None:
    parts = [macros.get(name, "") for name in names]
    return ".".join(parts) if all(part.isdecimal() for part in parts) else None


def from_file_name(path: str) -> str | None:
    """What follows `.so.` in the name of a library."""
    match = re.search(r"\.so\.(\d+(?:\.\d+)*)$", path)
    return match[1] if match else None


def upstream(package_version: str) -> str | None:
    """The leading numbers of a package's version, without its epoch."""
    match = re.match(r"(?:\d+:)?(\d+(?:\.\d+)*)", package_version)
    return match[1] if match else None


def numbers(version: str | None) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d{1,20}", version or ""))


def refine(*claims: str | None) -> str | None:
    """The first claim, made more exact by each later one that agrees with it: 9, 8.9.7, 9.14.0 give 9.14.0."""
    best = None
    for claim in filter(None, claims):
        if best is None or claim.startswith(f"{best}."):
            best = claim
    return best
