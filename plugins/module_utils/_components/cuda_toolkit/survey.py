# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Look at the gcc that the user has named for nvcc."""

from __future__ import annotations

import os
import re
from typing import Optional

from ..._base.errors import GpufleetError
from ..._base.login_user import as_login_user
from ..._base.mappings import Options
from ..._base.process import run
from ..._model.facts import GpuStack


def survey(options: Options, gpu_stack: GpuStack) -> Optional[Options]:
    """Return its version, and its path with that of its g++."""
    if not options.get("gcc"):
        return None
    with as_login_user():
        folder, name = os.path.split(os.path.expanduser(options["gcc"]))
        paths = [f"{folder}/{re.sub(r'g(cc|[+][+])', each, name)}" for each in ("gcc", "g++")]
        answers = {path: run([path, "-dumpfullversion", "-dumpversion"]) for path in paths}
    for path, answer in answers.items():
        if not answer.ok or not re.fullmatch(r"\d+(\.\d+)*\s*", answer.out):
            raise GpufleetError(
                f"cuda_toolkit_gcc is {options['gcc']}, and {path} does not run as gcc. nvcc needs both gcc and g++ "
                "there. Install them, or name another."
            )
    return {"version": answers[paths[0]].out.strip(), "paths": paths}
