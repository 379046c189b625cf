# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One component from packages: its installers, pins and transaction, and the default toolkit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._base.errors import GpufleetError
from .._base.mappings import JsonObject, Options
from .._base.steps import Step
from .._model.plan import File, PackageInstall
from .._net.settings import NetworkSettings
from .._packages.manager import Manager
from .._packages.package_repo import configured, installed_repository, repo_steps
from .._packages.package_set import ADDED, InstallResult, repair_steps, set_steps
from .._packages.pins import Pins
from .._packages.transaction import NotOfferedError, Wanted, listing
from .._packages.versions import split_version
from .._registry.components import spec_of
from .._registry.index import OWNERS
from .host_compiler import compiler_steps
from .package_paths import clearing_steps, default_toolkit_steps
from .package_record import DEFAULT_TOOLKIT, packaged_toolkits, read_package_record, record_steps
from .repositories import repository_options


@dataclass(frozen=True)
class Packaged:
    """A component's planned packages, and the host as it was when this was made."""

    plan: PackageInstall
    manager: Manager
    route: NetworkSettings

    @functools.cached_property
    def _installed(self) -> Mapping[str, str]:
        return self.manager.installed()

    @functools.cached_property
    def wanted(self) -> Wanted:
        """Members that are there move with the family. What we installed and the new release lacks goes."""
        exact, floating, remove = {}, list(self.plan.floating), []
        for release in self.plan.releases:
            members, before = release.members, read_package_record(release.name)
            exact.update({name: members[name] for name in members if name in (*release.install, *self._installed)})
            remove += [name for name in before["install"] if name not in members] if before else []
        allowed = {"forbid": list(self.plan.forbid), "replaceable": list(self.plan.replaceable)}
        return Wanted.from_params({"packages": exact, "floating": floating, "remove": remove, **allowed})

    @functools.cached_property
    def changes(self) -> list[str]:
        spare = [f"without {name}" for name in self.wanted.spare(self._installed)]
        return self.wanted.lacking(self._installed, self.manager.compare) + spare

    @property
    def pins(self) -> list[Options]:
        return [_pins(release.name, release.members) for release in self.plan.releases]

    @property
    def repositories(self) -> list[Options]:
        """The options of package_repo, for all that the packages come from."""
        servers = [repository_options(each, self.manager, self.route) for each in self.plan.repositories]
        return servers + [_installer(file) for file in self.plan.installers]

    def lacking_installers(self) -> list[File]:
        """A host whose packages are right needs none."""
        files = self.plan.installers if self.changes else ()
        return [file for file in files if not installed_repository(self.manager, _installer(file))]

    def steps(self, *, link_dir: str, adopt: bool, warn: Callable[[str], object] = lambda text: None) -> list[Step]:
        self.check_floating(self._installed)
        if self.plan.in_usr and DEFAULT_TOOLKIT.resolve() in packaged_toolkits(Path(link_dir)):
            raise GpufleetError(
                f"{DEFAULT_TOOLKIT} leads to NVIDIA's packaged toolkit, which would hide the distribution's. "
                "Keep cuda_toolkit_source: network, or remove those packages first: "
                "ansible-playbook gpufleet.cuda.purge -e cuda_purge_components=cuda_toolkit"
            )
        files = self.plan.installers if self.changes else ()
        steps = [step for file in files for step in repo_steps(self.manager, _installer(file))]
        steps += clearing_steps(self.plan, self.manager, adopt=adopt)
        steps += [step for pins in self.pins for step in self.manager.pin_steps(Pins.from_params(pins))]
        records = [step for release in self.plan.releases for step in record_steps(release, link_dir)]
        if records and not self.changes and self.manager.is_interrupted():  # As a run that died near its end leaves it.
            steps.append(Step("finish an interrupted install", self.manager.make_ready, kind="packages"))
        steps += repair_steps(self.manager, self._staying(), lambda: configured(self.manager, self.repositories))
        if self.changes:
            what = " and ".join(f"{self._title(release.name)} {release.version}" for release in self.plan.releases)
            description = f"install {what} from packages: {listing(self.changes)}"
            noted = (ADDED,) if self.wanted.floating else ()
            steps.append(Step(description, lambda: self._install(warn), kind="install", maybe=noted))
        for release in (release for release in self.plan.releases if release.root):
            steps += compiler_steps(Path(release.root), release.gcc)
        if root := self.plan.releases[0].root:
            steps += default_toolkit_steps(Path(root))
        return steps + records

    def check_floating(self, versions: Mapping[str, str]) -> None:
        """A distribution keeps no old revisions, so only the release is locked, and nothing is pinned."""
        for name, upstream in self.plan.floating.items():
            if name in versions and split_version(versions[name])[1] != upstream:
                raise GpufleetError(
                    f"The distribution's {name} is {versions[name]} here, and the lock holds {upstream}. "
                    "Upgrade the host, and run with -e gpufleet_update=true."
                )

    def _title(self, release: str) -> str:
        """A part of the component has a release, and a title, of its own."""
        return spec_of(release).title if OWNERS.get(release, release) != release else self.plan.title

    def _staying(self) -> dict[str, str]:
        """The wanted packages that are there at the right version."""
        versions = {**{name: self._installed.get(name, "") for name in self.wanted.floating}, **self.wanted.packages}
        there = {name: self._installed[name] for name in versions if name in self._installed}
        return {name: version for name, version in there.items() if not self.manager.compare(version, versions[name])}

    def _install(self, warn: Callable[[str], object]) -> None:
        outcomes: list[InstallResult] = []
        repositories = configured(self.manager, self.repositories)
        try:
            if self.manager.platform["wsl"] and self.plan.repositories:
                # Or an index of Ubuntu's repository that is already here would stand in for that of wsl-ubuntu.
                self.manager.make_ready()
                with self.manager.session() as session:
                    session.refresh(repositories)
            for step in set_steps(self.manager, self.wanted, repositories, report=outcomes.append):
                step.apply()
        except GpufleetError as error:
            self._restore_pins()
            raise with_lock_advice(error) from None
        for warning in (warning for outcome in outcomes for warning in outcome.warnings):
            warn(warning)

    def _restore_pins(self) -> None:
        """Or the next upgrade would try the very change that has just failed."""
        for release in self.plan.releases:
            before = read_package_record(release.name) or {"members": {}}
            for step in self.manager.pin_steps(Pins.from_params(_pins(release.name, before["members"]))):
                step.apply()


def with_lock_advice(error: GpufleetError) -> GpufleetError:
    if not (isinstance(error, NotOfferedError) and error.version):
        return error
    return GpufleetError(
        f"{error}\nIf the source has dropped {error.name} {error.version} since it was locked, run with "
        "-e gpufleet_update=true, or name a mirror that still has it in gpufleet_mirrors."
    )


def _pins(name: str, members: Mapping[str, str]) -> Options:
    return {"name": name, "versions": members, "state": "present" if members else "absent"}


def _installer(file: File) -> JsonObject:
    return {"installer": file.path or file.name, "checksum": file.sha256}
