# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Planning for the role cudnn: its samples, and its links in the toolkit."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base.errors import GpufleetError
from ....module_utils._base.mappings import Options
from ....module_utils._components.cudnn.apply import CudnnOptions
from ....module_utils._components.cudnn.spec import SPEC
from ....module_utils._model.codec import encode
from ....module_utils._model.plan import ComponentPlan
from ....module_utils._model.spec import TOOLKIT
from ..._install.contexts import PlanContext
from ..._install.planner import Planner
from ..._inventory.values import Values
from ..._model.release import ComponentRequest
from ..._model.version_spec import VersionSpec


class CudnnPlanner(Planner):
    not_in_stacks = ("cudnn_into_toolkit", "cudnn_samples")

    def requests(self, values: Values, specs: tuple[VersionSpec, ...]) -> list[ComponentRequest]:
        (want,) = super().requests(values, specs)
        if not values.flag("cudnn_samples"):
            return [want]
        if want.source not in ("network", "local"):
            raise GpufleetError(f"cudnn_samples is set, but the source {want.source} has none. Use network or local.")
        return [replace(want, edition="samples")]

    def options(self, values: Values, link_dir: str) -> Options:
        return {"into_toolkit": values.flag("cudnn_into_toolkit")}

    def plan(self, context: PlanContext) -> ComponentPlan:
        plan, toolkit = super().plan(context), context.toolkit
        if toolkit is None:
            raise GpufleetError("cuDNN needs a CUDA toolkit. Let the role cuda_toolkit run first.")
        options = CudnnOptions(toolkit.path, context.request.options[self.name]["into_toolkit"])
        plan = replace(plan, options=encode(options))
        if not options.into_toolkit:
            return plan
        if plan.packages:
            notice = "cudnn_into_toolkit has no effect on packages, which put cuDNN where compilers look anyway."
            return replace(plan, notices=(*plan.notices, notice))
        if toolkit.path == "/usr":
            raise GpufleetError("The distribution's toolkit is in /usr, which is not ours. Unset cudnn_into_toolkit.")
        return replace(plan, changes_system=TOOLKIT in context.planned and bool(context.planned[TOOLKIT].packages))


PLANNER = CudnnPlanner(SPEC)
