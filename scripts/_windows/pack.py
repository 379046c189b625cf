"""Write carrier.ps1 with the checkout in it, since Ansible's `script` sends a Windows host only one file.

python pack.py CACHE INVENTORY...     Prints the path of the file.
"""

from __future__ import annotations

import base64
import contextlib
import io
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import checkout

HERE = Path(__file__).resolve().parent
KEPT_SECONDS = 24 * 3600  # Another run may still be sending its own file.


def store(text: str, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("gpufleet-*.ps1"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                old.unlink()
    with tempfile.NamedTemporaryFile("w", prefix="gpufleet-", suffix=".ps1", dir=folder, delete=False) as file:
        file.write(text)
    return file.name


def main(cache: str, *inventories: str) -> None:
    root = HERE.parents[1]
    # Other inventories may hold the controller's secrets, so only the named ones travel.
    parts = tuple(part for part in checkout.PARTS if part != "inventories")
    files = dict(checkout.files_of(root, parts + checkout.MANUAL))
    names = [Path(given).name for given in inventories]
    for given, name in zip(inventories, names):
        folder = next((each for each in (root / "inventories" / given, Path(given)) if each.is_dir()), None)
        if folder is None or name in ("", "..") or names.count(name) > 1:
            sys.exit(
                f"gpufleet_windows_inventory is {given!r}. Give the name of a folder in {root / 'inventories'}, or the "
                "whole path of a folder on this machine. Two such folders must differ in their names."
            )
        files.update({f"inventories/{name}/{each}": path for each, path in checkout.files_of(folder, (".",))})
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
        for name, path in files.items():
            packed.write(path, name)
    carrier = (HERE / "carrier.ps1").read_text().replace("@CHECKOUT@", base64.encodebytes(archive.getvalue()).decode())
    print(store(carrier, Path(cache).expanduser().absolute() / "windows"))


if __name__ == "__main__":
    main(*sys.argv[1:])
