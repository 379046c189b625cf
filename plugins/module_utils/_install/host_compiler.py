# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give one toolkit's nvcc another gcc, and leave the system's default alone.

nvcc puts the toolkit's nvvm/bin first on the PATH on which it looks for gcc. Nothing else has that folder on its PATH.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from .._base.process import SYSTEM_PATH
from .._base.steps import Step

_COMPILERS = ("gcc", "g++")
_NUMBERED = re.compile(r"(?:gcc|g\+\+)-(\d+)")


def compilers_there() -> tuple[str | None, tuple[str, ...]]:
    """The major version of the default gcc, where its file's name tells, and of the numbered ones."""
    default = _NUMBERED.search(os.path.basename(os.path.realpath(shutil.which("gcc", path=SYSTEM_PATH) or "")))
    numbered = (_NUMBERED.fullmatch(path.name) for path in Path("/usr/bin").glob("g++-*"))
    return default[1] if default else None, tuple(sorted(match[1] for match in numbered if match))


def compiler_links(toolkit: Path) -> list[Path]:
    """Those that we made. Any other file there is the user's."""
    links = (toolkit / "nvvm/bin" / name for name in _COMPILERS)
    return [
        link for link in links if os.path.islink(link) and re.fullmatch(r"/usr/bin/g(cc|\+\+)-\d+", os.readlink(link))
    ]


def compiler_steps(toolkit: Path, gcc: str | None) -> list[Step]:
    """`gcc` is a major version, or None if nvcc takes the default."""
    ours, steps = compiler_links(toolkit), []
    for name in _COMPILERS:
        link, target = toolkit / "nvvm/bin" / name, f"/usr/bin/{name}-{gcc}"
        if link in ours and not gcc:
            steps.append(Step(f"remove {link}", link.unlink, kind="remove", paths=(link,)))
        elif gcc and (os.readlink(link) != target if link in ours else not os.path.lexists(link)):
            make = functools.partial(_link, link, target)
            steps.append(Step(f"link {link} to {target}", make, kind="link", paths=(link,)))
    return steps


def link_compilers(toolkit: Path, compilers: Sequence[str]) -> None:
    """Make the user's gcc and g++ a part of a toolkit that is being unpacked."""
    for name, target in zip(_COMPILERS, compilers):
        _link(toolkit / "nvvm/bin" / name, target)


def _link(link: Path, target: str) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)
