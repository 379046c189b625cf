"""What an earlier release installed, locked, cached and bundled is taken over. This clone's history has it."""

import json
import shutil

import pytest

from lab import HostSpec, Lab
from support.bundles import cut_off
from support.fleet import Fleet, needs_lab
from support.local_fleet import REPORT
from support.openmpi_stand_in import write_source
from support.playbook import snapshot
from support.releases import RELEASES, unpack_release

pytestmark = pytest.mark.slow


@pytest.fixture(params=RELEASES)
def earlier(request, tmp_path):
    """Its site.yml, and the environment in which that finds its own collection."""
    tree = unpack_release(request.param, tmp_path / "earlier")
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "earlier"), "ANSIBLE_STDOUT_CALLBACK": "default"}
    return tree / "playbooks/site.yml", env


def test_wheels_and_a_build_stay_as_they_are(local, index, earlier):
    def installs():
        return {path.name: snapshot(path) for path in local.folder.glob("a/gpufleet/*-*") if path.is_dir()}

    local.variables.update(
        nccl_version="2", openmpi_cuda_aware_version="5.0", openmpi_cuda_aware_file=write_source(local.folder)
    )
    local.run(playbook=earlier[0], env=earlier[1])
    lock, before = local.lock.read_text(), installs()
    assert sorted(name.partition("-")[0] for name in before) == ["cuda", "cudnn", "nccl", "openmpi"]
    index.add_cudnn("9.15.0.57")

    local.run(gpufleet_locked=True)
    assert (local.lock.read_text(), installs(), local.version("cudnn")) == (lock, before, "9.14.0.64")
    assert local.run(gpufleet_locked=True).count("changed", "a") == 0
    local.run(playbook=REPORT)
    assert local.report()["a"]["drift"] == []

    shutil.rmtree(local.folder / "a")  # The build is in the cache too.
    assert "building Open MPI" not in local.run(gpufleet_locked=True)


@needs_lab
def test_packages_stay_as_they_are(tmp_path, earlier):
    request = {"cuda_toolkit_version": "12.8", "cudnn_version": "9", "nccl_version": "2"}
    request["gpufleet_report_dir"] = tmp_path / "report"
    with Lab(tmp_path / "lab", [HostSpec("apt"), HostSpec("dnf", "rhel9")], nvidia=True) as lab:

        def history():
            return fleet.sh("apt", "cat /var/log/dpkg.log"), fleet.sh("dnf", "rpm -qa --qf '%{NEVRA} %{INSTALLTID}\\n'")

        fleet = Fleet(lab, tmp_path)
        playbook, fleet.env = earlier
        fleet.run("apt,dnf", playbook=playbook, **request)
        lock, before = fleet.lock.read_text(), history()
        assert all("libnccl" in each for each in before)
        fleet.nvidia.add_newer()

        fleet.env = {}
        fleet.run("apt,dnf", gpufleet_locked=True, **request)
        assert (fleet.lock.read_text(), history()) == (lock, before)
        again = fleet.run("apt,dnf", gpufleet_locked=True, **request)
        assert (again.count("changed", "apt"), again.count("changed", "dnf")) == (0, 0)
        fleet.run("apt,dnf", playbook=REPORT, **request)
        assert [host["drift"] for host in json.loads((tmp_path / "report/report.json").read_text())["hosts"]] == [
            [],
            [],
        ]


@needs_lab
def test_a_bundle_serves_hosts_with_no_route_out(tmp_path, earlier):
    hosts = [HostSpec(f"{use}-apt", "debian12-build") for use in ("stage", "new")]
    hosts += [HostSpec(f"{use}-dnf", "rhel9") for use in ("stage", "new")]
    request = {"cuda_toolkit_version": "13.0", "cudnn_version": "9", "nccl_version": "2"}
    openmpi = {"openmpi_cuda_aware_version": "5.0", "openmpi_cuda_aware_file": write_source(tmp_path)}
    request["by_host"] = {"stage-apt": openmpi, "new-apt": openmpi}
    with Lab(tmp_path / "lab", hosts, nvidia=True) as lab:
        online, bundle = Fleet(lab, tmp_path), tmp_path / "bundle"
        playbook, online.env = earlier
        online.run("stage-apt,stage-dnf", playbook=playbook, **request)
        online.run("stage-apt,stage-dnf", playbook=playbook.with_name("bundle.yml"), gpufleet_bundle=bundle, **request)
        site, asked = cut_off(online, tmp_path)
        shutil.copy(online.lock, site.lock)
        openmpi["openmpi_cuda_aware_file"].unlink()
        written = snapshot(bundle)

        run = site.run("new-apt,new-dnf", gpufleet_bundle=bundle, gpufleet_locked=True, **request)
        assert "building Open MPI" not in run
        assert "mpi_built_with_cuda_support:value:true" in lab.ssh("new-apt", "ompi_info").stdout
        for kind in ("apt", "dnf"):
            assert site.packages(f"new-{kind}") == online.packages(f"stage-{kind}") != {}
        assert (asked(), snapshot(bundle), site.lock.read_text()) == (set(), written, online.lock.read_text())
