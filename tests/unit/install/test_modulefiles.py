"""What a job script gets from our modulefiles, under the real module tools."""

import os
import shutil
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.errors import GpufleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._base.files import write_link
from ansible_collections.gpufleet.cuda.plugins.module_utils._base.steps import take
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.environment import render
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.environment.files import environment_steps
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.environment.stack import (
    PACKAGED,
    PublicInstall,
    read_stack,
    read_stacks,
)
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.store_maintenance import StoreMaintenance
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.installs import install_steps
from support.modules import SHELLS, TOOLS, with_modules
from support.releases import unpack_release

HOMES = "printenv CUDA_HOME", "printenv CUDNN_ROOT"
WRITE_AS_1_0 = """
import pathlib, sys
from ansible_collections.gpufleet.cuda.plugins.module_utils._environment import files, stack
prefix = pathlib.Path(sys.argv[1])
for step in files.environment_steps(stack.read_stack(prefix, prefix), prefix, system_wide=False, adopt=False):
    step.apply()
"""


class Prefix:
    def __init__(self, path):
        self.path, self.modules = path, path / "gpufleet/modulefiles"

    def install(self, name, version, key="a", stack=""):
        folder, install = self.path / "stacks" / stack if stack else self.path, self.store(f"{name}-{version}-{key}")
        link = folder / (f"cuda-{version.rpartition('.')[0]}" if name == "cuda" else name)
        about = {"name": name, "version": version, **({"prefix": str(link)} if name == "openmpi" else {})}
        take(install_steps(install, about, lambda _folder: None))
        folder.mkdir(parents=True, exist_ok=True)
        write_link(link, str(install))
        if name == "cuda":
            write_link(folder / "cuda", link.name)
        return str(install)

    def store(self, name):
        return self.path / "gpufleet" / name

    def steps(self):
        return environment_steps(read_stacks(self.path, self.path), self.path, system_wide=False, adopt=False)

    def write(self):
        take(self.steps())
        assert self.steps() == []

    def names(self, name):
        return sorted(each for each in os.listdir(self.modules / name) if each != ".version")


@pytest.fixture
def prefix(tmp_path):
    """CUDA 13.0 with cuDNN 9.14, and the stack legacy with 12.4 and 8.9."""
    made = Prefix(tmp_path)
    for name, version, stack in (
        ("cuda", "13.0.3", ""),
        ("cudnn", "9.14.0", ""),
        ("cuda", "12.4.1", "legacy"),
        ("cudnn", "8.9.7", "legacy"),
    ):
        made.install(name, version, stack=stack)
    made.write()
    return made


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("tool", TOOLS)
def test_a_version_stays_that_version_brings_its_toolkit_and_leaves_nothing_behind(prefix, tool, shell):
    new = prefix.install("cudnn", "9.15.0")
    prefix.write()
    rest = "env | grep -i -e cuda -e cudnn -e legacy | grep -v -e ^_ -e ^MODULEPATH; printenv PATH"
    loads = (
        ("module load " + name, *HOMES, "module purge")
        for name in ("cudnn/9.14.0", "cudnn", "cudnn/8.9.7", "gpufleet/legacy")
    )
    assert with_modules(tool, shell, prefix.modules, *(line for lines in loads for line in lines), rest) == [
        *(f"{prefix.path}/cuda-13.0", str(prefix.store("cudnn-9.14.0-a"))),
        *(f"{prefix.path}/cuda-13.0", new),
        *(str(prefix.store("cuda-12.4.1-a")), str(prefix.store("cudnn-8.9.7-a"))),
        *(f"{prefix.path}/stacks/legacy/cuda", f"{prefix.path}/stacks/legacy/cudnn"),
        "/usr/bin:/bin",
    ]


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cuda/12.4", "cudnn/9.14.0"),
        ("cuda/13.0", "gpufleet/legacy"),
        ("gpufleet/legacy", "cuda/13.0"),
        ("cudnn/9.14.0", "cudnn/8.9.7"),
    ],
)
def test_what_does_not_fit_what_is_loaded_is_refused(prefix, tool, first, second):
    (loaded,) = with_modules(
        tool, "bash", prefix.modules, f"module load {first}", f"module load {second}", "printenv LOADEDMODULES"
    )
    assert (first in loaded, second in loaded) == (True, False)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_library_takes_any_toolkit_of_its_major_version(prefix, tool):
    prefix.install("cuda", "12.8.1", stack="newer")
    prefix.write()
    script = ("module load cuda/12.8", "module load cudnn/8.9.7", "printenv LOADEDMODULES")
    assert with_modules(tool, "bash", prefix.modules, *script) == ["cuda/12.8:cudnn/8.9.7"]


def test_one_version_for_two_majors_of_cuda_has_two_names_that_never_swap(prefix):
    old = prefix.install("nccl", "2.27.7", "for12", stack="legacy")
    prefix.write()
    new = prefix.install("nccl", "2.27.7", "for13")
    prefix.write()
    assert prefix.names("nccl") == ["2.27.7", "2.27.7-cuda13"]
    script = [f"module load {name}; printenv NCCL_ROOT; module purge" for name in ("nccl/2.27.7", "nccl")]
    assert with_modules("modules", "bash", prefix.modules, *script) == [old, new]
    shutil.rmtree(old)
    prefix.write()
    assert prefix.names("nccl") == ["2.27.7-cuda13"]


def test_a_library_that_the_toolkit_has_left_behind_still_asks_for_its_own(prefix):
    prefix.install("cuda", "12.8.1")
    prefix.write()
    script = ("module load cudnn/9.14.0", "printenv LOADEDMODULES")
    assert with_modules("modules", "bash", prefix.modules, *script) == ["cuda/13.0:cudnn/9.14.0"]


def test_a_module_goes_with_its_install(prefix):
    prefix.install("cudnn", "9.15.0")
    prefix.write()
    maintenance = StoreMaintenance(str(prefix.path), str(prefix.path), "any")
    take(maintenance.prune_steps(0, maintenance.linked()))
    assert (prefix.names("cudnn"), prefix.steps()) == (["8.9.7", "9.15.0"], [])


def test_an_old_build_is_told_where_it_is_now(prefix):
    old = prefix.install("openmpi", "4.1.6")
    prefix.write()
    prefix.install("openmpi", "5.0.7")
    prefix.write()
    script = [
        f"module load {name}; printenv MPI_HOME OPAL_PREFIX; module purge" for name in ("openmpi/4.1.6", "openmpi")
    ]
    assert with_modules("modules", "bash", prefix.modules, *script) == [old, old, f"{prefix.path}/openmpi"]


def test_a_packaged_library_has_a_module_that_adds_no_folder_of_the_system(prefix):
    stack = read_stack(prefix.path, prefix.path, [PublicInstall("nccl", "2.28.9", PACKAGED)])
    take(environment_steps(stack, prefix.path, system_wide=False, adopt=False))
    script = ("module load nccl/2.28.9", "printenv LOADEDMODULES NCCL_ROOT LD_LIBRARY_PATH")
    assert with_modules("modules", "bash", prefix.modules, *script) == [
        "cuda/13.0:nccl/2.28.9",
        "/usr",
        f"{prefix.path}/cuda-13.0/lib64",
    ]
    assert "NCCL" not in (prefix.path / "gpufleet-env.sh").read_text()


def test_a_modulefile_of_1_0_stays_with_its_version(tmp_path):
    prefix, earlier = Prefix(tmp_path / "prefix"), tmp_path / "earlier"
    prefix.install("cuda", "13.0.3")
    prefix.install("cudnn", "9.14.0")
    unpack_release("1.0.0", earlier)
    subprocess.run([sys.executable, "-E", "-c", WRITE_AS_1_0, prefix.path], cwd=earlier, check=True)
    assert with_modules("modules", "bash", prefix.modules, "module load cudnn/9.14.0", HOMES[1]) == [
        f"{prefix.path}/cudnn"
    ]
    prefix.install("cudnn", "9.15.0")
    prefix.write()
    assert with_modules("modules", "bash", prefix.modules, "module load cudnn/9.14.0", HOMES[1]) == [
        str(prefix.store("cudnn-9.14.0-a"))
    ]


def test_a_modulefile_of_a_later_format_is_refused(prefix):
    path = prefix.modules / "cudnn/9.14.0"
    path.write_text(path.read_text().replace("format 1", "format 2"))
    with pytest.raises(GpufleetError, match="Upgrade the collection"):
        prefix.steps()


@pytest.mark.skipif(
    not (os.path.exists("/etc/csh/login.d/modules") and shutil.which("tcsh")),
    reason="no Environment Modules or no tcsh",
)
@pytest.mark.parametrize(
    ("shell", "theirs"), [("bash", "/etc/profile.d/modules.sh"), ("tcsh", "/etc/csh/login.d/modules")]
)
def test_a_login_gets_our_modules_and_keeps_the_sites(prefix, shell, theirs):
    ours, folder = prefix.path / "profile", prefix.path / "it's `true` [a]*!b"
    sh = render.profile_script(read_stacks(prefix.path, prefix.path), folder, only_modules=True)
    ours.write_text(sh if shell == "bash" else render.csh_profile(folder, theirs))

    def login(*scripts):
        script = "".join(f"source {each}\n" for each in scripts) + "printenv MODULEPATH\nprintenv PATH\n"
        env = {"PATH": "/usr/bin:/bin", "HOME": str(prefix.path)}
        return subprocess.check_output([shell, "-f"], input=script, env=env, text=True).splitlines()

    sites, path = login(theirs)
    assert login(ours, theirs) == [f"{folder}:{sites}", path]


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize("choice", ["module load cuda/12.4", "module load gpufleet/legacy", ". {}/gpufleet-env.sh"])
def test_a_new_shell_that_reads_the_profile_keeps_the_chosen_toolkit(prefix, tool, shell, choice):
    profile = prefix.path / "profile"
    profile.write_text(render.profile_script(read_stacks(prefix.path, prefix.path), prefix.modules, only_modules=False))
    show = 'echo "$CUDA_HOME ${PATH%%/bin:*}"'
    again = f"{shell} -fc '. {profile}; {show}'"
    chosen = choice.format(prefix.path / "stacks/legacy")
    lines = with_modules(
        tool, shell, prefix.modules, f". {profile}", again, chosen, show, again, f"PATH=/usr/bin:/bin {again}"
    )
    default, before, inherited, with_path_reset = lines
    assert default.split() == with_path_reset.split() == [f"{prefix.path}/cuda"] * 2
    assert default != before == inherited


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
def test_a_stacks_script_replaces_any_other_whole_and_spares_the_users_own(tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    prefix = Prefix(tmp_path / "it's [a] *prefix")
    for name, version, stack in (
        ("cuda", "13.0.3", ""),
        ("nccl", "2.28.9", ""),
        ("cuda", "12.4.1", "a"),
        ("cudnn", "8.9.7", "a"),
        ("cuda", "12.8.1", "ab"),
    ):
        prefix.install(name, version, stack=stack)
    prefix.write()
    theirs = {
        "PATH": "/opt/mpi/bin:/usr/bin:/bin",
        "MPI_HOME": "/opt/mpi",
        "LIBRARY_PATH": "/mine",
        "HOME": str(tmp_path),
    }

    def after(*folders):
        sourced = "".join(
            f"source ./{each}/gpufleet-env.fish; " if shell == "fish" else f". ./{each}/gpufleet-env.sh; "
            for each in folders
        )
        command = [shell, "-c" if shell == "fish" else "-euc", f"{sourced}env"]
        return sorted(subprocess.check_output(command, env=theirs, cwd=prefix.path, text=True).splitlines())

    for last in (".", "stacks/a", "stacks/ab"):
        alone = after(last)
        assert "MPI_HOME=/opt/mpi" in alone
        assert any(line.endswith(":/opt/mpi/bin:/usr/bin:/bin") for line in alone)
        for first in (".", "stacks/a", "stacks/ab"):
            assert after("stacks/a", first, last) == alone
