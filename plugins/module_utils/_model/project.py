# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What gpufleet_match reads of a Python project on a host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Optional


@dataclass(frozen=True)
class Project:
    path: str
    text: Optional[str] = None  # That of a requirements or lock file. The other fields are for an environment.
    files: Mapping[str, str] = field(default_factory=dict)  # Of those in site-packages that were asked for.
    packages: tuple[str, ...] = ()  # The names of pip's and conda's records, such as jax-0.5.0.dist-info.

    @property
    def is_toml(self) -> bool:
        return self.text is not None and self.path.lower().endswith((".toml", "uv.lock", "poetry.lock"))
