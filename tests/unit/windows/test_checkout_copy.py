"""The copy of the Windows checkout that windows.ps1 keeps in Linux, and the one file that the playbook sends."""

import base64
import io
import os
import runpy
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.versions import Version
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._components.gpu_frameworks.source import usual_build
from support.playbook import ROOT, snapshot

checkout = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/_windows/checkout.py")))
HOSTS = "inventories/wsl/hosts.yml"


@pytest.fixture
def sides(tmp_path):
    windows, linux = tmp_path / "windows", tmp_path / "linux"
    files = {
        "scripts/run": b"#!/bin/sh\r\necho ran\r\n",
        HOSTS: b"a: 1\r\n",
        "docs/x.png": b"\x89\r\n\0",
        ".git/x": b"",
    }
    for name, data in files.items():
        (windows / name).parent.mkdir(parents=True)
        (windows / name).write_bytes(data)
    return windows, linux


def copy(windows, linux):
    files = checkout.read_checkout(windows)
    pending = checkout.changes(files, linux)
    checkout.apply(files, pending, linux)
    return sorted(pending)


def test_scripts_run_in_the_copy_and_a_second_copy_touches_nothing(sides):
    linux = sides[1]
    assert copy(*sides) == ["docs/x.png", HOSTS, "scripts/run"]
    assert subprocess.check_output([linux / "scripts/run"]) == b"ran\n"
    assert (linux / "docs/x.png").read_bytes() == b"\x89\r\n\0"
    assert not os.access(linux / HOSTS, os.X_OK)
    before = snapshot(linux)
    assert (copy(*sides), snapshot(linux)) == ([], before)


def test_an_edit_on_either_side_is_kept_and_one_on_both_is_refused(sides):
    windows, linux = sides
    copy(*sides)
    (windows / HOSTS).write_text("a: 2\n")
    assert copy(*sides) == [HOSTS]
    (linux / HOSTS).write_text("a: 3\n")
    assert copy(*sides) == copy(*sides) == []

    (windows / HOSTS).write_text("a: 4\n")
    (windows / "scripts/run").write_text("later")
    before = snapshot(linux)
    with pytest.raises(checkout.Refusal, match=f"changed both in Windows and in Linux: {linux / HOSTS}. To keep"):
        copy(*sides)
    assert snapshot(linux) == before
    (linux / HOSTS).unlink()
    assert copy(*sides) == [HOSTS, "scripts/run"]
    assert (linux / HOSTS).read_text() == "a: 4\n"


def test_a_file_that_is_gone_in_windows_goes_unless_it_was_edited(sides):
    windows, linux = sides
    copy(*sides)
    (linux / HOSTS).write_text("mine")
    (linux / "notes").write_text("mine")
    (windows / HOSTS).unlink()
    (windows / "docs/x.png").unlink()
    assert copy(*sides) == ["docs/x.png"]
    assert [(linux / name).exists() for name in (HOSTS, "notes", "docs/x.png")] == [True, True, False]


def test_someone_elses_folder_is_refused_and_a_copy_that_was_cut_short_is_finished(sides):
    windows, linux = sides
    (linux / ".git").mkdir(parents=True)
    with pytest.raises(checkout.Refusal, match="exists, and this script did not make it"):
        copy(*sides)
    (linux / ".git").rmdir()
    (linux / checkout.RECORD).write_text('{"format": 1, "files": {}}')
    (linux / "docs").mkdir()
    (linux / "docs/x.png").write_bytes((windows / "docs/x.png").read_bytes())
    assert copy(*sides) == [HOSTS, "scripts/run"]


def test_the_playbook_sends_only_the_named_inventories(tmp_path):
    (tmp_path / "kurs/group_vars").mkdir(parents=True)
    (tmp_path / "kurs/group_vars/all.yml").write_text("a: 1")
    pack = [sys.executable, "-B", ROOT / "scripts/_windows/pack.py", tmp_path / "cache"]
    old = subprocess.check_output([*pack, "wsl"], text=True).strip()
    os.utime(old, (0, 0))
    subprocess.run([*pack, "wsl", tmp_path / "kurs"], check=True)
    (carrier,) = (tmp_path / "cache/windows").iterdir()
    assert carrier.stat().st_mode & 0o077 == 0
    packed = carrier.read_text().partition("@'\n")[2].partition("'@")[0]
    names = zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))).namelist()
    assert [name for name in names if name.endswith(".yml") and name.startswith("inventories/")] == [
        *(HOSTS, "inventories/kurs/group_vars/all.yml")
    ]
    assert {"scripts/windows.ps1", "scripts/run", "ansible.cfg", "requirements.txt"} < set(names)
    # A file that is not packed would be removed from the copy in Linux.
    assert {name for name in checkout.read_checkout(ROOT) if not name.startswith("inventories/")} < set(names)
    for wrong in (["none"], ["wsl", ROOT / "inventories/wsl"], [""], [".."]):
        assert "Give the name of a folder" in subprocess.run([*pack, *wrong], capture_output=True, text=True).stderr


def test_the_examples_toolkit_is_the_one_that_its_pytorch_is_built_with():
    example = yaml.safe_load((ROOT / HOSTS).read_text())["gpu_nodes"]["vars"]
    assert usual_build(Version.of(example["gpu_frameworks_version"])) == example["cuda_toolkit_version"]
