# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The installs that are public on a host, and the search paths that lead to them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..._base.permissions import is_unreadable
from ..._model.spec import SearchPaths
from ..._registry.components import spec_of
from ..._registry.index import BY_STORE_NAME
from ..._store.installs import STACKS, STORE, install_of, link_name, read_record, series_of
from ..package_record import DEFAULT_TOOLKIT, packaged_toolkits, read_package_record

# Compilers search these after every -I and -isystem. CPATH comes before -isystem, with which CMake names a toolkit.
INCLUDE_PATHS = ("CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")
FOR_LOGINS = (*INCLUDE_PATHS, "LIBRARY_PATH", "PATH")
ENV_SCRIPT, FISH_SCRIPT = "gpufleet-env.sh", "gpufleet-env.fish"
PACKAGED = Path("/usr")


@dataclass(frozen=True)
class PublicInstall:
    name: str  # Its component's store name.
    version: str
    path: Path  # Its public link, or PACKAGED.
    install: Path | None = None  # Its folder in the store.

    @property
    def series(self) -> str:
        return series_of(self.version)

    @property
    def search(self) -> SearchPaths:
        return _search_paths_of(self.name) or SearchPaths(())

    @property
    def library_dir(self) -> Path:
        """The folder for the run-time path. Link stubs lie below it, never in it."""
        return self.path / self.search.library_dir

    def variables(self) -> dict[str, str]:
        return dict.fromkeys(self.search.homes, str(self.path))

    def search_paths(self) -> dict[str, Path]:
        paths = {"LD_LIBRARY_PATH": self.library_dir}
        if self.search.programs:
            paths["PATH"] = self.path / "bin"
        if self.search.headers:
            paths.update(dict.fromkeys(INCLUDE_PATHS, self.path / "include"), LIBRARY_PATH=self.library_dir)
        return {**paths, **{name: self.path / folder for name, folder in self.search.further.items()}}


@dataclass(frozen=True)
class PublicStack:
    components: Sequence[PublicInstall]  # Every toolkit under its own name, and each library.
    defaults: Sequence[PublicInstall]  # What a shell gets: the toolkit behind `cuda`, and each library.
    packaged: Sequence[PublicInstall] = ()  # Libraries from packages, which are where compilers and the linker look.
    named: Mapping[str, PublicStack] = field(default_factory=dict)  # For the default stack, the others.
    store: Path = Path()

    @property
    def toolkit(self) -> PublicInstall | None:
        return next((each for each in self.defaults if each.name == "cuda"), None)

    def without(self, links: Collection[Path]) -> PublicStack:
        """Return the stack as it is once these public links have gone."""
        return replace(
            self,
            components=[each for each in self.components if each.path not in links],
            defaults=[each for each in self.defaults if each.path not in links],
        )

    def variables(self) -> dict[str, str]:
        return {name: value for component in self.defaults for name, value in component.variables().items()}

    def search_paths(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for component in self.defaults:
            for name, folder in component.search_paths().items():
                paths.setdefault(name, []).append(str(folder))
        return dict(sorted(paths.items()))

    def login_paths(self) -> dict[str, list[str]]:
        """Return the search paths that everyone gets. The others would override what a Python environment brings."""
        return {name: folders for name, folders in self.search_paths().items() if name in FOR_LOGINS}


def search_variables() -> list[str]:
    """Return the name of every search path that an install of any component may be on."""
    installs = (PublicInstall(name, "", Path()) for name in BY_STORE_NAME)
    return sorted({variable for install in installs for variable in install.search_paths()})


def stack_folders(link_dir: str | Path) -> list[Path]:
    """Return the folders of the named stacks that are there."""
    folders = (path for path in sorted(Path(link_dir, STACKS).glob("*")) if not is_unreadable(path))
    return [path for path in folders if os.path.isfile(path / ENV_SCRIPT) or any(map(install_of, path.glob("*")))]


def read_stacks(prefix: Path, link_dir: Path) -> PublicStack:
    """Return the default stack as it is now, with the named ones."""
    named = {folder.name: read_stack(prefix, folder, is_named=True) for folder in stack_folders(link_dir)}
    return replace(read_stack(prefix, link_dir), named={name: each for name, each in named.items() if each.components})


def read_stack(
    prefix: Path,
    link_dir: Path,
    planned: Iterable[PublicInstall] = (),
    gone: Collection[Path] = (),
    *,
    public_paths: Collection[str] = (),
    is_named: bool = False,
) -> PublicStack:
    """Follow the links that are there. Earlier steps of the run will make those `planned`, and remove those `gone`."""

    def belongs(link: Path) -> bool:  # A build's record has its public path, which may be another stack's.
        return link.parent == link_dir if is_named else link.parent.parent != link_dir / STACKS

    found = {}
    for root, version in packaged_toolkits(link_dir).items():
        for link in [root, DEFAULT_TOOLKIT] if DEFAULT_TOOLKIT.resolve() == root else [root]:
            found[link] = PublicInstall("cuda", version, link)
    for install in sorted((prefix / STORE).glob("[a-z]*-*-*")):
        record = read_record(install)
        if record and _search_paths_of(record["name"]):
            name, version = record["name"], record["version"]
            links = (Path(record.get("prefix") or link_dir / link_name(name, version)), link_dir / name)
            for link in filter(belongs, links):
                if link not in gone and link.is_symlink() and os.path.realpath(link) == os.path.realpath(install):
                    found[link] = PublicInstall(name, version, link, install)
    # A build whose public path has changed leaves its old link behind: the one that is asked for now counts.
    in_order = [*sorted(found.values(), key=lambda each: str(each.path) in public_paths), *planned]
    packaged = {each.name: each for each in (*_packaged_libraries(link_dir), *in_order) if each.path == PACKAGED}
    order, linked = list(BY_STORE_NAME), (each for each in in_order if each.path != PACKAGED)
    by_role = {(order.index(each.name), each.path.name if each.name == "cuda" else ""): each for each in linked}
    ordered = [by_role[key] for key in sorted(by_role)]
    return PublicStack(
        components=[each for each in ordered if each.name != "cuda" or each.path.name != "cuda"],
        defaults=[each for each in ordered if each.name != "cuda" or each.path.name == "cuda"],
        packaged=list(packaged.values()),
        store=prefix / STORE,
    )


def _packaged_libraries(link_dir: Path) -> Iterator[PublicInstall]:
    for name, role in BY_STORE_NAME.items():
        record = read_package_record(role) if name != "cuda" else None
        if record and Path(record["link_dir"]) == link_dir:
            yield PublicInstall(name, record["version"], PACKAGED)


def _search_paths_of(store_name: str) -> SearchPaths | None:
    return spec_of(BY_STORE_NAME[store_name]).search_paths if store_name in BY_STORE_NAME else None
