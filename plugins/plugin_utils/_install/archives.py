# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of a component that is unpacked from wheels or archives."""

from __future__ import annotations

from ...module_utils._model.plan import ArchiveInstall, ComponentPlan
from ...module_utils._model.survey import HostSurvey
from ...module_utils._store.installs import link_name
from .._model.release import ComponentRequest
from .contexts import Chosen, PlanContext
from .rows import located_files, row, source_id


def archive_plan(want: ComponentRequest, context: PlanContext) -> ComponentPlan:
    chosen, survey, source = context.chosen[want.role], context.survey, f"{want.source} {want.edition}".strip()
    return ComponentPlan(
        name=want.role,
        rows=tuple(
            row(version, source, files, f"{survey.link_dir}/{link_name(want.component.store_name, str(version))}")
            for version, files, _build in chosen
        ),
        runs_as="prefix owner",
        archives=tuple(archive_install(each, survey) for each in chosen),
        tools=("zstd",) if any(file.name.endswith(".zst") for each in chosen for file in each.files) else (),
    )


def archive_install(chosen: Chosen, survey: HostSurvey) -> ArchiveInstall:
    return ArchiveInstall(str(chosen.version), source_id(chosen.files)[:12], located_files(chosen.files, survey))
