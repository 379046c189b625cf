# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where a host differs from what site.yml would make of it with this lock."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils._base.errors import GpufleetError
from ...module_utils._base.versions import Version
from ...module_utils._model.plan import ENVIRONMENT, HostPlan, qualified
from ...module_utils._model.spec import DRIVER, TOOLKIT
from ...module_utils._model.survey import HostSurvey
from .._model.compatibility import Compatibility, load_compatibility
from .._model.lock import Lock, request_key
from .._model.release import Host, Release
from .._model.request import Request
from .._resolver.drivers import driver_slot, may_stay
from .._resolver.preference import is_same
from .._resolver.resolver import NotLocked, resolve_from_lock
from .._resolver.rules import Candidate
from .host_plan import host_plan

REFUSAL = "refusal"  # In place of a role: site.yml would not get as far as any step.
Pending = Mapping[str, Sequence[str]]  # The descriptions of each role's steps.


class Drift(NamedTuple):
    role: str
    locked: str  # This and `found` are set if the versions differ. `found` is empty if the host has none.
    found: str
    steps: Sequence[str] = ()


def pending_steps(
    host: Host,
    request: Request,
    survey: HostSurvey,
    lock: Lock,
    tables: Compatibility,
    preflight: Callable[[HostPlan], Pending],
) -> Pending:
    """Plan from the lock alone, and have `preflight` compare the host with that plan."""
    pending: dict[str, Sequence[str]] = {}
    while True:
        try:
            resolution = resolve_from_lock(host, lock, tables)
            break
        except NotLocked as lack:
            pending[qualified(lack.stack, lack.role)] = ["choose a release, since the lock has none for this host"]
            host = _without(host, lack)
    if faults := [remark.text for remark in (*resolution.conflicts, *resolution.refusals)]:
        return pending or {REFUSAL: faults}
    try:
        return {**pending, **preflight(host_plan(host, request, survey, resolution, tables))}
    except GpufleetError as error:
        return {**pending, REFUSAL: [str(error)]}


def _without(host: Host, lack: NotLocked) -> Host:
    """A stack that has no toolkit in the lock has nothing to compare."""
    if host.stack != lack.stack:
        return replace(host, stacks=tuple(_without(each, lack) for each in host.stacks))
    return replace(host, selected=frozenset() if lack.stack and lack.role == TOOLKIT else host.selected - {lack.role})


def drift(host: Host, lock: Lock, tables: Compatibility | None = None, pending: Pending | None = None) -> list[Drift]:
    """List the components whose version differs from the lock's, and then whatever else has steps pending."""
    steps = dict(pending or {})
    versions = [each._replace(steps=steps.get(each.role, ())) for each in _versions(host, lock, tables)]
    if pending is not None and REFUSAL not in pending:
        # Preflight knows better than the facts, except that it takes a driver that waits for a reboot as done.
        versions = [each for each in versions if each.steps or each.role == DRIVER]
    told = {each.role for each in versions} | ({ENVIRONMENT} if versions else set())  # That follows the versions.
    return versions + [Drift(role, "", "", each) for role, each in steps.items() if role not in told]


def _versions(host: Host, lock: Lock, tables: Compatibility | None) -> Iterator[Drift]:
    request = request_key(host.wants)

    def locked(role: str, slot: str) -> Version | None:
        release = lock.get((request, role, slot), Release(None, {}))
        return release.version if release.files.get(host.platform.name) != () else None

    toolkits = [locked(TOOLKIT, spec.text) for want in host.wants if want.role == TOOLKIT for spec in want.specs]
    default = next(iter(toolkits), None) or (host.toolkit.version if host.toolkit else None)
    expected = [(TOOLKIT, version, host.installed.get(TOOLKIT, ())) for version in toolkits]
    if host.toolkit and toolkits:
        expected[0] = (TOOLKIT, toolkits[0], (host.toolkit.version,))
    for want in host.wants:
        if want.component.fact_key and want.role != TOOLKIT:
            per_cuda = want.component.versions == "per CUDA"
            slot = f"cuda{default.major if default else ''}" if per_cuda else want.component.slot
            expected.append((want.role, locked(want.role, slot), host.installed.get(want.role, ())))
        elif want.role == DRIVER and not host.situation.idle and not may_stay(host, want):
            slot = driver_slot(host, tables or load_compatibility())
            expected.insert(0, (DRIVER, locked(DRIVER, slot), (host.driver,) if host.driver else ()))
    for role, version, found in expected:
        if version and not any(is_same(Candidate(version), Candidate(each)) for each in found):
            yield Drift(role, str(version), ", ".join(map(str, found)))
