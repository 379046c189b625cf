"""What developers do with NVIDIA's real toolkits, PyTorch and TensorRT."""

import itertools
import re
import shutil
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.archive import Archive
from ansible_collections.gpufleet.cuda.plugins.module_utils._base.files import sha256_of
from ansible_collections.gpufleet.cuda.plugins.module_utils._install.bindings_layout import unpack_bindings
from lab import HostSpec, Lab
from support.fleet import Fleet, needs_lab
from support.playbook import ROOT, snapshot
from support.wheels import CACHE, PRINT_CUDNN

PROGRAMS = ROOT / "tests/programs"
BUILD_THREE_WAYS = """
nvcc kernel.cu && ./a.out
rm -rf build && cmake -S . -B build | grep -o 'toolkit [0-9]*.[0-9]*' && make -C build >/dev/null && build/kernel
echo '#include <cuda_runtime.h>\n#include <stdio.h>\nint main(void) { printf("%d\\\\n", CUDART_VERSION); }' >plain.c
env -i PATH=/usr/bin gcc plain.c -Wl,--no-as-needed $(pkg-config --cflags --libs cudart-SERIES) && ./a.out
ldd a.out | grep -o '=> .*libcudart.so' | cut -c4- | xargs readlink -f | grep -o 'gpufleet/cuda-[0-9]*.[0-9]*'
"""
EXTENSION = """
#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#include <torch/library.h>
__global__ void twice(float *x) { x[threadIdx.x] *= 2; }
void run(at::Tensor x) { twice<<<1, x.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>()); }
int64_t built_with() { return CUDART_VERSION; }
TORCH_LIBRARY(mine, m) { m.def("run", run); m.def("built_with", built_with); }
"""
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="mine", ext_modules=[CUDAExtension("mine", ["mine.cu"])], cmdclass={"build_ext": BuildExtension})
"""


def pip(python, *arguments):
    subprocess.run([python, "-m", "pip", "-qq", *arguments, "--no-cache-dir"], check=True)


@pytest.mark.slow
@needs_lab
def test_an_ordinary_user_switches_among_three_real_stacks_in_any_order(tmp_path):
    def conda(series, **more):
        return {"gpufleet_source": "conda", "cuda_toolkit_version": series, "cuda_toolkit_components": ["nvcc"], **more}

    variables = {
        **conda("13.0", gpufleet_source="wheel", gpufleet_prefix="~/cuda", gpufleet_cache=CACHE / "conda"),
        "gpufleet_stacks": {"legacy": conda("12.4", cudnn_version="8.9"), "newer": conda("12.8")},
        "gpu_verify_enabled": True,
    }
    series = {".": "13.0", "stacks/legacy": "12.4", "stacks/newer": "12.8"}
    with Lab(tmp_path / "lab", [HostSpec("box", "debian12-build")]) as lab:
        fleet = Fleet(lab, tmp_path)
        fleet.sh(
            "box", "apt-get update -qq && apt-get install -y --no-install-recommends cmake pkgconf && rm /usr/bin/sudo"
        )
        run = fleet.run("box", **variables)
        assert re.search(r"legacy/cudnn +skipped .* cuDNN 8\.9\.7", run.output), run
        for name in ("kernel.cu", "CMakeLists.txt"):
            lab.ssh("box", f"cat > {name}", input=(PROGRAMS / name).read_text())
        for order in itertools.permutations(series):
            sourced, last = "".join(f". ~/cuda/{each}/gpufleet-env.sh\n" for each in order), series[order[-1]]
            number = "{}0{}0".format(*last.split("."))
            printed = lab.ssh("box", "sh -e", input=sourced + BUILD_THREE_WAYS.replace("SERIES", last)).stdout
            assert printed.splitlines() == [
                f"cuda {number}",
                f"toolkit {last}",
                f"cuda {number}",
                number,
                f"gpufleet/cuda-{last}",
            ]
            cudnn = lab.ssh("box", "sh", input=f"{sourced}{PRINT_CUDNN} true").stdout
            assert cudnn == ("8907" if last == "12.4" else "")
        assert fleet.run("box", **variables).count("changed", "box") == 0


@pytest.mark.slow
def test_the_toolkit_that_matches_a_real_pytorch_builds_an_extension(site):
    venv = site.folder / "thesis/.venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip(venv / "bin/python", "install", "--no-compile", "torch==2.8.0", "setuptools")
    before = snapshot(venv)
    site.variables.update(gpufleet_source="conda", gpufleet_cache=CACHE / "conda", gpufleet_match=venv.parent)
    run = site.run(cuda_toolkit_version=None, cuda_toolkit_components=None, cudnn_version="none")
    assert f"PyTorch 2.8.0 in {venv} is built with CUDA 12.8." in run
    assert snapshot(venv) == before
    (site.folder / "mine.cu").write_text(EXTENSION)
    (site.folder / "setup.py").write_text(SETUP)
    site.shell(f"TORCH_CUDA_ARCH_LIST=9.0 {venv}/bin/python setup.py build_ext --build-lib built")
    (library,) = site.folder.glob("built/*.so")
    load = f"import torch; torch.ops.load_library('{library}'); print(torch.ops.mine.built_with())"
    assert site.shell(f'{venv}/bin/python -W ignore -c "{load}"') == "12080\n"
    shutil.rmtree(venv)


def test_nvcc_takes_the_users_own_gcc_until_it_is_no_longer_named(site):
    for name in ("gcc", "g++"):
        (site.folder / f"my-{name}").write_text(f'#!/bin/sh\nexec /usr/bin/{name} -DMINE "$@"\n')
        (site.folder / f"my-{name}").chmod(0o755)
    (site.folder / "which.cu").write_text("int main() {\n#ifdef MINE\nreturn 7;\n#endif\n}\n")
    site.variables.update(cuda_toolkit_components=["nvcc"], cudnn_version="none")
    for changed in (True, False):
        assert bool(site.run(cuda_toolkit_gcc=site.folder / "my-gcc").count("changed")) == changed
    assert site.shell("nvcc which.cu; ./a.out || echo $?") == "7\n"
    site.run()
    assert site.shell("nvcc which.cu; ./a.out") == ""


def test_the_link_stub_of_a_toolkit_from_wheels_has_the_functions_for_graphics(site):
    site.run(cudnn_version="none")
    names = site.shell("nm -D $CUDA_HOME/lib64/stubs/libcuda.so").split()
    assert {"cuInit", "cuEGLStreamConsumerConnect", "cuGraphicsGLRegisterBuffer"} <= set(names)


@pytest.mark.slow
def test_our_engine_is_built_by_nvidias_real_builder_through_bindings_that_we_have_unpacked(tmp_path):
    """The edition for RTX has the builder of the full one, and needs no GPU for it."""
    pip(sys.executable, "download", "--no-deps", f"--dest={tmp_path}", "tensorrt-rtx-cu13-bindings==1.7.1.116")
    pip(sys.executable, "install", "--no-deps", f"--target={tmp_path}/libs", "tensorrt-rtx-cu13-libs==1.7.1.116")
    (wheel,) = tmp_path.glob("*.whl")
    unpack_bindings(Archive(wheel, wheel.name, sha256_of(wheel)), tmp_path / "python")
    env = {
        "PYTHONPATH": f"{tmp_path}/python:{ROOT}/roles/tensorrt/files",
        "LD_LIBRARY_PATH": f"{tmp_path}/libs/tensorrt_rtx_libs",
    }
    code = "import tensorrt_engine, tensorrt_rtx; print(tensorrt_engine.build(tensorrt_rtx).hex())"
    engine = bytes.fromhex(subprocess.check_output([sys.executable, "-Bc", code], env=env, text=True).split()[-1])
    assert (b"trt" in engine[:4], len(engine) > 1000) == (True, True)
