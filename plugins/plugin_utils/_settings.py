# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables that steer the controller: where it keeps things, and how it reaches the network."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..module_utils._errors import GpufleetError
from ..module_utils._given_paths import linux_path, unquoted
from ..module_utils._packages.network import checked_url
from ..module_utils._packages.pins import checked_names
from ..module_utils._route import route_arguments
from ._compatibility import Compatibility, load_compatibility
from ._model import ROLES
from ._values import Values, clean

LOCK_NAME = ".gpufleet.lock"
SETTINGS_VARIABLES = tuple(
    f"gpufleet_{name}"
    for name in (
        "cache",
        "lock",
        "mirrors",
        "proxy",
        "no_proxy",
        "ca_bundle",
        "wheel_index",
        "update",
        "locked",
        "catalog",
        "cache_days",
        "bundle",
        "bundle_checksum",
        "bundle_packages",
        "delivery",
    )
)


@dataclass(frozen=True)
class Settings:
    cache: Path
    lock: Path
    mirrors: Mapping[str, str]
    proxy: str
    wheel_index: str
    update: frozenset[str]
    given: Mapping[str, str]  # Each <role>_file that is set, as a URL.
    no_proxy: tuple[str, ...] = ()
    certificates: str = ""  # To trust, besides the system's.
    locked: bool = False
    cache_days: int = 0  # 0: keep all.
    catalog: Any = None  # The user's additions.
    bundle: str = ""  # As a URL.
    bundle_checksum: str = ""
    bundle_packages: tuple[str, ...] = ()
    direct: bool = False  # Hosts fetch files themselves.

    def compatibility(self) -> Compatibility:
        return load_compatibility(self.catalog)

    def route(self, urls: Iterable[str] = ()) -> dict[str, Any]:
        """The arguments that give a module these mirrors, this proxy and these certificates."""
        return route_arguments(self.mirrors, self.proxy, list(self.no_proxy), self.certificates, urls)


def read_settings(variables: Mapping[str, Any], inventory_sources: Sequence[str]) -> Settings:
    values = Values(variables)
    home = _inventory_folder(inventory_sources)
    default_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gpufleet")
    mirrors = {old.rstrip("/"): as_url(new.rstrip("/")) for old, new in values.mapping("gpufleet_mirrors").items()}
    for old in mirrors:
        if "://" not in old:
            raise GpufleetError(f"gpufleet_mirrors names {old!r}. Give the whole upstream address, with https://.")
    index = values.text("gpufleet_wheel_index")
    files = {name: unquoted(values.text(name)) for name in (f"{role}_file" for role in ROLES)}
    return Settings(
        cache=_path(values.text("gpufleet_cache", str(default_cache))),
        lock=_path(values.text("gpufleet_lock", str(home / LOCK_NAME))),
        mirrors=mirrors,
        proxy=values.text("gpufleet_proxy"),
        wheel_index=as_url(index) if index else "",
        update=_update(values),
        given={name: as_url(place, home) for name, place in files.items() if place},
        no_proxy=tuple(clean(name).removeprefix("*.") for name in values.items("gpufleet_no_proxy")),
        certificates=_certificates(values.text("gpufleet_ca_bundle"), home),
        locked=values.flag("gpufleet_locked"),
        cache_days=values.count("gpufleet_cache_days"),
        catalog=values.raw("gpufleet_catalog"),
        bundle=_bundle(values, home),
        bundle_checksum=values.checksum("gpufleet_bundle_checksum"),
        bundle_packages=tuple(checked_names([clean(name) for name in values.items("gpufleet_bundle_packages")])),
        direct=values.choice("gpufleet_delivery", ("controller", "direct"), "controller") == "direct",
    )


def _bundle(values: Values, home: Path) -> str:
    place = unquoted(values.text("gpufleet_bundle"))
    if "://" in place:
        place = checked_url(place, option="gpufleet_bundle", schemes=("https", "http", "file"))
    return as_url(place, home).removesuffix("/bundle.json").rstrip("/") if place else ""


def _certificates(place: str, home: Path) -> str:
    if not place:
        return ""
    path = _found(place, home)
    try:
        text = path.read_text(encoding="ascii", errors="ignore")
    except OSError as error:
        raise GpufleetError(
            f"gpufleet_ca_bundle is {path}, which the controller cannot read: {error.strerror}."
        ) from None
    found = re.findall(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", text, re.DOTALL)
    if not found:  # Only certificates go to the hosts, never a private key that shares their file.
        raise GpufleetError(f"gpufleet_ca_bundle is {path}, which holds no certificate. Give a file in PEM format.")
    return "\n".join(found) + "\n"


def as_url(place: str, beside: Path | None = None) -> str:
    """A URL as it is, or the URL of a path. A relative path is also looked for in the folder `beside`."""
    return place if "://" in place else _found(place, beside).as_uri()


def _found(place: str, beside: Path | None) -> Path:
    path = _path(place)
    return beside / place if beside and not os.path.exists(path) and os.path.exists(beside / place) else path


def _path(text: str) -> Path:
    return Path(os.path.abspath(linux_path(text)))


def _inventory_folder(sources: Sequence[str]) -> Path:
    paths = [_path(source) for source in sources if os.path.exists(source)]
    folders = {path if path.is_dir() else path.parent for path in paths}
    return folders.pop() if len(folders) == 1 else Path.cwd()


def _update(values: Values) -> frozenset[str]:
    names = {clean(name).lower() for name in values.items("gpufleet_update")}
    if names <= set(ROLES):
        return frozenset(names)
    try:
        return frozenset(ROLES if values.flag("gpufleet_update") else ())
    except GpufleetError as error:
        raise GpufleetError(f"{error} It may also list roles: {', '.join(ROLES)}.") from None
