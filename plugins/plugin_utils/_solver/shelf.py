# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The sources and the rules, with every answer kept: a search asks the same many times."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace

from .._compatibility import Compatibility, up_to
from .._model import DRIVER, FLAVORS, FRAMEWORKS, CostlySource, File, NoBuild, Platform, Source, Want
from .._rules import Option, objections
from .._versions import Version
from .values import Fault, Kind


class Shelf:
    def __init__(self, sources: Mapping[tuple[str, str], Source], tables: Compatibility) -> None:
        self.sources, self.tables = sources, tables
        self.options = functools.cache(self._options)
        self.files = functools.cache(self._files)
        self.faults = functools.cache(self._faults)

    def is_costly(self, want: Want) -> bool:
        return isinstance(self.sources[want.role, want.source], CostlySource)

    def _options(self, want: Want, cuda: int | None) -> list[Option] | NoBuild:
        """Newest first, and within a release the build to prefer first."""
        source = self.sources[want.role, want.source]
        try:
            if want.role == DRIVER:
                flavors = [want.edition] if want.edition else FLAVORS
                listed = {flavor: set(source.versions(replace(want, edition=flavor), None)) for flavor in flavors}
                options = [Option(version, flavor) for flavor in flavors for version in listed[flavor]]
                options.sort(key=lambda option: option.version not in self.tables.flavors[option.build].default)
            else:
                options = [each for version in set(source.versions(want, cuda)) for each in self._builds(want, version)]
        except NoBuild as reason:
            return reason
        return sorted(options, key=lambda option: option.version, reverse=True)

    def _builds(self, want: Want, version: Version) -> list[Option]:
        known = up_to(self.tables.builds.get(want.name, {}), version)
        if not known or self.tables.is_newer(want.name, version):
            return [Option(version)]
        return [Option(version, str(build)) for build in known]

    def _files(self, want: Want, cuda: int | None, option: Option, platform: Platform) -> tuple[File, ...] | NoBuild:
        source = self.sources[want.role, want.source]
        if want.role == DRIVER:
            want = replace(want, edition=option.build)
        elif want.role == FRAMEWORKS:
            want = replace(want, components=(option.build,) if option.build else ())
        try:
            return source.files(want, cuda, option.version, platform)
        except NoBuild as reason:
            return reason

    def _faults(self, want: Want, option: Option, kind: Kind) -> list[Fault]:
        return [Fault(kind, (want.role,), *each) for each in objections(want, option, kind.host, self.tables)]
