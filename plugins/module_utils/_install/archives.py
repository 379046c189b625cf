# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One unpacked component: its directory and the links that make it public."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .._base.permissions import is_unreadable
from .._base.steps import Step
from .._model.plan import CONDA, ArchiveInstall, ComponentPlan, HostPlan
from .._model.spec import TOOLKIT, ComponentSpec
from .._registry.components import spec_of
from .._store.installs import install_path, install_steps, link_name
from .._store.links import link_steps
from .host_compiler import compiler_steps


@dataclass(frozen=True)
class Unpacked:
    spec: ComponentSpec
    plan: ArchiveInstall
    prefix: str
    link_dir: str
    is_default: bool = True  # For a toolkit, whether the link `cuda` leads to it.

    @property
    def path(self) -> Path:
        return install_path(self.prefix, self.spec.store_name, self.plan.version, self.plan.key)

    @property
    def links(self) -> dict[Path, Path]:
        plain = Path(self.link_dir, self.spec.store_name)
        public = Path(self.link_dir, link_name(self.spec.store_name, self.plan.version))
        return {public: self.path, **({plain: public} if self.is_default and public != plain else {})}

    def content_steps(self) -> list[Step]:
        return install_steps(self.path, {"name": self.spec.store_name, "version": self.plan.version}, self._fill)

    def _fill(self, folder: Path) -> None:
        from .._base.archive import Archive  # Here, since a host that has the install need not compile these.
        from .layout import assemble

        archives = [Archive(Path(file.path), file.name, file.sha256 or "") for file in self.plan.files]
        is_conda = any(file.kind == CONDA for file in self.plan.files)
        assemble(
            folder,
            spec=self.spec,
            version=self.plan.version,
            archives=archives,
            is_conda=is_conda,
            compilers=self.plan.own_compilers,
        )

    def switch_steps(self, *, adopt: bool) -> list[Step]:
        """What lies in a closed install is left to the real run, which opens it first."""
        has_compiler = self.spec.name == TOOLKIT and not self.plan.own_compilers and not is_unreadable(self.path)
        return (compiler_steps(self.path, self.plan.gcc) if has_compiler else []) + link_steps(self.links, adopt=adopt)


def unpacked_installs(component: ComponentPlan, plan: HostPlan) -> list[Unpacked]:
    return [
        Unpacked(spec_of(component.name), each, plan.prefix, plan.link_dir, is_default=position == 0)
        for position, each in enumerate(component.archives)
    ]
