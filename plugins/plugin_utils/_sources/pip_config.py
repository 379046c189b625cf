# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where pip would look for wheels on the controller, and how it would connect. pip itself is asked."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._errors import GpufleetError
from ...module_utils._process import run
from ...module_utils._web import Address, credentials
from .._settings import as_url

_SECTIONS = ("global", "install", ":env:")  # Each overrides those before it.


def parse_config_list(listing: str) -> dict[str, str]:
    """The settings that `pip install` obeys, from the output of `pip config list`."""
    found = re.findall(r"^(:env:|\w+)\.([\w-]+)=(['\"].*['\"])$", listing, re.MULTILINE)
    return {
        name: ast.literal_eval(value) for wanted in _SECTIONS for section, name, value in found if section == wanted
    }


def ask_pip() -> dict[str, str]:
    env = {**os.environ, "COLUMNS": "1000", "NO_COLOR": "1"}
    for pip in ([sys.executable, "-m", "pip"], ["pip3"], ["pip"]):
        listing = run([*pip, "config", "list"], env=env)
        if not listing.ok:
            continue
        settings = parse_config_list(listing.out)
        if "index-url" not in settings:
            text = " ".join(run([*pip, "install", "--help"], env=env).out.split())
            if default := re.search(r"--index-url <url> .*?\(default:? (\S+?)\)", text):
                settings["index-url"] = default[1]
        if "index-url" in settings:
            return settings
    raise GpufleetError(
        "Wheels come from the index that pip is configured with, but no pip answers on the controller. "
        "Install pip, or set gpufleet_wheel_index to the address of a package index."
    )


@dataclass(frozen=True)
class PipConfig:
    settings: Mapping[str, str]

    @property
    def indexes(self) -> list[str]:
        if self.settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            return []
        return [url.rstrip("/") for url in self._urls("index-url") + self._urls("extra-index-url")]

    @property
    def find_links(self) -> list[str]:
        return self._urls("find-links")

    def address(self, url: str) -> Address:
        parts = urlsplit(url)
        options: dict[str, Any] = {
            "ca_path": self.settings.get("cert"),
            "client_cert": self.settings.get("client-cert"),
            "proxy": self.settings.get("proxy"),
        }
        if {parts.hostname, f"{parts.hostname}:{parts.port}"} & set(self.settings.get("trusted-host", "").split()):
            options["validate_certs"] = False
        for index in self.indexes + self.find_links:  # An index's password also opens the files on its server.
            own = urlsplit(index)
            if (own.scheme, own.hostname, own.port) == (parts.scheme, parts.hostname, parts.port):
                options.update(credentials(index))
        return Address(url, options)

    def _urls(self, name: str) -> list[str]:
        return [as_url(place) for place in self.settings.get(name, "").split()]
