# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The paths that packages share with unpacked installs, with hand-made ones and with each other."""

from __future__ import annotations

import os
from pathlib import Path

from .._base.edits import readable_text
from .._base.errors import GpufleetError
from .._base.mounts import refuse_mounts
from .._base.process import run
from .._base.steps import Step
from .._model.plan import PackageInstall
from .._packages.manager import Manager
from .._store.links import is_empty_folder, is_ours, make_way
from .package_record import DEFAULT_TOOLKIT

_ALTERNATIVE = Path("/etc/alternatives/cuda")
_ALTERNATIVE_STATES = (Path("/var/lib/dpkg/alternatives/cuda"), Path("/var/lib/alternatives/cuda"))


def superseded_links(plan: PackageInstall) -> list[Path]:
    """Our links to unpacked installs. They would hide the packages' files, or dpkg would write through them."""
    return [Path(link) for link in plan.supersedes if is_ours(Path(link))]


def clearing_steps(plan: PackageInstall, manager: Manager, *, adopt: bool) -> list[Step]:
    steps = [
        Step(f"remove the link {link} to an unpacked install", link.unlink, kind="remove", paths=(link,))
        for link in superseded_links(plan)
    ]
    roots = [Path(release.root) for release in plan.releases if release.root]
    steps += [make_way(root, adopt=adopt) for root in roots if _is_foreign(root, manager)]
    if roots and Path(os.path.realpath(DEFAULT_TOOLKIT)) not in roots and _is_foreign(DEFAULT_TOOLKIT, manager):
        steps.append(make_way(DEFAULT_TOOLKIT, adopt=adopt))
    return steps


def default_toolkit_steps(root: Path) -> list[Step]:
    """Chosen by hand, in the words of update-alternatives; otherwise the next toolkit would take the link."""
    by_hand = any((readable_text(path) or "").startswith("manual") for path in _ALTERNATIVE_STATES)
    if by_hand and Path(os.path.realpath(DEFAULT_TOOLKIT)) == root and not root.is_symlink():
        return []
    refuse_mounts(
        DEFAULT_TOOLKIT, "replaced by a link to the default toolkit", "install from another source and prefix"
    )
    # Where it leads there already, only the mode changes, unless a package that comes first takes the link.
    moves = Path(os.path.realpath(DEFAULT_TOOLKIT)) != root
    links = (DEFAULT_TOOLKIT, _ALTERNATIVE)
    description = f"make {DEFAULT_TOOLKIT} lead to {root}"
    return [Step(description, lambda: _choose(root), kind="link", paths=(_ALTERNATIVE,) * moves, maybe=links)]


def _is_foreign(path: Path, manager: Manager) -> bool:
    if not os.path.exists(path) or is_ours(path) or is_empty_folder(path):
        return False
    if path.is_symlink() and path == DEFAULT_TOOLKIT:
        return not os.readlink(path).startswith("/etc/alternatives/") and not manager.owner(os.path.realpath(path))
    return not manager.owner(str(path))


def _choose(root: Path) -> None:
    if DEFAULT_TOOLKIT.is_dir() and not DEFAULT_TOOLKIT.is_symlink():
        DEFAULT_TOOLKIT.rmdir()  # An empty one; anything else has been refused or moved aside.
    choose = ["update-alternatives", "--set", "cuda", str(root)]
    if not run(choose).ok:  # A few components may not include the package that offers the alternative.
        run(["update-alternatives", "--install", str(DEFAULT_TOOLKIT), "cuda", str(root), "100"])
        result = run(choose)
        if not result.ok:
            raise GpufleetError(f"update-alternatives could not make {root} the default toolkit:\n{result.tail(4)}")
