"""Each probe, with the real loader, compiler and Python. NVIDIA's programs, MPI and the frameworks are STAND-INS.

tests/integration/test_probes.py has the real ones.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._operations import facts
from ansible_collections.gpufleet.cuda.plugins.module_utils._probes import driver, package_manager
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.installs import install_steps
from support.playbook import snapshot
from support.verification import stand_in_driver

CUDNN = "unsigned long cudnnGetVersion(void) { return 91400; }"
UUID = "GPU-41000000-0000-0000-0000-000000000000"  # That of the stand-in's first GPU, if its name begins with A.
SMI = f"""case $* in
*compute-apps*) cat ~/jobs 2>/dev/null ;;
*memory.used*) echo "{UUID}, 3 MiB" ;;
*query-gpu*) echo "NVIDIA A100, {UUID}, 00000000:31:00.0, 0x20B010DE, 40960 MiB, 8.0, 580.95.05" ;;
*) echo "CUDA Version : 13.0" ;;
esac"""


def only(findings, name):
    assert [each["id"] for each in findings] == [name], findings
    return findings[0]


@pytest.fixture
def gpu(user):
    """One GPU, whose name tells the stand-in for the driver how to behave."""
    user.program("nvidia-smi", SMI)
    user.write("driver/libcuda.so.1", stand_in_driver(loads_code=True))
    user.patch.setenv("LD_LIBRARY_PATH", f"{user.home}/driver")
    user.patch.setenv("STAND_IN_GPUS", str(gpus := user.write("gpus", "A100")))
    user.patch.setattr(driver, "_UVM", str(user.home))
    return gpus


def venv(user, **modules):
    (user.home / "venv/bin").mkdir(parents=True)
    (user.home / "venv/bin/python").symlink_to(sys._base_executable)
    user.write("venv/pyvenv.cfg", f"home = {os.path.dirname(sys._base_executable)}\n")
    for name, code in modules.items():
        user.write(f"venv/lib/python3.{sys.version_info[1]}/site-packages/{name}/__init__.py", code)
    return user.home / "venv"


def test_a_variable_that_breaks_a_library_is_found_by_trying_without_it(user):
    user.library("good/libcudnn.so.9", CUDNN)
    user.library("bad/libcudnn.so.9", "int other;")
    user.patch.setenv("LD_LIBRARY_PATH", f"{user.home}/good")
    assert user.findings("libcudnn") == []
    user.at_login("export LD_LIBRARY_PATH=$HOME/bad:$LD_LIBRARY_PATH")
    finding = only(user.findings("libcudnn"), "library-load-fails")
    assert finding["severity"] == "warning"
    assert finding["message"] == (
        f"A program cannot load cuDNN. It works without {user.home}/bad on LD_LIBRARY_PATH. "
        "It fails in a login, and works in the shell that started this run.\n"
        f"  {user.home}/bad/libcudnn.so.9: undefined symbol: cudnnGetVersion"
    )
    user.follow(finding)
    assert user.findings("libcudnn") == []


def test_a_library_that_only_a_login_finds_is_a_warning_unless_it_is_an_environments_own(user):
    user.library("tools/lib/libcudnn.so.9", CUDNN)
    user.at_login("export LD_LIBRARY_PATH=$HOME/tools/lib")
    finding = only(user.findings("libcudnn"), "library-load-fails")
    assert (finding["severity"], "and works in a login.\n" in finding["message"]) == ("warning", True)
    assert "ld.so.conf" not in finding["fix"]
    (user.home / "tools/conda-meta").mkdir()
    assert user.findings("libcudnn") == []


def test_a_part_of_cudnn_that_does_not_load_is_an_error(user):
    user.library("lib/libcudnn.so.9", CUDNN)
    user.write("lib/libcudnn_ops.so.9", "")
    user.patch.setenv("LD_LIBRARY_PATH", f"{user.home}/lib")
    finding = only(user.findings("libcudnn"), "library-load-fails")
    assert (finding["severity"], "libcudnn_ops.so.9: file too short" in finding["message"]) == ("error", True)


def test_a_header_of_another_release_shows_in_a_real_build(user):
    macros = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR {}\n#define CUDNN_PATCHLEVEL 0\n"
    user.write("cuda/include/cuda.h", "#define CUDA_VERSION 13000\n")
    user.write("cuda/include/crt/host_defines.h", "")
    user.write("cuda/bin/nvcc", "", 0o755)
    user.write("cudnn/include/cudnn.h", macros.format(14))
    (user.home / "cudnn/lib").mkdir()
    (user.home / "cudnn/lib/libcudnn.so").symlink_to(user.library("cudnn/lib/libcudnn.so.9", CUDNN))
    user.at_login(f"export PATH={user.home}/cuda/bin:$PATH")
    user.patch.setenv("PATH", f"{user.home}/cuda/bin:/usr/bin:/bin")
    user.patch.setenv("LD_LIBRARY_PATH", f"{user.home}/cudnn/lib")
    assert user.findings("with cuDNN") == []
    user.patch.setenv("CPATH", str(user.write("old/cudnn.h", macros.format(1)).parent))
    finding = only(user.findings("with cuDNN"), "library-build-fails")
    assert f"header of cuDNN 9.1, and then loads 9.14. It works without CPATH={user.home}/old." in finding["message"]


def test_what_fails_with_nvcc_is_told_in_its_finding(user):
    user.program("nvcc", "echo 'sh: 1: cicc: not found'; exit 127")
    user.program("mpirun", "exit 1")
    finding = only(user.findings("nvcc|MPI"), "nvcc-build-fails")
    assert finding["message"].endswith("These fail with it: starting an MPI program.\n  sh: 1: cicc: not found")


def test_cuda_home_is_taken_as_a_build_takes_it(user):
    user.at_login(f"export CUDA_HOME=$CUDA_HOME:{user.home}")
    user.program("nvcc", "")
    finding = only(user.findings("through CUDA_HOME"), "cuda-home-build-fails")
    assert f":{user.home}/bin/nvcc: not found" in finding["message"]


def test_a_damaged_install_of_ours_is_named_though_no_probe_uses_the_file(user):
    install = user.home / "prefix/gpufleet/nccl-2.28.9-abc"
    (step,) = install_steps(install, {"name": "nccl", "version": "2.28.9"}, lambda new: (new / "a.h").write_text("a"))
    step.apply()
    user.write(".local/opt/gpufleet/gpufleet-env.sh", f"export NCCL_ROOT={install}\n")
    assert user.findings("nothing") == []
    (install / "a.h").write_text("")
    assert only(user.findings("nothing"), "install-damaged")["message"] == f"{install}/a.h is empty."


@pytest.mark.parametrize(
    ("mpicc", "mpirun", "name", "words"),
    [
        ("echo 'fatal error: mpi.h: No such file'; exit 1", "", "mpi-build-fails", "mpi.h: No such file"),
        ("touch ranks", "echo 'error: rank 0 of 1'", "mpi-launch-fails", "rank 0 of 1"),
        ("touch ranks", "echo waiting; sleep 600", "probe-timed-out", "mpirun --version\n  waiting"),
    ],
)
def test_an_mpi_that_does_not_build_start_or_end(user, mpicc, mpirun, name, words):
    user.program("mpicc", mpicc)
    user.program("mpirun", mpirun)
    assert words in only(user.findings("MPI", seconds=2), name)["message"]


def test_a_gpu_is_used_only_while_no_job_holds_it(user, gpu):
    gpu.write_text("A100 broken")
    assert "other data than it was given" in only(user.findings("nothing"), "cuda-start-fails")["message"]
    user.write("jobs", f"{UUID}, 4242, python\n")
    assert user.findings("nothing") == []


def test_no_probe_loads_a_kernel_module(user, gpu):
    platform_of = facts.platform_of
    user.patch.setattr(facts, "platform_of", lambda tree: {**platform_of(tree), "container": False, "wsl": False})
    user.patch.setattr(driver, "_UVM", str(user.home / "none"))
    gpu.write_text("")  # So that cuInit would fail.
    assert only(user.findings("nothing"), "gpu-not-probed")["severity"] == "info"


def test_hidden_gpus_are_one_story_which_the_rule_tells(user, gpu):
    user.at_login("export CUDA_VISIBLE_DEVICES=-1")
    environment = venv(user, cupy="def ones(count): raise RuntimeError('cudaErrorNoDevice')")
    user.patch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    finding = only(user.findings("cupy", rules=True, environments=[environment]), "gpus-hidden")
    assert finding["message"].endswith("It works without CUDA_VISIBLE_DEVICES=-1.\n  cuInit: no device (error 100)")


def test_a_kernel_runs_on_the_idle_gpu_and_is_built_for_it(user, gpu):
    kernel = user.program("built", '[ $# = 0 ] || { echo "no kernel image on $CUDA_VISIBLE_DEVICES"; exit 1; }')
    user.program("nvcc", f"case $* in --list*) echo compute_80 ;; *sm_80*) cp {kernel} kernel ;; esac")
    assert only(user.findings("nvcc"), "kernel-launch-fails")["message"].endswith(f"\n  no kernel image on {UUID}")


def test_frameworks_are_imported_and_given_a_gpu_and_nothing_is_written(user, gpu):
    torch = "class version: cuda = None\n__version__ = '2.8.0+cpu'"
    environment = venv(user, torch=torch, cupy="import missing_part", torchaudio="")
    before = snapshot(user.home)
    imports, computes = user.findings("Using", environments=[environment])
    assert (imports["id"], computes["id"]) == ("framework-import-fails", "framework-gpu-fails")
    assert imports["message"].endswith("ModuleNotFoundError: No module named 'missing_part'")
    assert "PyTorch 2.8.0+cpu was built without CUDA" in computes["message"]
    assert snapshot(user.home) == before


def test_torchvision_is_asked_for_its_native_code(user):
    environment = venv(user, torchvision="raise SystemExit('All of it was imported.')")
    extension = next(environment.glob("lib/*/site-packages/torchvision")) / "extension.py"
    extension.write_text("def _assert_has_ops(): raise RuntimeError('Could not load custom C++ ops')")
    finding = only(user.findings("torchvision", environments=[environment]), "framework-import-fails")
    assert finding["message"].endswith("\n  RuntimeError: Could not load custom C++ ops")


def test_the_active_environment_is_tried_and_a_named_one_must_be_there(user):
    user.at_login(f"export VIRTUAL_ENV={venv(user, jax='raise OSError(5)')}")
    found = user.findings("python", environments=["~/typo"])
    assert [each["message"].partition("\n")[0] for each in found] == [
        f"{user.home}/typo/bin/python does not start.",
        f"{user.home}/venv/bin/python cannot import jax.",
    ]


def test_nvidias_hook_and_the_engine_are_asked(user):
    user.program("nvidia-container-cli", "")
    user.program("dockerd", "")
    user.program("docker", f"echo '{json.dumps({'Runtimes': {'runc': {}}})}'")
    assert user.findings("hook|Docker") == []
    user.program("nvidia-container-cli", "echo 'error while loading shared libraries: libnvidia-container.so.1'; false")
    user.program("docker", f"echo '{json.dumps({'ServerErrors': ['Cannot connect to the Docker daemon']})}'")
    engine, hook = user.findings("hook|Docker")
    assert (engine["id"], hook["id"]) == ("container-engine-fails", "container-hook-fails")
    assert engine["message"] == "Docker does not answer.\n  Cannot connect to the Docker daemon"


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this machine has no apt")
def test_apt_is_quoted_without_a_password(user):
    sources = user.write("apt/sources.list", "deb https://me:s3cret@example.invalid/debian\n")
    own = (f"-oDir::Etc::sourcelist={sources}", "-oDir::Etc::sourceparts=-")
    user.patch.setattr(package_manager, "_APT", (*package_manager._APT, *own))
    assert "E: Malformed entry 1" in only(user.findings("package"), "package-manager-fails")["message"]
    sources.write_text("https://me:s3cret@example.invalid/debian stable main\n")
    assert "Type 'https://example.invalid/debian'" in only(user.findings("package"), "package-manager-fails")["message"]


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this machine has no apt")
def test_apts_list_is_named_whole_when_its_server_has_a_port(user):
    sources = user.write("apt/sources.list", "deb [trusted=yes] http://mirror.invalid:8080/debian ./\n")
    listed = user.write("var/lib/apt/lists/mirror.invalid:8080_debian_._Packages", "<html>Log in first</html>\n")
    own = (f"-oDir::Etc::sourcelist={sources}", "-oDir::Etc::sourceparts=-", f"-oDir::State::lists={listed.parent}")
    user.patch.setattr(package_manager, "_APT", (*package_manager._APT, *own))
    said = only(user.findings("package"), "package-manager-fails")["message"]
    assert package_manager._FILE.findall(said) == [f"/var/lib/apt/lists/{listed.name}"]


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this machine has no apt")
def test_a_line_number_is_no_part_of_a_files_name(user, tmp_path):
    sources = user.write("etc/apt/sources.list", "deb [trusted=yes] http://mirror.invalid/debian ./\n" * 2)
    own = (f"-oDir::Etc::sourcelist={sources}", "-oDir::Etc::sourceparts=-", f"-oDir::State::lists={tmp_path}")
    said = subprocess.run([*package_manager._APT, *own], capture_output=True, text=True, check=False).stderr
    assert f"{sources}:2" in said
    assert set(package_manager._FILE.findall(said)) == {"/etc/apt/sources.list"}
