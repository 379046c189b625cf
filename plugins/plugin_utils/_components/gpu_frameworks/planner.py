# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Planning for the role gpu_frameworks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ....module_utils._base.mappings import Options
from ....module_utils._base.versions import Version
from ....module_utils._components.gpu_frameworks.environment import Environment
from ....module_utils._components.gpu_frameworks.libraries import SHARED, WITH_BINDINGS
from ....module_utils._components.gpu_frameworks.spec import FRAMEWORKS, MODULES, PRODUCTS, SPEC
from ....module_utils._components.gpu_frameworks.survey import FrameworkSurvey
from ....module_utils._model.codec import decode, encode
from ....module_utils._model.plan import ComponentPlan, Row
from ....module_utils._model.project import Project
from ....module_utils._model.survey import HostSurvey
from ..._install.contexts import PlanContext, SourceContext, Sources
from ..._install.planner import Planner
from ..._inventory.values import Values
from ..._model.compatibility import Compatibility
from ..._model.release import ComponentRequest, Host
from ..._model.version_spec import VersionSpec
from .packages import read_packages
from .project_cuda import BUILD_FILES, build_of
from .project_packages import packages_of
from .source import FrameworkSource, brings_libraries, held_for, own_index, requirement

# Before 2.14, TensorFlow's wheels bring no CUDA.
_WITHOUT_CUDA = ("tensorflow 2.12", "tensorflow 2.13")
_THEIR_PARTS = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse")
_NAMES = {"tensorflow": "tensorflow", "tf": "tensorflow", "pytorch": "pytorch", "torch": "pytorch"}


class FrameworkPlanner(Planner):
    check_variables = (f"{FRAMEWORKS}_name", f"{FRAMEWORKS}_venv")
    project_files = BUILD_FILES

    def requests(self, values: Values, specs: tuple[VersionSpec, ...]) -> list[ComponentRequest]:
        return [ComponentRequest(FRAMEWORKS, specs, "wheel", edition=framework_name(values))]

    def options(self, values: Values, link_dir: str) -> Options:
        python = values.text(f"{FRAMEWORKS}_python")
        python = "3.10" if python == "3.1" else python  # What YAML makes of it without quotes.
        return {
            "venv": environment_path(values),
            "python": f"python{python}" if python[0].isdigit() else python,
            "packages": read_packages(values, MODULES[framework_name(values)]),
            "bindings": values.flag(f"{FRAMEWORKS}_{WITH_BINDINGS}"),
        }

    def sources(self, context: SourceContext) -> Sources:
        return {(FRAMEWORKS, "wheel"): FrameworkSource(context.wheel_index)}

    def toolkit_parts(self, want: ComponentRequest) -> Sequence[str]:
        number = want.specs[0].number
        return _THEIR_PARTS if number and f"{want.name} {number.series}" in _WITHOUT_CUDA else ()

    def check_options(self, values: Values) -> Options:
        return {"venv": environment_path(values)}

    def cuda_of(self, project: Project, read: Callable[[str], Project], tables: Compatibility) -> tuple[str, str]:
        return build_of(project, packages_of(project, read), tables)[:2]

    def describe(self, host: Host, survey: HostSurvey, options: Options) -> Host:
        found = decode(FrameworkSurvey, survey.components[FRAMEWORKS])
        wants = (want for want in host.wants if want.role == FRAMEWORKS)
        current = tuple(filter(None, (Version.parse(found.current.get(MODULES[want.edition])) for want in wants)))
        platform = replace(host.platform, python=Version.parse(found.python))
        return replace(host, platform=platform, current={**host.current, FRAMEWORKS: current})

    def plan(self, context: PlanContext) -> ComponentPlan:
        ((version, (file,), build),), want = context.chosen[FRAMEWORKS], context.want(FRAMEWORKS)
        chosen, link_dir = context.request.options[FRAMEWORKS], context.survey.link_dir
        found = decode(FrameworkSurvey, context.survey.components[FRAMEWORKS])
        # By their public paths, so that it is the same whichever other roles take part in a run.
        shares = not brings_libraries(file)
        toolkits = [f"{folder}/{link}" for link in (f"cuda-{build}", "cuda") for folder in (link_dir, "/usr/local")]
        unpacked = context.planned[WITH_BINDINGS].archives if WITH_BINDINGS in context.planned else ()
        environment = Environment(
            folder=found.venv,
            name=want.edition,
            version=str(version),
            cuda=build,
            interpreter=found.interpreter,
            python=found.python,
            requirements=(requirement(file), *held_for(context.host.gpus, file, build), *chosen["packages"]),
            toolkits=tuple(dict.fromkeys(toolkits)) if shares else (),
            shared=f"{link_dir}/{SHARED}" if shares else "",
            bound=f"{link_dir}/{WITH_BINDINGS}" if chosen["bindings"] else "",
            bound_key=unpacked[0].key if unpacked else "",
            extra_index=own_index(file),
            # Only pip on the host learns the sum. NVIDIA's wheels are about four times the framework's own.
            download=(file.size or 0) * (1 if shares else 5),
        )
        source, venv_tool = f"pip, for CUDA {build}" if build else "pip", (f"python{found.python}-venv",)
        return ComponentPlan(
            name=FRAMEWORKS,
            rows=(Row(str(version), source, environment.download or None, found.venv, want.title),),
            runs_as="login user",
            tools=() if found.has_pip else venv_tool,
            spare_tools=venv_tool if found.is_packaged and context.host.platform.deb else (),
            uses_pip=True,
            options=encode(environment),
        )


def framework_name(values: Values) -> str:
    variable = f"{FRAMEWORKS}_name"
    return _NAMES.get(values.text(variable).lower()) or values.choice(variable, list(PRODUCTS))


def environment_path(values: Values) -> str:
    """It may start with ~, which is the login user's home."""
    return values.host_path(f"{FRAMEWORKS}_venv", f"~/venvs/{framework_name(values)}")


PLANNER = FrameworkPlanner(SPEC)
