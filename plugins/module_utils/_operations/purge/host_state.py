# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What single roles leave on a host besides their packages and installs."""

from __future__ import annotations

import functools
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from ..._base.files import read_text
from ..._base.login_user import as_login_user
from ..._base.process import SYSTEM_PATH
from ..._base.processes import running, some_of
from ..._base.records import MARK, load_record
from ..._base.steps import Step, file_steps
from ..._components.nvidia_driver import state as driver
from ..._install.host_compiler import compiler_links
from ..._install.services import WANTED_UNITS
from ..._model.spec import DRIVER
from ..._packages.package_set import ADDED
from ..._registry.components import all_specs
from ..._removal.removal_set import RemovalSet, must_run
from ..._removal.steps import etc_folder_steps, login_user_steps
from ..verify.record import own_record, system_record
from .store import link_folders

_DRIVER_FILES = (driver.OPTIONS_FILE, driver.BLACKLIST_FILE, driver.LOAD_FILE, driver.PERSISTENCE_FILE)
_INITRAMFS_TOOLS = (("update-initramfs", "-u", "-k", "all"), ("dracut", "--force", "--regenerate-all"))
# Not the driver's, which displays and daemons hold for as long as the host is up.
_STEMS = "|".join(stem for spec in all_specs() if spec.library for stem in spec.library.stems)
_JOB_LIBRARY = re.compile(rf"(?:lib(?:cudart|cublas|mpi)|{_STEMS})\w*\.so")


def driver_steps(removals: RemovalSet) -> list[Step]:
    steps = []
    if DRIVER in removals.ended:
        files = [path for path in map(Path, _DRIVER_FILES) if MARK in (read_text(path) or "")]
        links = [path for path in (Path(WANTED_UNITS, unit) for unit in driver.UNITS) if path.is_symlink()]
        links = [link for link in links if not link.exists() or link.resolve() in removals.files]
        steps = removals.remove([*files, *links, Path(driver.NEW_OPTIONS), Path(driver.RECORD)])
        steps += etc_folder_steps(removals, steps)
    frees_nouveau = any(path.parent.name == "modprobe.d" and "nouveau" in path.name for path in removals.files)
    tools = [tool for tool in _INITRAMFS_TOOLS if shutil.which(tool[0], path=SYSTEM_PATH)]
    if frees_nouveau and tools:
        rebuild = functools.partial(must_run, *tools[0])
        steps.append(Step("rebuild the initramfs, so that nouveau may load again", rebuild, maybe=(Path("/boot"),)))
    return steps


def compiler_link_steps(removals: RemovalSet) -> list[Step]:
    return removals.remove(link for root in sorted(removals.roots) for link in compiler_links(root))


def home_steps(removals: RemovalSet) -> list[Step]:
    """The last verification would vouch for what is gone."""
    if not (removals.found or removals.stacks):
        return []
    with as_login_user():
        steps = login_user_steps(
            removals, [step for path in _verifications(removals, own_record) for step in file_steps(path, None)]
        )
        return steps + login_user_steps(removals, removals.prune([own_record().parent], only_whole=True))


def record_steps(removals: RemovalSet) -> list[Step]:
    everything = removals.selection.keeps_nothing
    records = _verifications(removals, system_record) if everything or removals.found or removals.stacks else []
    return removals.remove([*records, ADDED] if everything and not removals.stacks else records)


def _verifications(removals: RemovalSet, path_of: Callable[..., Path]) -> list[Path]:
    """The records of the stacks that it covers, and one of release 1.0, which counts for every stack."""
    shared = None if removals.stacks else load_record(path_of(), ())
    own = (path_of(link_dir=str(folder)) for folder in link_folders(removals))
    return sorted({*own, *([path_of()] if shared and "link_dir" not in shared else [])})


def in_use(removals: RemovalSet) -> list[str]:
    folders = [*removals.roots, *removals.environments]
    takes_driver = any(component == DRIVER for component, _version in removals.found)
    users = [
        process
        for process in (running() if removals.found else ())
        if (takes_driver and process.on_gpu)
        or any(map(process.uses, folders))
        or any(_JOB_LIBRARY.match(Path(file).name) and Path(file) in removals.files for file in process.files)
    ]
    fix = "Wait for that to end, or set cuda_purge_force: true."
    return [f"What would go is in use by {some_of(users)}. {fix}"] if users else []


def settings_steps(removals: RemovalSet) -> list[Step]:
    """Remove the files that components wrote from the `settings` of their specs."""
    steps = []
    for spec in (spec for spec in all_specs() if spec.settings and removals.selection.takes(spec.name)):
        if own := removals.remove(path for path in map(Path, spec.settings) if MARK in (read_text(path) or "")):
            removals.found.append((spec.name, None))
            steps += own + etc_folder_steps(removals, own)
    return steps
