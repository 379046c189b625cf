# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Debian mirrors that this machine's apt is configured with."""

from __future__ import annotations

from pathlib import Path

from .._base.files import read_text
from .._base.process import run

_SUITES = {"bullseye", "bookworm", "trixie", "forky", "sid", "oldstable", "stable", "testing", "unstable"}
# Where apt keeps no cache, as in containers, it would spend half a second reading every package's record.
_ONLY_SOURCES = ("State::lists=/nonexistent", "State::status=/dev/null", "Cache::pkgcache=", "Cache::srcpkgcache=")


def debian_mirrors() -> list[str]:
    """Their addresses, without a trailing slash. Empty where apt is missing or serves another distribution."""
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)"]
    listing = run([*command, *(f"--option=Dir::{each}" for each in _ONLY_SOURCES)])
    mirrors: list[str] = []
    for fields in (line.split() for line in listing.out.splitlines()):
        if len(fields) == 3 and fields[0] in _SUITES and fields[1] == "main":
            mirrors += _addresses(fields[2].rstrip("/"))
    # Other vendors name their suites after Debian's too, but seldom their folder.
    return sorted(dict.fromkeys(mirrors), key=lambda url: not url.endswith("/debian"))


def _addresses(uri: str) -> list[str]:
    if uri.startswith("mirror+file:"):  # As in Debian's cloud images.
        lines = (read_text(Path("/", uri.removeprefix("mirror+file:").lstrip("/"))) or "").splitlines()
        return [address for line in lines if line.strip() for address in _addresses(line.split()[0].rstrip("/"))]
    return [uri] if uri.startswith(("http://", "https://")) else []
