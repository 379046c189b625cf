# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything that a purge would do, in order. Working it out only reads."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._claims import link_sharers
from .._errors import GpufleetError
from .._facts.collect import collect
from .._packages.host import host_manager
from .._packages.manager import Manager
from .._records import SYSTEM_FOLDER
from .._steps import Step
from .._store import STORE
from .._survey import is_system_prefix
from . import environment, host_state, runfiles, store
from .database import database_of, owners_of
from .packages import Packages, choose, judge, package_steps
from .pins import pin_steps
from .selection import CONTAINER, DRIVER, TOOLKIT, Selection
from .sources import has_container_repository, source_steps
from .strangers import stranger_steps
from .sweep import Sweep

_TOOLKIT_FOLDER = re.compile(r"/usr/local/cuda-\d+\.\d+(?=/|$)")
_USUAL_FOLDERS = (Path("/usr/local"), Path("/opt"))
_PROFILERS = [Path("/opt/nvidia", name) for name in ("nsight-compute", "nsight-systems", "")]


@dataclass(frozen=True)
class Request:
    selection: Selection
    prefix: Path
    link_dir: Path
    system: bool
    paths: Sequence[Path] = ()
    dependents: bool = False
    orphans: bool = True
    force: bool = False


@dataclass(frozen=True)
class Purge:
    steps: Sequence[Step]
    kept: Sequence[str]
    problems: Sequence[str]
    reboot: bool


def plan_purge(request: Request) -> Purge:
    """Whatever leads to an install goes before it, and whatever it is recognised by goes after it."""
    sweep = Sweep(request.selection, request.prefix, request.link_dir, request.system)
    stack = collect(prefixes=[str(folder) for folder in (request.prefix, request.link_dir, *request.paths)])
    manager = _manager() if request.system else None
    packages, of_packages = _packages(sweep, manager, request) if manager else (Packages(), [])
    if not manager and any(map(is_system_prefix, (request.prefix, *request.paths))):
        sweep.owners = _owners()  # The packages stay, and so must their files.
    toolkits = [Path(each["path"]) for each in stack["toolkits"]] if request.system else []

    of_driver = runfiles.driver_steps(sweep) if request.system else []
    of_frameworks = host_state.framework_steps(sweep)
    of_store = store.store_steps(sweep, toolkits)
    of_strangers = stranger_steps(sweep, stack, request.paths)
    folders = [request.link_dir, *(root.parent for root in sweep.roots), *_USUAL_FOLDERS * request.system]
    links = store.default_link_steps(sweep, folders)
    links += host_state.compiler_link_steps(sweep)
    before, after = list[Step](), list[Step]()
    if manager:
        before = host_state.container_steps(sweep, packages) + environment.their_environment_steps(sweep)
        after = environment.alternative_steps(sweep) + host_state.driver_steps(sweep, packages)
        after += pin_steps(sweep, manager, packages) + source_steps(sweep, manager, packages)
        after += host_state.record_steps(sweep)
    after += environment.own_environment_steps(sweep, is_shared=bool(link_sharers(request.prefix, request.link_dir)))
    steps = [*before, *of_frameworks, *links, *of_driver, *of_store, *of_strangers, *of_packages, *after]
    steps += host_state.home_steps(sweep) + store.housekeeping_steps(sweep) + _folder_steps(sweep)
    sweep.problems += [] if request.force else host_state.in_use(sweep, of_frameworks)
    if steps and request.system:
        steps += environment.linker_steps()

    for item in request.selection.named:
        if item.version and not any(item.matches(*each) for each in sweep.found):
            sweep.kept.append(f"every {item.component}, since none that can go is known to be {item}")
    is_loaded = stack["driver"]["loaded"] and not stack["platform"]["wsl"] and not stack["platform"]["container"]
    reboot = is_loaded and any(component == DRIVER for component, _version in sweep.found)
    return Purge(steps, list(dict.fromkeys(sweep.kept)), sweep.problems, reboot)


def _manager() -> Manager:
    try:
        return host_manager()
    except GpufleetError:
        raise GpufleetError(
            "On this distribution a purge cannot tell which files belong to packages. "
            "Set cuda_purge_system: false to purge only gpufleet_prefix."
        ) from None


def _owners() -> dict[str, str]:
    try:
        manager = host_manager()
    except GpufleetError:  # A prefix can also be purged on a distribution whose packages we do not know.
        return {}
    return database_of(manager).owners()


def _packages(sweep: Sweep, manager: Manager, request: Request) -> tuple[Packages, list[Step]]:
    database = database_of(manager)
    installed = database.read()
    sweep.owners = owners_of(installed)
    packages = choose(installed, request.selection)
    if packages.takes_repository and packages.staying(CONTAINER) and not has_container_repository(manager):
        packages = choose(installed, request.selection, repository_needed=True)
        if not packages.takes_repository:
            sweep.kept.append("NVIDIA's repository, which the container toolkit comes from")
    judge(packages, database, sweep, dependents=request.dependents, orphans=request.orphans)
    if request.selection.everything and packages.staying(CONTAINER):
        sweep.kept.append(f"the container toolkit, which goes only if {CONTAINER} is named")
    going = packages.going
    files = (path for path, owner in sweep.owners.items() if owner in going)
    sweep.files.update(Path(path) for path in files if os.path.islink(path) or not os.path.isdir(path))
    folders = {True: set[Path](), False: set[Path]()}
    for package in installed:
        folders[package.id in going].update(Path(at[0]) for at in map(_TOOLKIT_FOLDER.match, package.files) if at)
    sweep.roots.update(folders[True] - folders[False])
    return packages, package_steps(packages, database)


def _folder_steps(sweep: Sweep) -> list[Step]:
    ours = [sweep.link_dir / STORE / "modulefiles", sweep.prefix / STORE / "etc", sweep.prefix / STORE / "logs"]
    ours = [sweep.link_dir / STORE, sweep.prefix / STORE] if store.is_emptied(sweep) else ours * bool(sweep.files)
    others = []
    if sweep.system and any(component == TOOLKIT for component, _version in sweep.found):
        others = [*_PROFILERS, runfiles.MANIFESTS, runfiles.MANIFESTS.parent]
    others += [SYSTEM_FOLDER] * (sweep.system and bool(sweep.files))
    return sweep.prune(sweep.roots) + sweep.prune([*ours, *others], only_whole=True)
