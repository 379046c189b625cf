# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Planning for the role openmpi_cuda_aware."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ....module_utils._base.errors import GpufleetError
from ....module_utils._base.mappings import Options
from ....module_utils._components.openmpi_cuda_aware.apply import OpenMpiOptions
from ....module_utils._components.openmpi_cuda_aware.options import BuildOptions
from ....module_utils._components.openmpi_cuda_aware.spec import OPENMPI, SPEC, UCX
from ....module_utils._model.codec import encode
from ....module_utils._model.plan import BuildInstall, ComponentPlan
from ..._install.contexts import PlanContext, SourceContext, Sources
from ..._install.planner import Planner
from ..._install.rows import row, source_id
from ..._inventory.values import Values, file_name
from ..._model.release import ComponentRequest
from ..._model.version_spec import VersionSpec
from . import ucx
from .source import OpenMpiSource

_COMPILERS = ("cc", "cxx", "fc")
_FLAGS = ("cflags", "cxxflags", "fcflags", "ldflags")


class OpenMpiPlanner(Planner):
    is_built = True
    not_in_stacks = (f"{OPENMPI}_prefix",)
    check_variables = (f"{OPENMPI}_env_script",)

    def requests(self, values: Values, specs: tuple[VersionSpec, ...]) -> list[ComponentRequest]:
        source = values.choice(_var("source"), ["archive"])  # Always built, whatever gpufleet_source says.
        name, checksum = file_name(values.text(_var("file"))), values.checksum(_var("checksum"))
        return [*ucx.wants(values), ComponentRequest(OPENMPI, specs, source, file_name=name, checksum=checksum)]

    def options(self, values: Values, link_dir: str) -> Options:
        """As the module openmpi_build takes them."""
        mca = values.mapping(_var("mca"))
        for name, value in mca.items():
            if not re.fullmatch(r"\w+", name) or "\n" in value:
                raise GpufleetError(
                    f"{_var('mca')} has the entry {name!r}. Give each parameter's name and a value of one line."
                )
        return {
            **{name: values.text(_var(name)) for name in _COMPILERS},
            **{name: _flags(values, _var(name)) for name in _FLAGS},
            **{name: values.words(_var(name)) for name in ("env_script", "configure_args")},
            **ucx.options(values),
            "build_dir": values.host_path(_var("build_dir")),
            "prefix": self.public_path(values, link_dir),
            "fortran": values.flag(_var("fortran")),
            "sge": values.flag(_var("sge")),
            "slurm": values.flag(_var("slurm")),
            "jobs": values.count(_var("jobs")),
            "mca": mca,
        }

    def public_path(self, values: Values, link_dir: str) -> str:
        return values.host_path(_var("prefix"), f"{link_dir}/{SPEC.store_name}")

    def toolkit_parts(self, want: ComponentRequest) -> Sequence[str]:
        return () if (want.role, want.source) == (UCX, "wheel") else super().toolkit_parts(want)

    def check_options(self, values: Values) -> Options:
        return {"env_script": values.words(_var("env_script"))}

    def sources(self, context: SourceContext) -> Sources:
        return {(OPENMPI, "archive"): OpenMpiSource(context.web, context.debian), **ucx.sources(context)}

    def plan(self, context: PlanContext) -> ComponentPlan:
        ((version, files, _build),), toolkit, survey = context.chosen[OPENMPI], context.toolkit, context.survey
        if toolkit is None:
            raise GpufleetError("Open MPI needs a CUDA toolkit. Let the role cuda_toolkit run first.")
        series = str(toolkit.version.series)
        build = {
            **{name: value for name, value in context.request.options[OPENMPI].items() if name != "ucx_configure_args"},
            "version": str(version),
            "prefix": survey.public_paths[SPEC.store_name],
            "store_prefix": survey.prefix,
            "cuda": toolkit.path,
            "adopt": context.request.adopt,
            "source_id": source_id(files),
            **({"stack": context.host.stack} if context.host.stack else {}),
        }
        below = ucx.plan(context, build, series)
        if below.options:
            build["ucx"] = below.options["prefix"]
        checked = BuildOptions.from_params(build)
        notices = checked.check(toolkit.path, survey.prefix, build["build_dir"])
        if files[0].kind == "debian":
            notices.append("Open MPI's source comes from the Debian mirror, since its own site could not be reached.")
        origin = {"debian": "Debian mirror", "url": "upstream", "given": "your file"}[files[0].kind]
        return ComponentPlan(
            name=OPENMPI,
            rows=(*below.rows, row(version, origin, files[:1], build["prefix"])),
            runs_as="prefix owner",
            archives=below.archives,
            builds=(*below.builds, BuildInstall(SPEC.title, str(version), files)),
            tools=(*checked.tools(), *below.tools),
            notices=tuple(notices),
            options=encode(OpenMpiOptions(build, series, below.options or None)),
        )


def _var(name: str) -> str:
    return f"{OPENMPI}_{name}"


def _flags(values: Values, name: str) -> str:
    return " ".join(values.words(name)) if isinstance(values.raw(name), list) else values.text(name)


PLANNER = OpenMpiPlanner(SPEC)
