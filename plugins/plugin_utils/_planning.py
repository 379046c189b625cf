# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From the surveys of all hosts to a plan for each, and the lock."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..module_utils._errors import GpufleetError
from ._catalog import load_catalog
from ._hosts import describe_host
from ._lock import Lock, read_lock
from ._model import DRIVER, PACKAGE_SOURCES, TITLES, WSL_REPO, Host, Release, Remark
from ._package_plan import repository_role
from ._plan import host_plan
from ._report import format_remarks
from ._request import Request, read_request
from ._resolver import Resolution, Resolver
from ._settings import Settings
from ._spelling import doubt
from ._supplier import Supplier
from ._wsl import wsl_advice, wsl_faults


@dataclass(frozen=True)
class FleetPlan:
    plans: Mapping[str, Mapping[str, Any]]  # For a host that is refused alone, only `refusal`.
    notices: list[Remark]
    lock_seen: Lock
    lock_changes: Lock
    resolution: Resolution


def plan_fleet(surveys: Mapping[str, Mapping[str, Any]], settings: Settings, supplier: Supplier) -> FleetPlan:
    """Raises one error that lists every conflict, if there is any."""
    catalog, tables = load_catalog(), settings.compatibility()

    @functools.cache
    def request_of(said: str) -> Request:
        variables, roles = json.loads(said)
        return read_request(variables, roles, catalog)

    conflicts, misspelt = _misspellings(surveys)
    conflicts += [Remark((name,), survey["error"]) for name, survey in surveys.items() if "error" in survey]
    surveys = {name: survey for name, survey in surveys.items() if "error" not in survey}
    requests = {name: request_of(json.dumps([each["variables"], each["roles"]])) for name, each in surveys.items()}
    hosts = [
        describe_host(
            name,
            requests[name],
            survey["seen"],
            selected=survey["selected"],
            alone=survey["alone"],
            skipped=survey.get("skipped", ()),
            pci_ids=tables.pci_ids,
        )
        for name, survey in surveys.items()
    ]
    lock = read_lock(settings.lock)
    faults = {host.name: wsl_faults(surveys[host.name]["seen"], catalog) for host in hosts}
    unfit = [host for host in hosts if faults[host.name] and _checks_wsl(host)]
    hosts = [host for host in hosts if not (faults[host.name] and _checks_wsl(host))]
    resolution = Resolver(supplier.sources_for(hosts), tables, lock, settings.update).resolve(hosts)
    resolution.refusals += [Remark.on([host], *faults[host.name]) for host in unfit]
    _refuse(conflicts + resolution.conflicts)
    _complete_files(resolution, lock, supplier)

    refusals: dict[str, list[str]] = {}
    for remark in resolution.refusals:
        for name in remark.hosts:
            refusals.setdefault(name, []).append(remark.text)
    plans: dict[str, Mapping[str, Any]] = {name: {"refusal": "\n".join(texts)} for name, texts in refusals.items()}
    notices = misspelt + resolution.notices
    for host in hosts:
        if host.name not in refusals:
            try:
                plan = plans[host.name] = host_plan(
                    host, requests[host.name], surveys[host.name]["seen"], resolution, tables
                )
            except GpufleetError as error:
                conflicts.append(Remark.on([host], str(error)))
                continue
            said = [
                *requests[host.name].notices,
                *(faults[host.name] or wsl_advice(surveys[host.name]["seen"], catalog)),
                *_idle_roles(host),
                *(text for piece in plan["roles"].values() for text in piece["notices"]),
            ]
            notices += [Remark.on([host], text) for text in said]
    _refuse(conflicts)
    changes = {place: release for place, release in resolution.releases.items() if lock.get(place) != release}
    if changes and settings.locked:
        raise GpufleetError(_not_allowed(changes, lock, settings.lock))
    return FleetPlan(plans, notices, lock, changes, resolution)


def _misspellings(surveys: Mapping[str, Mapping[str, Any]]) -> tuple[list[Remark], list[Remark]]:
    """Those that stop the run, and those that may be the user's own variables."""
    doubts = [
        (host, each) for host, survey in surveys.items() for name in survey.get("suspects", ()) if (each := doubt(name))
    ]
    stop, warn = (
        [Remark((host,), each.text) for host, each in doubts if each.stops == stops] for stops in (True, False)
    )
    return stop, warn


def _not_allowed(changes: Lock, lock: Lock, path: Path) -> str:
    lines = set()
    for place, release in changes.items():
        title, before = TITLES[place[1]], lock.get(place, Release(None, {}))
        if before.version and before.version != release.version:
            lines.add(f"  {title}: {before.version} would become {release.version}")
        else:
            platforms = sorted(name for name, files in release.files.items() if before.files.get(name) != files)
            lines.add(f"  {title} {release.version or 'skipped'}: no such entry for {', '.join(platforms)}")
    cause = f"gpufleet_locked is set, and this run would change the lock {path}:"
    fix = "Run once without gpufleet_locked, and commit the lock."
    return "\n".join([cause, *sorted(lines), fix, "No host was changed."])


def _checks_wsl(host: Host) -> bool:
    """Without packages the role wsl_cuda_repo takes no part, and its faults are only notices."""
    wants = (want for want in host.wants if want.role in host.selected and want.role != DRIVER)
    packaged = any(want.source in PACKAGE_SOURCES for want in wants)
    return (packaged or WSL_REPO in host.named_roles) and host.sets_up_repository and not host.allow_unsupported


def _idle_roles(host: Host) -> list[str]:
    own = repository_role(host)
    if not host.named_roles or own in host.named_roles:
        return []
    return [f"This is {'WSL' if host.platform.wsl else 'not WSL'}, so its repository is left to the role {own}."]


def _refuse(conflicts: list[Remark]) -> None:
    if conflicts:
        raise GpufleetError(f"{format_remarks(conflicts)}\nNo host was changed.")


def _complete_files(resolution: Resolution, lock: Lock, supplier: Supplier) -> None:
    """The digests and sizes that no index has stated."""
    unchecked = {file for each in resolution.releases.values() for files in each.files.values() for file in files}
    seen = {
        file: supplier.with_digest(file) for file in unchecked if file.sha256 is None and not file.is_fetched_by_host
    }
    locked = {file for each in lock.values() for files in each.files.values() for file in files}
    sizeless = (file for file in unchecked - locked - set(seen) if file.kind == "wheel" and not file.size)
    completed = {**supplier.with_sizes(sorted(sizeless, key=lambda file: file.name)), **seen}
    for place, release in resolution.releases.items():
        files = {
            platform: tuple(completed.get(file, file) for file in each) for platform, each in release.files.items()
        }
        resolution.releases[place] = replace(release, files=files)
    if seen:
        names = ", ".join(sorted(file.name for file in seen))
        resolution.notices.append(Remark((), f"No digest is published for {names}. The lock holds the one seen today."))
