# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What gpufleet_match reads of a Python project on a host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Optional

TORCH_VERSION, TENSORFLOW_BUILD = "torch/version.py", "tensorflow/python/platform/build_info.py"


@dataclass(frozen=True)
class Project:
    path: str
    text: Optional[str] = None  # That of a requirements or lock file. The other fields are for an environment.
    files: Mapping[str, str] = field(default_factory=dict)  # Those of the two above that it has.
    packages: tuple[str, ...] = ()  # The names of pip's and conda's records, such as jax-0.5.0.dist-info.
