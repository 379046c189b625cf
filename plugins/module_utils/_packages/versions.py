# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The order of package versions, as dpkg and rpm have it."""

from __future__ import annotations

import functools
import re
from itertools import zip_longest
from typing import Any

_DEB_RUN = re.compile(r"([^0-9]*)([0-9]*)")
_RPM_TOKEN = re.compile(r"[0-9]+|[A-Za-z]+|[~^]")


def split_version(version: str) -> tuple[int, str, str]:
    """The epoch, the upstream version and the revision or release, which is empty if there is none."""
    epoch = re.match(r"([0-9]{1,20}):", version)
    rest = version[epoch.end() :] if epoch else version
    upstream, revision = rest.rsplit("-", 1) if "-" in rest else (rest, "")
    return int(epoch[1]) if epoch else 0, upstream, revision


def compare_deb(left: str, right: str) -> int:
    """-1, 0 or 1, as `left` is older than, equal to or newer than `right`."""
    one, other = split_version(left), split_version(right)
    return _sign(one[0], other[0]) or _deb_part(one[1], other[1]) or _deb_part(one[2], other[2])


def compare_rpm(left: str, right: str) -> int:
    """Like `compare_deb`. As in rpm's dependencies, a version without a release equals all its releases."""
    one, other = split_version(left), split_version(right)
    order = _sign(one[0], other[0]) or _rpm_part(one[1], other[1])
    return order or (_rpm_part(one[2], other[2]) if one[2] and other[2] else 0)


rpm_key = functools.cmp_to_key(compare_rpm)


def _sign(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


def _magnitude(digits: str) -> tuple[int, str]:
    """It sorts as the number does. `int` refuses very long ones."""
    digits = digits.lstrip("0")
    return len(digits), digits


def _deb_part(left: str, right: str) -> int:
    for one, other in zip_longest(_DEB_RUN.findall(left), _DEB_RUN.findall(right), fillvalue=("", "")):
        for mine, theirs in zip_longest(map(_deb_weight, one[0]), map(_deb_weight, other[0]), fillvalue=0):
            if mine != theirs:
                return _sign(mine, theirs)
        if order := _sign(_magnitude(one[1]), _magnitude(other[1])):
            return order
    return 0


def _deb_weight(character: str) -> int:
    if character == "~":
        return -1
    return ord(character) if character.isalpha() else ord(character) + 256


def _rpm_part(left: str, right: str) -> int:
    one, other = ([_rpm_weight(token) for token in [*_RPM_TOKEN.findall(part), ""]] for part in (left, right))
    return _sign(one, other)


def _rpm_weight(token: str) -> tuple[int, int, str]:
    """A tilde sorts before the end, and then come a caret, letters and numbers."""
    if token.isdigit():
        return (4, *_magnitude(token))
    return {"~": 0, "": 1, "^": 2}.get(token, 3), 0, token
