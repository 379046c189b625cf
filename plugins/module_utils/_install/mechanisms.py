# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The changes for a component's plan, by the mechanisms that all components share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._base.errors import GpufleetError
from .._base.records import MARK
from .._model.plan import ComponentPlan
from .._registry.components import spec_of
from .._store.installs import lock_path
from .archives import Unpacked, unpacked_installs
from .changes import Changes, InstallContext
from .environment.files import generated_file_steps
from .environment.stack import PACKAGED, PublicInstall
from .package_paths import superseded_links
from .package_record import DEFAULT_TOOLKIT
from .packages import Packaged
from .repositories import repository_steps, repository_warnings

UNPACKED_PER_BYTE = 2  # NVIDIA's large wheels grow up to 2.5 times, and 1.6 times over a whole stack.


def standard_changes(component: ComponentPlan, context: InstallContext) -> Changes:
    """A component that has no apply.py gets these. One that has may add its own steps around them."""
    if component.builds or not (component.repository or component.packages or component.archives or component.settings):
        raise GpufleetError(f"The plan for {component.name} needs an apply.py, which that component lacks.")
    changes, plan = Changes(), context.plan
    if setup := component.repository:
        changes.steps += repository_steps(setup, context.manager, context.route)
        changes.warnings += repository_warnings(setup, context.manager)
    if component.packages:
        packaged = Packaged(component.packages, context.manager, context.route)
        changes.steps += packaged.steps(link_dir=plan.link_dir, adopt=plan.adopt, warn=context.warn)
        _note_packages(changes, packaged)
        if (spec := spec_of(component.name)).library and spec.store_name:
            changes.public.append(PublicInstall(spec.store_name, component.packages.releases[0].version, PACKAGED))
    if component.archives:
        _add_archives(changes, unpacked_installs(component, plan), context)
    for path, text in component.settings.items():
        changes.steps += generated_file_steps(Path(path), f"{MARK}\n{text}", plan.adopt)
    return changes


def note_installers(changes: Changes, packaged: Packaged) -> None:
    for file in packaged.lacking_installers():
        changes.files.append(file)
        changes.space[Path("/var")] += file.size or 0


def _note_packages(changes: Changes, packaged: Packaged) -> None:
    changes.packaged, changes.gone = packaged, superseded_links(packaged.plan)
    note_installers(changes, packaged)
    toolkits = [release for release in packaged.plan.releases if release.root]
    changes.public += [PublicInstall("cuda", each.version, Path(each.root)) for each in toolkits]
    changes.public += [PublicInstall("cuda", each.version, DEFAULT_TOOLKIT) for each in toolkits[:1]]


def _add_archives(changes: Changes, installs: Sequence[Unpacked], context: InstallContext) -> None:
    """No link moves until every install is whole."""
    plan = context.plan
    changes.lock = lock_path(plan.prefix)
    of_other_stacks = {public.install for earlier in context.earlier.values() for public in earlier.public}
    for install in installs:
        if install.path not in of_other_stacks and (content := install.content_steps()):
            changes.steps += content
            changes.files += install.plan.files
            changes.space[install.path] += UNPACKED_PER_BYTE * sum(file.size or 0 for file in install.plan.files)
    for install in installs:
        changes.steps += install.switch_steps(adopt=plan.adopt)
        changes.public += [
            PublicInstall(install.spec.store_name, install.plan.version, link, install.path) for link in install.links
        ]
