# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which way each component goes: the column ACTION of the plan, from the releases in use and the pending steps."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._base.versions import Version
from ...module_utils._install.package_record import RECORDS
from ...module_utils._model.announcement import AnnouncedAction, AnnouncedStep, Announcement
from ...module_utils._model.plan import ComponentPlan, HostPlan, Row, qualified
from ...module_utils._model.spec import DRIVER, TOOLKIT
from ...module_utils._model.survey import HostSurvey
from ...module_utils._registry.components import all_specs, spec_of
from ...module_utils._store.installs import link_name, series_of
from .._model.release import Host

# The releases in use, by the qualified name of their component.
InUse = Mapping[str, Sequence[str]]
MOVES = ("upgrade", "downgrade")
_DEFAULT = "default toolkit"  # Listed like a component.
_BY_TITLE = {spec.title: spec.name for spec in all_specs()}


def releases_in_use(host: Host, survey: HostSurvey) -> InUse:
    found = {}
    for stack, seen in ((host, survey), *((each, survey.stacks[each.stack]) for each in host.stacks)):
        own = {**seen.current, **{role: tuple(map(str, each)) for role, each in stack.current.items() if each}}
        default = posixpath.basename(seen.default_toolkit or "")  # cuda-13.0, or cuda-13.0.3-KEY in the store.
        toolkits = own.get(TOOLKIT, ())
        own[_DEFAULT] = tuple(each for each in toolkits if re.match(rf"{link_name('cuda', each)}\b", default))
        found.update({qualified(stack.stack, role): versions for role, versions in own.items()})
    # The files on disk count: the loaded driver may be older, and our record may not know of a change by hand.
    driver = survey.gpu_stack["driver"]
    versions = (driver.get("library_version"), *found.get(DRIVER, ()), driver["version"])
    return {**found, DRIVER: tuple(filter(None, versions))[:1]}


def with_actions(plan: HostPlan, announced: Announcement, in_use: InUse) -> Announcement:
    actions: list[AnnouncedAction] = []
    for stack in (plan, *plan.stacks):
        own = [each for component in stack.components for each in _of_rows(stack, component, announced, in_use)]
        own += [*_removed(stack, announced, in_use, own), *_undone(stack)]
        actions += [{**each, "stack": stack.name} if stack.name else each for each in own]
    return {**announced, "actions": actions}


def versions_of(action: AnnouncedAction) -> str:
    if action["action"] in MOVES:
        return f"{action['before']} → {action['after']}"
    return action["after"] or action["before"] or ""


def _of_rows(
    stack: HostPlan, component: ComponentPlan, announced: Announcement, in_use: InUse
) -> Iterator[AnnouncedAction]:
    """A step that is about no row in particular, such as a pin, counts for all, unless one has a better reason."""
    steps = [
        each for each in announced["steps"] if (each.get("stack", ""), each["role"]) == (stack.name, component.name)
    ]
    rows: list[tuple[Row, str, str | None]] = []
    for row in component.rows:
        name = _BY_TITLE.get(row.title, component.name)  # A part, such as UCX, has a row in its role's plan.
        there = in_use.get(qualified(stack.name, name), ())
        own = (
            steps
            if len(component.rows) == 1
            else [each for each in steps if _is_about(each, row, component, announced)]
        )
        beside = name == TOOLKIT and not stack.name and row.path != "/usr"
        before = _of_series(there, row.version) if beside else next(iter(there), None)
        action = _action(component, row, before, own)
        if beside and before and row == component.rows[0] and _moves_default(stack, steps):
            for default in set(in_use.get(_DEFAULT, ())) - {before}:  # To a toolkit that is there already.
                action, before = _direction(default, row.version), default
        rows.append((row, action, before))
    rest = "update" if steps and not any(action for _row, action, _before in rows) else "none"
    for row, action, before in rows:
        yield AnnouncedAction(
            role=component.name,
            title=row.title or spec_of(component.name).title,
            action=action or rest,
            before=before,
            after=row.version or None,
            path=row.path,
        )


def _action(component: ComponentPlan, row: Row, before: str | None, steps: Sequence[AnnouncedStep]) -> str:
    kinds = {step["kind"] for step in steps}
    fills = bool(kinds & {"install", "build"})
    if not row.version:
        return "install" if fills else "repair" if "repair" in kinds else ""
    relinks = not component.packages and any(step["kind"] == "link" and row.path in step["paths"] for step in steps)
    if (fills or relinks) and (direction := _direction(before, row.version)):
        return direction
    if fills:
        # Another build of the same release gets a new link or record. Without one, what we had installed is lost.
        records = any(path.startswith(f"{RECORDS}/") for step in steps for path in step["paths"])
        is_lost = (component.packages or component.archives or component.builds) and not (relinks or records)
        return "repair" if is_lost else "install"
    return "repair" if "repair" in kinds else "update" if relinks else ""


def _direction(before: str | None, after: str) -> str:
    """Empty for one release, of which a header may state fewer parts than an index."""
    old, new = Version.parse(before), Version.parse(after)
    if not (old and new):
        return "install"
    return "" if new.starts_with(old) or old.starts_with(new) else "upgrade" if new > old else "downgrade"


def _of_series(versions: Sequence[str], version: str) -> str | None:
    return next((each for each in versions if series_of(each) == series_of(version)), None)


def _moves_default(stack: HostPlan, steps: Sequence[AnnouncedStep]) -> bool:
    links = {f"{stack.link_dir}/cuda", "/etc/alternatives/cuda"}
    return any(step["kind"] == "link" and links.intersection(step["paths"]) for step in steps)


def _is_about(step: AnnouncedStep, row: Row, component: ComponentPlan, announced: Announcement) -> bool:
    """For a component with several rows. Its toolkits share one transaction, in which not all need to change."""
    if step["version"]:
        return step["version"] == row.version
    places = [row.path]
    for release in component.packages.releases if component.packages else ():
        if release.version == row.version:
            if step["kind"] == "install":
                return any(package["name"] in release.install for package in announced["packages"])
            places.append(f"{RECORDS}/{release.name}.json")
    return any(f"{path}/".startswith(f"{place}/") for path in step["paths"] for place in places)


def _removed(
    stack: HostPlan, announced: Announcement, in_use: InUse, staying: Sequence[AnnouncedAction]
) -> list[AnnouncedAction]:
    """What is in use and loses its link, with nothing in its place."""
    gone = {path for step in announced["steps"] if step["kind"] == "remove" for path in step["paths"]}
    replaced = {(each["title"], each["before"]) for each in staying}
    return [
        AnnouncedAction(role=spec.name, title=spec.title, action="remove", before=version, after=None, path=link)
        for spec in all_specs()
        for version in in_use.get(qualified(stack.name, spec.name), ())
        if (link := f"{stack.link_dir}/{link_name(spec.store_name, version)}") in gone
        and (spec.title, version) not in replaced
    ]


def _undone(stack: HostPlan) -> list[AnnouncedAction]:
    return [
        AnnouncedAction(role=spec.name, title=spec.title, action="remove", before=None, after=None, path=spec.trace)
        for spec in (spec_of(component.name) for component in stack.components if component.undo)
    ]
