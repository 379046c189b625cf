# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read Python package indexes: the simple API in its JSON and HTML forms, and plain folders."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from ...module_utils._errors import GpufleetError
from ...module_utils._web import Address, FetchError, Web, local_path, shown
from .._run_state import RunState
from .pip_config import PipConfig

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_DISTRIBUTION = re.compile(
    r"(?P<project>[\w.-]+?)-(?P<version>\d[\w.!+]*?)(?:-[\w.-]+-(?P<tags>[\w.]+)\.whl|\.tar\.gz)"
)


@dataclass(frozen=True)
class Link:
    name: str
    url: str
    sha256: str | None = None
    size: int | None = None
    yanked: bool = False

    @functools.cached_property
    def _fields(self) -> dict[str, str]:
        match = _DISTRIBUTION.fullmatch(self.name)
        return match.groupdict("") if match else {"project": "", "version": "", "tags": ""}

    @property
    def project(self) -> str:
        return normalized(self._fields["project"])

    @property
    def version(self) -> str:
        return self._fields["version"]

    @property
    def platform_tags(self) -> list[str]:
        """Empty for a source package."""
        return self._fields["tags"].split(".") if self._fields["tags"] else []


def normalized(project: str) -> str:
    return re.sub(r"[-_.]+", "-", project).lower()


def parse_page(text: str, url: str) -> list[Link]:
    if not text.lstrip().startswith("{"):
        anchors = _Anchors()
        anchors.feed(text)
        return [_html_link(attributes, urljoin(url, anchors.base)) for attributes in anchors.found]
    try:
        return [_json_link(entry, url) for entry in json.loads(text)["files"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise GpufleetError(f"{shown(url)} is not a page of a package index. Check pip's index-url.") from None


def _digest(text: str | None) -> str | None:
    return text.lower() if text and re.fullmatch(r"[0-9a-fA-F]{64}", text) else None


def _json_link(entry: Any, page: str) -> Link:
    url = urldefrag(urljoin(page, entry["url"])).url
    size = int(entry["size"]) if entry.get("size") else None
    return Link(entry["filename"], url, _digest(entry["hashes"].get("sha256")), size, bool(entry.get("yanked")))


def _html_link(attributes: dict[str, Any], page: str) -> Link:
    url, fragment = urldefrag(urljoin(page, attributes["href"]))
    name = unquote(urlsplit(url).path.rpartition("/")[2])
    return Link(name, url, _digest(fragment.removeprefix("sha256=")), None, "data-yanked" in attributes)


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.base = ""
        self.found: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and attributes.get("href"):
            self.found.append(attributes)
        elif tag == "base":
            self.base = attributes.get("href") or ""


class SimpleIndex:
    """The indexes that pip would search. Each page is fetched at most once in a run, and only when asked for."""

    def __init__(self, web: Web, state: RunState, read_config: Callable[[], PipConfig]) -> None:
        self._web, self._state = web, state
        self._config = functools.cache(read_config)
        self._page = functools.cache(self._shared_page)

    def links(self, project: str, indexes: Sequence[str] | None = None) -> list[Link]:
        config = self._config()
        pages = [f"{index}/{project}/" for index in (config.indexes if indexes is None else indexes)]
        pages += config.find_links if indexes is None else []
        links = [link for page in pages for link in self._page(page) if link.project == project]
        return sorted(links, key=lambda link: link.sha256 is None)  # Of two copies, the one that can be checked.

    def address(self, link: Link) -> Address:
        return self._config().address(link.url)

    def describe(self) -> str:
        config = self._config()
        return ", ".join(shown(self._web.mirrored(url)) for url in config.indexes + config.find_links)

    def _shared_page(self, url: str) -> list[Link]:
        key = self._web.mirrored(url)
        return [Link(**link) for link in self._state.once("pages", key, lambda: [*map(asdict, self._fetch(url))])]

    def _fetch(self, url: str) -> list[Link]:
        folder = local_path(self._web.mirrored(url))
        if folder and folder.is_dir():
            if not (folder / "index.html").exists():
                return [Link(path.name, path.as_uri(), size=path.stat().st_size) for path in folder.glob("*.whl")]
            url = (folder / "index.html").as_uri()
        try:
            answered, body = self._web.read(self._config().address(url), _ACCEPT)
        except FetchError as error:
            if error.is_missing:
                return []
            raise
        return parse_page(body.decode("utf-8-sig", "replace"), answered)
