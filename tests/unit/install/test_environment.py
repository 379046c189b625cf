import os
import subprocess

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.errors import GpufleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.environment.files import environment_steps
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.environment.render import pam_environment
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.environment.stack import PublicInstall, read_stack
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.installs import install_steps


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "it's `touch ran` [exec touch ran] é"


def stack(prefix, cudnn="9.14.0.64"):
    toolkits = [("13.0.3", "cuda-13.0"), ("13.1.1", "cuda-13.1"), ("13.0.3", "cuda")]
    planned = [PublicInstall("cuda", version, prefix / name) for version, name in toolkits]
    return read_stack(prefix, prefix, [*planned, PublicInstall("cudnn", cudnn, prefix / "cudnn")])


def write(prefix, **versions):
    for step in environment_steps(stack(prefix, **versions), prefix, system_wide=False, adopt=False):
        step.apply()


def run(shell, script, prefix):
    command = [shell, "-euc", f'. "$0/gpufleet-env.sh"; {script}', prefix]
    env = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
    printed = subprocess.check_output(command, env=env, cwd=prefix, text=True)
    assert not (prefix / "ran").exists()
    return printed.splitlines()


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_script_keeps_paths_as_text_and_can_be_sourced_twice(prefix, shell):
    write(prefix)
    printed = run(shell, '. "$0/gpufleet-env.sh"; printenv PATH LD_LIBRARY_PATH CUDA_HOME', prefix)
    assert printed == [
        f"{prefix}/cuda/bin:/usr/bin:/bin",
        f"{prefix}/cuda/lib64:{prefix}/cudnn/lib64",
        f"{prefix}/cuda",
    ]


@pytest.mark.skipif(not os.path.exists("/usr/bin/modulecmd"), reason="Environment Modules is not installed")
def test_real_environment_modules_loads_the_default_and_switches(prefix):
    write(prefix)
    script = 'for m in "load cuda" "switch cuda/13.1"; do eval "$(modulecmd sh $m)"; printenv CUDA_HOME; done'
    assert run("bash", script, prefix) == [f"{prefix}/cuda-13.0", f"{prefix}/cuda-13.1"]


def test_module_files_of_replaced_versions_go_and_the_users_own_stay(prefix):
    write(prefix)
    (prefix / "gpufleet/modulefiles/cudnn/mine").write_text("#%Module\n")
    write(prefix, cudnn="9.15.0.57")
    assert sorted(os.listdir(prefix / "gpufleet/modulefiles/cudnn")) == [".version", "9.15.0.57", "mine"]


def test_a_script_that_we_did_not_write_is_refused(prefix):
    prefix.mkdir()
    (prefix / "gpufleet-env.sh").write_text("export MINE=1\n")
    with pytest.raises(GpufleetError, match="did not install"):
        write(prefix)


def test_etc_environment_keeps_the_sites_lines_and_follows_their_edits(tmp_path):
    first = pam_environment("# site\nexport PATH='/opt/bin:/usr/bin'\nA=1", stack(tmp_path))
    assert first.startswith("# site\nexport PATH='/opt/bin:/usr/bin'\nA=1\n# BEGIN")
    assert f'\nPATH="{tmp_path}/cuda/bin:/opt/bin:/usr/bin"\n' in first
    assert "LD_LIBRARY_PATH" not in first
    assert pam_environment(first, stack(tmp_path)) == first
    edited = pam_environment(first + "PATH=/later\n", stack(tmp_path))
    assert edited.count("# BEGIN") == 1
    assert edited.index("PATH=/later\n") < edited.index(f'PATH="{tmp_path}/cuda/bin:/later"')


@pytest.mark.parametrize("asked", ["old", "new"])
def test_after_open_mpis_prefix_has_changed_the_one_asked_for_counts(tmp_path, asked):
    for name in ("old", "new"):
        install = tmp_path / f"gpufleet/openmpi-5.0.7-{name}"
        about = {"name": "openmpi", "version": "5.0.7", "prefix": str(tmp_path / name)}
        install_steps(install, about, lambda _folder: None)[0].apply()
        (tmp_path / name).symlink_to(install)
    assert read_stack(tmp_path, tmp_path, public_paths=[str(tmp_path / asked)]).variables() == {
        "MPI_HOME": str(tmp_path / asked)
    }
