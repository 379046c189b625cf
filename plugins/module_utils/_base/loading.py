# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""On a converged host, loading a module takes longer than its work."""

from __future__ import annotations

import atexit
import functools
import gc
import zipimport

_OBJECTS_PER_COLLECTION = 200_000
_FIRST_STATEMENT = b"\nfrom __future__ import annotations"
_COMPILE_ONCE = (
    b"; import functools as _f, gc as _g, zipimport as _z; _g.set_threshold(%d)"
    b"; hasattr(_z, '_compile_source') and setattr(_z, '_compile_source', _f.lru_cache(2)(_z._compile_source))"
) % _OBJECTS_PER_COLLECTION


def patch_payload(payload: bytes) -> bytes:
    """Make a module's payload compile each file once, as `load_quickly` does, but before it imports Ansible."""
    return payload.replace(_FIRST_STATEMENT + b"\n", _FIRST_STATEMENT + _COMPILE_ONCE + b"\n", 1)


def load_quickly() -> None:
    """Call it before the other imports. Ansible sends them in a zip file, of which Python compiles each file twice."""
    if compile_source := getattr(zipimport, "_compile_source", None):
        vars(zipimport)["_compile_source"] = functools.lru_cache(maxsize=2)(compile_source)
    collect_rarely(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Or Python would go through all objects several times as it ends.


def collect_rarely(objects: int) -> None:
    """Spare a short process most garbage collections. In a fork, each would also copy the parent's memory."""
    gc.freeze()
    gc.set_threshold(objects)
