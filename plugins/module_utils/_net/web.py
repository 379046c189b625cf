# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one way in which the controller and hosts read an address: mirrors, proxy, credentials, retries, plain errors."""

from __future__ import annotations

import base64
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import unquote, urlsplit

from .._base import limits as _limits
from .._base.errors import GpufleetError
from .._base.files import CHUNK, format_size, read_text, write_text
from .._base.mappings import Options
from .._base.urls import with_encoded_login, without_login
from .process_settings import ProcessSettings

T = TypeVar("T")
_TIMEOUT = 60
_PROBE_TIMEOUT = 10
_SETTINGS, _CONTEXT_LOCK = ProcessSettings(), threading.Lock()


class FetchError(GpufleetError):
    """An address gave no usable answer. `status` is HTTP's, and 404 also for a missing local file."""

    def __init__(self, url: str, reason: str, status: int | None = None) -> None:
        super().__init__(f"{shown(url)} could not be fetched: {reason}.")
        self.reason, self.status = reason, status

    @property
    def is_missing(self) -> bool:
        return self.status in (404, 410)

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status >= 500 or self.status in (408, 429)


@dataclass(frozen=True)
class Address:
    url: str
    options: Options = field(default_factory=dict)  # For Ansible's Request.open, and `proxy`.


def mirrored(url: str, mirrors: Mapping[str, str]) -> str:
    old = max((old for old in mirrors if url == old or url.startswith(old + "/")), key=len, default="")
    return mirrors[old] + url[len(old) :] if old else url


def trusting(certificates: str, path: Path) -> str:
    """Write these certificates with the system's, since Ansible and pip take a file in place of those."""
    import ssl

    system = ssl.get_default_verify_paths().cafile
    write_text(path, f"{read_text(Path(system)) if system else ''}\n{certificates}")
    return str(path)


def shown(url: str) -> str:
    """An address as messages give it: without a password, or a query that may hold a token."""
    path = local_path(url)
    return str(path) if path else without_login(url).partition("?")[0]


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def credentials(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    return {
        "url_username": unquote(parts.username),
        "url_password": unquote(parts.password or ""),
        "force_basic_auth": True,
    }


def authorization(url: str) -> dict[str, str]:
    """Return the header for the login in a URL, if it has one."""
    if not (login := credentials(url)):
        return {}
    token = base64.b64encode(f"{login['url_username']}:{login['url_password']}".encode()).decode()
    return {"Authorization": f"Basic {token}"}


@dataclass(frozen=True)
class Web:
    mirrors: Mapping[str, str] = field(default_factory=dict)
    proxy: str = ""
    pauses: tuple[float, ...] = (1, 4)
    no_proxy: tuple[str, ...] = ()
    ca_path: str | None = None
    _contexts: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def mirrored(self, url: str) -> str:
        return mirrored(url, self.mirrors)

    def retrying(self, attempt: Callable[[], T]) -> T:
        for pause in self.pauses:
            try:
                return attempt()
            except FetchError as error:
                if not error.may_pass:
                    raise
                time.sleep(pause)
        return attempt()

    def read(self, address: Address, accept: str = "*/*") -> tuple[str, bytes]:
        """The address that answered, after redirects, and the whole answer."""

        def attempt() -> tuple[str, bytes]:
            with self._open(address, headers={"Accept": accept}) as response:
                data = _limits.read_index(response)
                if len(data) > _limits.INDEX_BYTES:
                    where, limit = shown(self.mirrored(address.url)), format_size(_limits.INDEX_BYTES)
                    raise GpufleetError(f"{where} is larger than {limit}, which no index is. Check the mirror.")
                if getattr(response, "length", None):  # What the server has promised and not sent.
                    raise EOFError
                return getattr(response, "url", address.url), data

        return self.retrying(attempt)

    def stream(self, address: Address, file: IO[bytes]) -> None:
        """One attempt at completing `file`. After a fault it holds what a later attempt can go on from."""
        start = file.tell()
        with self._open(address, decompress=False, headers={"Range": f"bytes={start}-"} if start else {}) as response:
            headers = getattr(response, "headers", {})
            goes_on = getattr(response, "status", 0) == 206 and headers.get("Content-Range", "").startswith(
                f"bytes {start}-"
            )
            if not goes_on:
                start = file.seek(file.truncate(0))
            length = getattr(response, "length", None)
            try:
                _copy(response, file)
                if length is not None and file.tell() < start + length:
                    reason = f"the download was cut short after {file.tell():,} of {start + length:,} bytes"
                    raise FetchError(self.mirrored(address.url), reason)
            except BaseException:
                if not (goes_on or headers.get("Accept-Ranges") == "bytes"):
                    file.seek(file.truncate(0))
                raise

    def probe(self, address: Address) -> int | None:
        """The size of what is there, if the server says. Raises at once if it is not to be had."""
        with self._open(address, method="HEAD", timeout=_PROBE_TIMEOUT) as response:
            length = getattr(response, "headers", {}).get("Content-Length")
            return int(length) if length and length.isdigit() else None

    @contextlib.contextmanager
    def _open(self, address: Address, method: str = "GET", **more: Any) -> Iterator[Any]:
        # Here, since most tasks fetch nothing and these take longer to load than such a task's work.
        import http.client
        import urllib.error

        from ansible.module_utils import urls

        url = self.mirrored(address.url)
        # What was set up for one server, its password above all, is not for the mirror that replaces it.
        own = address.options if url == address.url else {}
        url = with_encoded_login(url, option="The address of an index or a file")
        options = {"timeout": _TIMEOUT, **own, **credentials(url), **more}
        proxy = with_encoded_login(self.proxy or options.get("proxy") or "", option="The proxy's address")
        options.pop("proxy", None)
        environment = {"http_proxy": proxy, "https_proxy": proxy} if proxy else {}
        if self.no_proxy:
            environment["no_proxy"] = ",".join(self.no_proxy)
        tls = {
            "cafile": self.ca_path or options.get("ca_path"),
            "validate_certs": options.get("validate_certs", True),
            "client_cert": options.get("client_cert"),
        }
        try:
            if path := local_path(url):
                response = path.open("rb")
            else:
                with _CONTEXT_LOCK:  # Reading the system's certificates takes longer than most requests.
                    if (key := tuple(tls.values())) not in self._contexts:
                        self._contexts[key] = urls.make_context(**tls)
                client = urls.Request(
                    http_agent="gpufleet.cuda", unredirected_headers=["Authorization"], context=self._contexts[key]
                )
                with _SETTINGS.using(environment, client.context):
                    response = client.open(method, without_login(url), **options)
            with response:
                yield response
        except urllib.error.HTTPError as error:
            raise FetchError(url, f"the server answered {error.code} {error.reason}", error.code) from None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise FetchError(url, "there is no such file", 404) from None
        except (http.client.IncompleteRead, EOFError):
            raise FetchError(url, "the download was cut short") from None
        except (OSError, ValueError, http.client.HTTPException, urls.ConnectionError) as error:
            raise FetchError(url, str(getattr(error, "reason", error))) from None


def _copy(response: Any, file: IO[bytes]) -> None:
    """Write a megabyte at a time. TLS gives 16 kB, and a write for each of those is slow.

    What has arrived is also written after a fault, so that the download can resume from there.
    """
    held = bytearray()
    try:
        while chunk := response.read1(CHUNK - len(held)):
            held += chunk
            if len(held) == CHUNK:
                full, held = held, bytearray()
                _store(full, file)
    finally:
        _store(held, file)


def _store(data: bytearray, file: IO[bytes]) -> None:
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        raise GpufleetError(
            f"The download could not be stored in {Path(file.name).parent}: {error.strerror}."
        ) from None
