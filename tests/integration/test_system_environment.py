"""The system's environment files on lab hosts, as real sshd, PAM and sudo read them."""

import base64
import io
import tarfile

import pytest

from lab import HostSpec, Lab
from support.dry_run import run_as_announced
from support.fleet import Fleet, needs_lab
from support.playbook import ROOT
from support.purging import PURGE

pytestmark = needs_lab

THEIRS = b'# caf\xe9\nTOKEN=s3cret\nPATH="/opt/s3cret/bin:\\\n/usr/sbin:/usr/bin"\nLAST=1'
STATE = "cd /etc; stat -c '%U %G %a %h %i' environment; base64 environment; ls profile.d ld.so.conf.d"


@pytest.fixture
def wheels(server, index):
    return {
        "gpufleet_source": "wheel",
        "gpufleet_wheel_index": f"{server.url}/simple",
        "cuda_toolkit_version": "13.0",
        "cuda_toolkit_components": ["cudart"],
    }


def write_environment(lab, host, data):
    lab.root(host, "base64 -d >/etc/environment", input=base64.b64encode(data).decode())


def test_the_administrators_file_is_kept_hidden_and_given_back(tmp_path, wheels):
    with Lab(tmp_path / "lab", [HostSpec("node")]) as lab:
        fleet = Fleet(lab, tmp_path)
        write_environment(lab, "node", THEIRS)
        fleet.sh("node", "chgrp adm /etc/environment; chmod 664 /etc/environment; ln /etc/environment /etc/other-name")
        before = fleet.sh("node", STATE)

        assert "s3cret" not in fleet.run("node", "-vvv", "--diff", **wheels).output
        path = "/usr/local/cuda/bin:/opt/s3cret/bin:/usr/sbin:/usr/bin"
        assert lab.ssh("node", "printenv PATH TOKEN LAST; sudo true").stdout == f"{path}\ns3cret\n1\n"
        assert fleet.sh("node", STATE).partition("\n")[0] == before.partition("\n")[0]

        assert "s3cret" not in fleet.run("node", "-vvv", "--diff", gpufleet_system_wide=False, **wheels).output
        assert fleet.sh("node", STATE) == before
        assert "libcudart" not in fleet.sh("node", "ldconfig -p")


@pytest.mark.slow
def test_hand_edits_a_private_file_and_pam_env_conf(tmp_path, wheels):
    with Lab(tmp_path / "lab", [HostSpec("old"), HostSpec("new", "debian13")]) as lab:
        fleet, hosts = Fleet(lab, tmp_path), "old,new"
        for host in lab.hosts:
            write_environment(lab, host, THEIRS + b"\n")
        fleet.sh("new", "chown root:adm /etc/environment; chmod 640 /etc/environment")
        run_as_announced(fleet, hosts, **wheels)
        for host in lab.hosts:
            fleet.sh(host, "sed -i '/^# END gpufleet/d' /etc/environment; echo LATER=s3cret >>/etc/environment")
        for changed in (True, False):
            run = fleet.run(hosts, "--diff", **wheels)
            assert [run.count("changed", host) > 0 for host in lab.hosts] == [changed] * 2
            assert "s3cret" not in run.output
        assert [lab.ssh(host, "printenv LATER CUDA_HOME").stdout for host in lab.hosts] == [
            "s3cret\n/usr/local/cuda\n"
        ] * 2
        assert fleet.sh("new", "stat -c '%G %a' /etc/environment") == "adm 640\n"

        fleet.sh("old", "echo 'PATH DEFAULT=/usr/bin' >>/etc/security/pam_env.conf")
        assert lab.ssh("old", "printenv PATH").stdout == "/usr/bin\n"
        assert "/etc/security/pam_env.conf sets PATH" in fleet.run("old", **wheels)

        fleet.run(hosts, playbook=PURGE, cuda_purge_confirm=True)
        for host in lab.hosts:
            assert base64.b64decode(fleet.sh(host, "base64 /etc/environment")) == THEIRS + b"\nLATER=s3cret\n"


@pytest.mark.slow
def test_only_this_prefixs_system_files_go_and_root_is_asked_for_first(tmp_path, wheels):
    with Lab(tmp_path / "lab", [HostSpec("node")]) as lab:
        fleet = Fleet(lab, tmp_path)
        bare = fleet.sh("node", "cat /etc/environment; ls /etc/profile.d /etc/ld.so.conf.d")
        fleet.run("node", gpufleet_prefix="/opt/usr/local", **wheels)
        fleet.sh("node", "chown -R fleet: /opt/usr/local")
        state = fleet.sh("node", STATE)
        fleet.run("node", gpufleet_system_wide=False, **wheels)
        assert fleet.sh("node", STATE) == state

        off = {"gpufleet_prefix": "/opt/usr/local", "gpufleet_system_wide": False, **wheels}
        refused = fleet.run("node", ok=False, ansible_become_exe="false", **off)
        assert "taking our files out of /etc needs root" in refused
        fleet.sh("node", "rm /etc/profile.d/gpufleet.sh")
        fleet.run("node", playbook=fleet.roles_alone("cuda_toolkit"), **off)
        assert fleet.sh("node", "cat /etc/environment; ls /etc/profile.d /etc/ld.so.conf.d") == bare
        assert fleet.sh("node", "find /opt/usr/local -user root") == ""
        assert fleet.run("node", ansible_become_exe="false", **off).count("changed", "node") == 0


@pytest.mark.slow
def test_a_host_whose_path_was_broken_by_format_1_is_repaired(tmp_path, wheels):
    block = (
        "# BEGIN gpufleet.cuda: it repeats the settings above behind its own, so run it again after you edit them\n"
        'CUDA_HOME="/usr/local/cuda"\nCUDA_PATH="/usr/local/cuda"\nCPATH="/usr/local/cuda/include"\n'
        'LIBRARY_PATH="/usr/local/cuda/lib64"\nPATH="/usr/local/cuda/bin:/opt/s3cret/bin:\\"\n# END gpufleet.cuda\n'
    )
    with Lab(tmp_path / "lab", [HostSpec("node")]) as lab:
        fleet = Fleet(lab, tmp_path)
        write_environment(lab, "node", THEIRS + b"\n" + block.encode())
        assert lab.ssh("node", "sudo true", check=False).returncode == 127
        fleet.run("node", **wheels)
        assert lab.ssh("node", "sudo true && printenv PATH CPATH", check=False).stdout.endswith(":/usr/sbin:/usr/bin\n")


@pytest.mark.slow
@pytest.mark.parametrize("image", ["debian12", "debian13"])
def test_the_property_holds_with_each_release_of_pam(tmp_path, image):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(ROOT / "plugins/module_utils", "ansible_collections/gpufleet/cuda/plugins/module_utils")
        archive.add(ROOT / "tests/support/real_pam.py", "real_pam.py")
    with Lab(tmp_path / "lab", [HostSpec("node", image)]) as lab:
        script = "cd /root && base64 -d | tar -xz && python3 real_pam.py 1000 500"
        assert "'edited': 4" in lab.root("node", script, input=base64.b64encode(packed.getvalue()).decode()).stdout


@pytest.mark.slow
def test_with_only_modules_a_login_has_nothing_until_it_loads_one(tmp_path, wheels):
    def login(shell, *lines):
        return lab.ssh("node", f"{shell} -l", input="\n".join([*lines, ""]), check=False).stdout.splitlines()

    show = "env | grep -e CUDA -e /cuda | grep -c -v ^_"
    stacks = {"next": {"cuda_toolkit_version": "13.1", "cuda_toolkit_components": ["cudart"]}}
    with Lab(tmp_path / "lab", [HostSpec("node")]) as lab:
        fleet, modules = Fleet(lab, tmp_path), {**wheels, "gpufleet_system_wide": "modules", "gpufleet_stacks": stacks}
        fleet.sh("node", "apt-get update -qq && apt-get install -y --no-install-recommends environment-modules tcsh")
        state = "cat /etc/environment; ls /etc/profile.d /etc/ld.so.conf.d /etc/csh/login.d /usr/local"
        before = fleet.sh("node", state)
        fleet.run("node", **wheels)
        run_as_announced(fleet, "node", **modules)
        assert "libcudart" not in fleet.sh("node", "ldconfig -p")
        for shell in ("bash", "tcsh"):
            loads = [f"module load {name}; printenv CUDA_HOME; module purge" for name in ("cuda", "gpufleet/next")]
            printed = login(shell, show, *loads, show, "module load dot; printenv LOADEDMODULES")[-5:]
            assert printed == ["0", "/usr/local/cuda-13.0", "/usr/local/stacks/next/cuda", "0", "dot"]
        fleet.run("node", playbook=PURGE, cuda_purge_stacks="next", cuda_purge_confirm=True)
        assert fleet.run("node", **{**modules, "gpufleet_stacks": {}}).count("changed", "node") == 0
        fleet.run("node", **wheels)
        assert lab.ssh("node", "printenv CUDA_HOME; ls /etc/csh/login.d").stdout == "/usr/local/cuda\nmodules\n"
        fleet.run("node", **modules)
        fleet.run("node", playbook=PURGE, cuda_purge_confirm=True)
        assert fleet.sh("node", state) == before
