"""The mirrors that the real apt is configured with."""

import functools
import shutil

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base import process
from ansible_collections.gpufleet.cuda.plugins.module_utils._net import debian_mirrors


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this machine has no apt")
def test_they_are_found_with_no_package_records_and_no_cache_is_written(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    (tmp_path / "mirrors").write_text("https://cloud.invalid/debian\tpriority:1\n")
    (tmp_path / "status").write_text("This is no package's record.\n")
    (tmp_path / "sources.list").write_text(
        "deb http://vendor.invalid/apt bookworm main\n"
        "deb http://near.invalid:3142/debian/ bookworm main contrib\n"
        "deb http://ubuntu.invalid/ubuntu noble main\n"
        f"deb mirror+file://{tmp_path}/mirrors trixie main\n"
    )
    places = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "none", "Etc::parts": "none"}
    places.update({"State::status": "status", "Cache": "cache"})
    (tmp_path / "apt.conf").write_text("".join(f'Dir::{name} "{tmp_path / to}";\n' for name, to in places.items()))
    env = {**process.PLAIN_ENVIRONMENT, "APT_CONFIG": str(tmp_path / "apt.conf")}
    monkeypatch.setattr(debian_mirrors, "run", functools.partial(process.run, env=env))

    assert debian_mirrors.debian_mirrors() == [
        "http://near.invalid:3142/debian",
        "https://cloud.invalid/debian",
        "http://vendor.invalid/apt",
    ]
    assert list((tmp_path / "cache").iterdir()) == []
