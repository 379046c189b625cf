# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Search paths, the linker's settings and alternatives: ours, and those that people wrote for an old install."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..._base.edits import readable_text
from ..._base.files import read_text
from ..._base.mounts import located
from ..._base.records import MARK
from ..._base.steps import Step
from ..._install.environment.block import without_block
from ..._install.environment.files import (
    SYSTEM_PATHS,
    environment_steps,
    is_system_wide,
    offers_only_modules,
    system_removal_steps,
)
from ..._install.environment.modulefiles import leading_to, modules_folder
from ..._install.environment.stack import ENV_SCRIPT, FISH_SCRIPT, PublicStack, read_stacks, stack_folders
from ..._registry.index import BY_STORE_NAME
from ..._removal.removal_set import RemovalSet, children, files_below, must_run
from ..._store.installs import install_of

_PROFILES, _LINKER_PARTS = Path("/etc/profile.d"), Path("/etc/ld.so.conf.d")
_LINKER_CACHE = Path("/etc/ld.so.cache")
_ALTERNATIVES = (Path("/var/lib/dpkg/alternatives"), Path("/var/lib/alternatives"))
_PATH = re.compile(r"(?<![\w}])/[\w./+-]+")
_ASSIGNMENT = re.compile(r"(?:export\s+)?(\w+)=([^\s;`(]+)")
_OLD_VALUE = re.compile(r"\$\{(\w+):?\+:?\$\{?\1\}?:?\}")  # As in ${PATH:+:${PATH}}.


def own_environment_steps(removals: RemovalSet, *, is_shared: bool) -> list[Step]:
    """`is_shared`: other hosts read the files in the folder of the links."""
    link_dir, modules = removals.link_dir, modules_folder(removals.link_dir)
    default, system = read_stacks(removals.prefix, link_dir), removals.system and is_system_wide(link_dir)
    stacks = {link_dir: default}
    stacks.update({folder: default.named.get(folder.name, PublicStack((), ())) for folder in stack_folders(link_dir)})
    every = [each for stack in stacks.values() for each in stack.components]
    lost = [each for each in every if removals.loses(each.path) or located(each.path) in removals.files]
    rest = [each for each in every if each not in lost]
    scripts = {folder: [folder / ENV_SCRIPT, folder / FISH_SCRIPT] for folder in stacks}
    emptied = [
        path for folder, stack in stacks.items() if set(stack.components) <= set(lost) for path in scripts[folder]
    ]
    if rest and not (is_shared and removals.selection.keeps_nothing):
        what = ", ".join(dict.fromkeys(f"{each.name} {each.version}" for each in rest))
        maybe = (*(path for each in scripts.values() for path in each), modules, *(SYSTEM_PATHS if system else ()))
        steps = _removal_of_generated(removals, emptied)
        taken = {component for component, _version in removals.found}
        is_stale = (
            lost
            or steps
            or leading_to(removals.roots, modules)
            or any(BY_STORE_NAME[each.name] in taken for each in default.packaged)
            or any(_names_a_missing_folder(folder / ENV_SCRIPT, stack) for folder, stack in stacks.items())
        )
        rewrite = functools.partial(_rewrite, removals, system)
        return [*steps, Step(f"write the environment for what stays: {what}", rewrite, maybe=maybe)] if is_stale else []
    if not (lost or removals.found or removals.selection.everything):
        return []
    steps = system_removal_steps(link_dir) if system else []
    removals.files.update(path for step in steps if step.kind == "remove" for path in step.paths)
    return steps + _removal_of_generated(removals, [] if rest else [*emptied, *files_below(modules)])


def _removal_of_generated(removals: RemovalSet, paths: Iterable[Path]) -> list[Step]:
    return removals.remove(path for path in paths if MARK in (readable_text(path) or ""))


def their_environment_steps(removals: RemovalSet) -> list[Step]:
    """A file that only sets paths into what goes is set aside. Any other that names such a path is pointed out."""
    single = [*children(_LINKER_PARTS), *children(_PROFILES)]
    shared = [Path("/etc", name) for name in ("environment", "profile", "bash.bashrc", "bashrc", "ld.so.conf")]
    home = Path(os.path.expanduser(f"~{os.environ.get('SUDO_USER', '')}"))
    spent = []
    for path in [*single, *shared, *(home / name for name in (".bashrc", ".profile", ".bash_profile", ".zshrc"))]:
        text = without_block(readable_text(path) or "") or ""
        lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
        paths = [Path(name) for line in lines for name in _PATH.findall(line)]
        lost = [each for each in paths if _is_lost(each, removals)]
        if not lost or MARK in text or located(path) in removals.files:
            continue
        if path in single and only_leads_to(lost, lines) and removals.is_free(located(path)):
            spent.append(path)
        else:
            removals.kept.append(f"{path}, which names {lost[0]} and may hold more. Edit it yourself.")
    return removals.set_aside(spent)


def only_leads_to(lost: Collection[Path], lines: Iterable[str]) -> bool:
    """Whether each line of a script, or of the linker's settings, does nothing but name some of these paths."""
    assigned = set[str]()

    def is_lost(part: str) -> bool:
        below = re.fullmatch(r"\$\{?(\w+)\}?(?:/[\w./+-]*)?", part)
        return below[1] in assigned if below else Path(part) in lost

    for line in lines:
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, value = assignment[1], _OLD_VALUE.sub(r":$\1:", re.sub("[\"']", "", assignment[2]))
            parts = set(value.split(":")) - {"", f"${name}", f"${{{name}}}"}
            if not parts or not all(map(is_lost, parts)):
                return False
            assigned.add(name)
        elif not (Path(line) in lost or (line.startswith("export ") and assigned.issuperset(line.split()[1:]))):
            return False
    return True


def alternative_steps(removals: RemovalSet) -> list[Step]:
    """A package withdraws its own, but not one that we or a user offered."""
    steps = []
    for name, root in _alternatives():
        if root in removals.roots:
            withdraw = functools.partial(_withdraw, name, root)
            maybe = (Path("/usr/local", name), Path("/etc/alternatives", name))
            steps.append(Step(f"withdraw {root} from the alternative {name}", withdraw, maybe=maybe))
    return steps


def linker_step() -> Step:
    return Step("refresh the linker cache", functools.partial(must_run, "ldconfig"), maybe=(_LINKER_CACHE,))


def _is_lost(path: Path, removals: RemovalSet) -> bool:
    """Not behind a link that stays, such as a /usr/local/cuda that will lead to another toolkit."""
    links = [each for each in path.parents if each.is_symlink() and each.name.startswith("cuda")]
    links += [path] if path.is_symlink() and path.name.startswith("cuda") else []
    offers = [root for name, root in _alternatives() if name in (link.name for link in links)]
    moves_on = any(root not in removals.roots for root in offers) or any(
        install_of(link) and located(link) not in removals.files for link in links
    )
    return removals.loses(path) and not moves_on


def _alternatives() -> Iterator[tuple[str, Path]]:
    for state in (path for folder in _ALTERNATIVES for path in children(folder)):
        if re.fullmatch(r"cuda(?:-\d+)?", state.name):
            offers = re.findall(r"^(/.+)\n-?\d+$", read_text(state) or "", re.MULTILINE)
            yield from ((state.name, Path(root)) for root in offers)


def _withdraw(name: str, root: Path) -> None:
    if (name, root) in _alternatives():
        must_run("update-alternatives", "--remove", name, str(root))


def _names_a_missing_folder(script: Path, stack: PublicStack) -> bool:
    """As it does after a purge that died."""
    homes = re.findall(r"^export \w+_(?:HOME|ROOT)=(/\S+)$", read_text(script) or "", re.MULTILINE)
    return not set(homes) <= set(stack.variables().values())


def _rewrite(removals: RemovalSet, system: bool) -> None:
    stack, only_modules = read_stacks(removals.prefix, removals.link_dir), system and offers_only_modules()
    for step in environment_steps(stack, removals.link_dir, system_wide=system, only_modules=only_modules, adopt=False):
        step.apply()
