# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The modulefiles: one for each version that is public or kept, and one for each named stack.

An install's record does not say which CUDA it is built for. So its modulefile does, from the day that it is public.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..._base.edits import readable_text
from ..._base.errors import GpufleetError
from ..._base.records import MARK
from ..._base.steps import Step
from ..._registry.index import BY_STORE_NAME
from ..._store.installs import RECORD, STORE
from .stack import PACKAGED, PublicInstall, PublicStack

STACK_MODULES = "gpufleet"
_FORMAT = 1
_NOTE = re.compile(r"^# format (\d+): install (\S+), CUDA (\S+)$", re.MULTILINE)
_WITHOUT_DEFAULT_TOOLKIT = """\
if {{[info exists ModuleTool] && $ModuleTool eq "Modules" && [versioncmp $ModuleToolVersion 5.1] >= 0}} {{
  if {{[getenv GPUFLEET_HIDDEN_HEADERS] ne "" || {folder} in [split [getenv CPLUS_INCLUDE_PATH] :]}} {{
    setenv GPUFLEET_HIDDEN_HEADERS {folder}
    remove-path --prepend-on-unload CPLUS_INCLUDE_PATH {folder}
    remove-path --prepend-on-unload C_INCLUDE_PATH {folder}
  }}
}}"""
# Any toolkit of the major version will do. They are looked up at each load, since they come and go.
_NEEDS_TOOLKIT = """\
set toolkits [lsort -dictionary -decreasing [glob -nocomplain -tails -directory {folder} cuda/{major}.*]]
if {{"cuda/{series}" in $toolkits}} {{
  set toolkits [linsert [lsearch -all -inline -not -exact $toolkits cuda/{series}] 0 cuda/{series}]
}}
if {{[llength $toolkits]}} {{
  if {{[module-info mode load] && ![is-loaded cuda]}} {{ module load [lindex $toolkits 0] }}
  prereq {{*}}$toolkits
}}"""


@dataclass(frozen=True)
class _Module:
    component: PublicInstall  # With the path that the module leads to.
    cuda: str  # The series of the toolkit that it came with, if that is known.

    @property
    def major(self) -> str:
        return self.cuda.partition(".")[0]


def modules_folder(link_dir: str | Path) -> Path:
    return Path(link_dir, STORE, "modulefiles")


def modulefiles(stack: PublicStack, folder: Path, present: Mapping[Path, str]) -> dict[Path, str]:
    """Return the text of each file that `folder` is to have. `present` is what `ours_in` finds there now."""
    modules = _modules(stack, folder, present)
    texts = {path: _modulefile(module, stack, folder) for path, module in modules.items()}
    for each in (*stack.packaged, *stack.defaults):
        for path, module in modules.items():
            own = module.component
            if (own.name, _version(own), own.install) == (each.name, _version(each), each.install):
                texts[path.with_name(".version")] = f"#%Module1.0\n{MARK}\nset ModulesVersion {_tcl(path.name)}\n"
    for name, named in stack.named.items():
        texts[folder / STACK_MODULES / name] = _stack_modulefile(name, named, stack)
    return texts


def ours_in(folder: Path) -> dict[Path, str]:
    texts = {path: readable_text(path) or "" for path in sorted(folder.glob("*/*")) if os.path.isfile(path)}
    return {path: text for path, text in texts.items() if MARK in text}


def leading_to(installs: Collection[Path], folder: Path) -> list[Path]:
    """Return the modulefiles of these installs."""
    names = {install.name for install in installs}
    notes = {path: _NOTE.search(text) for path, text in ours_in(folder).items()} if names else {}
    return [path for path, note in notes.items() if note and note[2] in names]


def removal_step(path: Path) -> Step:
    return Step(f"remove {path}", functools.partial(_remove, path), kind="remove", paths=(path,), maybe=(path.parent,))


def _remove(path: Path) -> None:
    path.unlink()
    with contextlib.suppress(OSError):  # It has other files.
        path.parent.rmdir()


def _modules(stack: PublicStack, folder: Path, present: Mapping[Path, str]) -> dict[Path, _Module]:
    """A name stays with its major version of CUDA. A second build of one version gets a name such as 2.27.7-cuda12."""
    modules = {path: module for path, text in present.items() if (module := _kept(path, text, stack.store))}
    came_with = {module.component.install: module for module in modules.values() if module.cuda}
    public = set[Path]()
    for member in (stack, *stack.named.values()):
        for each in (*member.components, *member.packaged):
            toolkit = each if each.name == "cuda" else member.toolkit
            follows_link = each.search.relocation or (each.name == "cuda" and member is stack)
            target = each if follows_link or not each.install else replace(each, path=each.install)
            module = _Module(target, toolkit.series if toolkit else "")
            if (before := came_with.get(each.install)) and before.major != module.major:
                module = replace(module, cuda=before.cuda)  # The toolkit has moved on without it.
            path = folder / each.name / _version(each)
            other = path.with_name(f"{path.name}-cuda{module.major}")
            if module.major and (other in modules or modules.get(path, module).major not in ("", module.major)):
                path = other
            if path not in public:
                modules[path] = module
                public.add(path)
    return modules


def _kept(path: Path, text: str, store: Path) -> _Module | None:
    """Return the module of an install that is still there. A modulefile of 1.0 tells only its version."""
    note, name = _NOTE.search(text), path.parent.name
    if note and int(note[1]) > _FORMAT:
        raise GpufleetError(f"A newer gpufleet.cuda wrote {path}. Upgrade the collection.")
    installs = [store / note[2]] if note else store.glob(f"{name}-{path.name}-*")
    install = max((each for each in installs if os.path.isfile(each / RECORD)), key=os.path.getmtime, default=None)
    if install is None or name not in BY_STORE_NAME:
        return None
    return _Module(
        PublicInstall(name, install.name.split("-")[1], install, install), note[3].strip("-") if note else ""
    )


def _version(component: PublicInstall) -> str:
    return component.series if component.name == "cuda" else component.version


def _modulefile(module: _Module, stack: PublicStack, folder: Path) -> str:
    component, install = module.component, module.component.install
    lines = [
        "#%Module1.0",
        MARK,
        f"# format {_FORMAT}: install {install.name if install else '-'}, CUDA {module.cuda or '-'}",
    ]
    lines += [
        f"module-whatis {_tcl(f'{component.name} {component.version}')}",
        f"conflict {component.name} {STACK_MODULES}",
    ]
    if component.name == "cuda":
        lines += _hiding_default(stack)
    elif module.cuda:
        lines.append(_NEEDS_TOOLKIT.format(folder=_tcl(str(folder)), major=module.major, series=module.cuda))
    variables, paths = component.variables(), {name: [str(path)] for name, path in component.search_paths().items()}
    if component.search.relocation and component.path == install:
        variables.update(dict.fromkeys(component.search.relocation, str(install)))
        paths["LD_LIBRARY_PATH"] = [str(component.path / "lib")]
    return _text(lines, variables, {} if component.path == PACKAGED else paths)


def _stack_modulefile(name: str, stack: PublicStack, default: PublicStack) -> str:
    what = ", ".join(f"{each.name} {each.version}" for each in stack.defaults)
    lines = ["#%Module1.0", MARK, f"module-whatis {_tcl(what)}", f"conflict {STACK_MODULES} {' '.join(BY_STORE_NAME)}"]
    return _text(
        [*lines, *_hiding_default(default)], {"GPUFLEET_STACK": name, **stack.variables()}, stack.search_paths()
    )


def _hiding_default(stack: PublicStack) -> list[str]:
    """Only one toolkit may be on an include path, as render.py explains."""
    return [_WITHOUT_DEFAULT_TOOLKIT.format(folder=_tcl(f"{stack.toolkit.path}/include"))] if stack.toolkit else []


def _text(start: list[str], variables: Mapping[str, str], paths: Mapping[str, list[str]]) -> str:
    lines = [*start, *(f"setenv {name} {_tcl(value)}" for name, value in variables.items())]
    lines += [f"prepend-path {name} {_tcl(':'.join(folders))}" for name, folders in paths.items()]
    return "\n".join(lines) + "\n"


def _tcl(text: str) -> str:
    return '"' + re.sub(r'([\\"$\[\]{}])', r"\\\1", text) + '"'
