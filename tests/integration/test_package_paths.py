"""Packages beside unpacked and hand-made installs, local installers, and the distribution's own toolkit."""

import dataclasses
import zipfile

import pytest

from lab import HostSpec, Lab
from lab.nvidia import Program, releases, toolkit
from support.fleet import Fleet, needs_lab
from support.openmpi_stand_in import write_source
from support.playbook import ROOT
from support.wheels import real_wheels

pytestmark = [needs_lab, pytest.mark.slow]

KERNEL = (ROOT / "tests/programs/kernel.cu").read_text()
COMPILE = "cat >kernel.cu && nvcc kernel.cu && ./a.out"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    images = {"mixed": "debian12-build", "byhand": "debian12", "apt": "ubuntu2204", "dnf": "rhel9"}
    images["real"] = "debian13-build"
    hosts = [HostSpec(name, image) for name, image in images.items()]
    with Lab(tmp_path_factory.mktemp("paths"), hosts, nvidia=True) as running:
        yield running


@pytest.fixture
def fleet(lab, tmp_path):
    return Fleet(lab, tmp_path)


def test_packages_replace_an_unpacked_stack_and_the_reverse_is_refused(fleet, tmp_path):
    """Open MPI's source is the stand-in."""
    request = {"cuda_toolkit_version": "13.0", "cudnn_version": "9"}
    fleet.run("mixed", gpufleet_source="archive", cudnn_into_toolkit=True, **request)
    unpacked = "find /usr/local/gpufleet/cuda-* -type f | sort"
    files = fleet.sh("mixed", unpacked)

    request.update(openmpi_cuda_aware_version="5.0", openmpi_cuda_aware_file=write_source(tmp_path))
    fleet.run("mixed", **request)
    assert fleet.sh("mixed", unpacked) == files
    assert fleet.sh("mixed", "readlink -f /usr/local/cuda; test ! -L /usr/local/cudnn") == "/usr/local/cuda-13.0\n"
    assert "=> /lib/x86_64-linux-gnu/libcudnn.so.9" in fleet.sh("mixed", "ldconfig -p | grep -m1 libcudnn.so.9")
    assert fleet.lab.ssh("mixed", "echo $CUDA_HOME $CUDNN_ROOT; ompi_info").stdout.split() == [
        "/usr/local/cuda",
        "mca:mpi:base:param:mpi_built_with_cuda_support:value:true",
    ]
    assert "--with-cuda=/usr/local/cuda-13.0\n" in fleet.sh("mixed", "cat /usr/local/openmpi/share/arguments")
    assert "/usr/local/cuda-13.0/bin" in fleet.sh("mixed", "cat /usr/local/gpufleet/modulefiles/cuda/13.0")
    assert 'CUDNN_ROOT "/usr"' in fleet.sh("mixed", "cat /usr/local/gpufleet/modulefiles/cudnn/*")
    assert fleet.run("mixed", **request).count("changed", "mixed") == 0

    back = fleet.run("mixed", ok=False, gpufleet_source="archive", gpufleet_adopt=True, **request)
    assert "/usr/local/cuda-13.0 belongs to the package" in back


def test_an_install_made_by_hand_is_refused_unless_it_is_adopted(fleet):
    fleet.sh("byhand", "mkdir -p /usr/local/cuda-12.8/bin && cd /usr/local && touch cuda-12.8/bin/cuda-uninstaller")
    fleet.sh("byhand", "ln -s cuda-12.8 /usr/local/cuda")
    refused = fleet.run("byhand", ok=False, cuda_toolkit_version="12.8")
    assert "/usr/local/cuda-12.8 holds something that gpufleet.cuda did not install" in refused
    assert fleet.sh("byhand", "ls /etc/apt/preferences.d") == ""

    fleet.run("byhand", cuda_toolkit_version="12.8", gpufleet_adopt=True)
    assert fleet.sh("byhand", "ls /usr/local/cuda-12.8.before-gpufleet/bin") == "cuda-uninstaller\n"
    assert fleet.nvcc("byhand") == "12.8.93"


def test_installers_are_found_at_nvidias_addresses_or_sent_from_the_controller(fleet):
    own = {"cuda_toolkit_file": fleet.nvidia.file("cuda-repo-rhel9-12-8-local*")}
    request = {"gpufleet_source": "local", "cuda_toolkit_version": "12.8"}
    request["by_host"] = {"apt": {"cudnn_version": "auto", "nccl_version": "auto"}, "dnf": own}
    run = fleet.run("apt,dnf", **request)
    assert "NCCL is skipped" in run
    assert fleet.packages("apt")["libcudnn9-cuda-12"] == "9.14.0.64-1"
    for host in ("apt", "dnf"):
        assert fleet.nvcc(host) == "12.8.93"
        assert not [name for name in fleet.packages(host) if "nvidia" in name]
    assert not [each for each in fleet.lab.requests() if each.client in ("apt", "dnf") and "/compute/" in each.path]
    again = fleet.run("apt,dnf", **request)
    assert again.count("changed", "apt") == again.count("changed", "dnf") == 0


def with_real_binaries(package, wheel):
    """The lab's package with the files of one of NVIDIA's wheels, where the real package has them."""
    files = {}
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if name.startswith("nvidia/cu13/") and name[-1] != "/"):
            path, data = name.removeprefix("nvidia/cu13/"), archive.read(name)
            target = "targets/x86_64-linux/" * path.startswith(("include/", "lib/"))
            files[f"/usr/local/cuda-13.0/{target}{path}"] = Program(data) if "bin/" in path else data
    return dataclasses.replace(package, files=files)


def test_a_packaged_toolkit_with_the_wheels_real_binaries_compiles_a_file(fleet):
    lab = {package.name: package for package in toolkit.packages(releases.toolkit("13.0.2"), with_driver=True)}
    wheels = {"cuda-nvcc": "cuda_nvcc", "cuda-crt": "cuda_crt", "libnvvm": "nvvm", "cuda-cccl": "cuda_cccl"}
    real = [
        with_real_binaries(lab[f"{name}-13-0"], *real_wheels().glob(f"nvidia_{wheel}-13.0.*"))
        for name, wheel in {**wheels, "cuda-cudart-dev": "cuda_runtime"}.items()
    ]
    fleet.nvidia.repository("debian13").add([*real, dataclasses.replace(lab["cuda-cudart-13-0"], files={})])
    fleet.run("real", cuda_toolkit_version="13.0", cuda_toolkit_components="nvcc")
    assert fleet.lab.ssh("real", COMPILE, input=KERNEL).stdout == "cuda 13000\n"


def test_debians_own_toolkit_compiles_a_file(tmp_path):
    """The real nvidia-cuda-toolkit, from the Debian mirror: about 2 GB the first time."""
    with Lab(tmp_path / "lab", [HostSpec("node1")], nvidia=True) as lab:
        fleet = Fleet(lab, tmp_path)
        request = {"gpufleet_source": "distro", "cudnn_version": "auto"}
        run = fleet.run("node1", **request)
        assert "now has CUDA 11.8.0." in run
        assert "cuDNN is skipped" in run
        assert lab.ssh("node1", COMPILE, input=KERNEL).stdout == "cuda 11080\n"
        assert not [name for name in fleet.packages("node1") if "dkms" in name]
        assert fleet.run("node1", **request).count("changed", "node1") == 0
