"""A package index for tests: NVIDIA's small real wheels, and stand-ins for the big ones."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ansible_collections.gpufleet.cuda.plugins.module_utils._base.files import locked
from lab.system import CACHE, digest

TAG = f"py3-none-manylinux_2_17_{platform.machine()}"
# Enough of CUDA 13.0.3 and 13.1.1 to compile and link; only the first has nvcc.
REAL = [
    "cuda-toolkit[nvcc,cccl,culibos]==13.0.3",
    "cuda-toolkit[cudart,crt,cccl]==13.1.1",
    "cuda-toolkit==12.9.1",
    "tensorrt-lean-cu13-libs==11.4.0.106",
    "tensorrt-lean-cu13-bindings==11.4.0.106",
]
PRINT_CUDNN = """
printf '#include <cudnn.h>\\n#include <stdio.h>\\nint main(void) { printf("%%zu", cudnnGetVersion()); }' > cudnn.c
gcc cudnn.c -lcudnn && ./a.out
"""


def real_wheels():
    """The folder that holds them, downloaded once with pip."""
    folder = CACHE / f"wheels-{digest(REAL, sys.version_info[:2])}"  # The bindings are for one Python.
    with locked(CACHE / "wheels.lock"):
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(dir=CACHE))
            for requirement in REAL:
                alone = ["--no-deps"] if "[" not in requirement else []
                pip = [sys.executable, "-m", "pip", "download", "-qq", "--only-binary=:all:", *alone]
                subprocess.run([*pip, "--dest", draft, requirement], check=True)
            draft.chmod(0o755)
            draft.rename(folder)
    return folder


def compile_library(soname, source):
    with tempfile.TemporaryDirectory() as folder:
        command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", f"{folder}/out", "-x", "c", "-"]
        subprocess.run(command, input=source.encode(), check=True)
        return Path(folder, "out").read_bytes()


class Index:
    """Writes the HTML form of the simple API below `folder/simple`."""

    def __init__(self, folder):
        self.folder = folder / "simple"

    def add_file(self, path, *, digest=True):
        project = self._project(path.name)
        if path.parent != project:
            try:
                os.link(path, project / path.name)
            except OSError:
                shutil.copy(path, project)
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest() if digest is True else digest
        with (project / "index.html").open("a") as page:
            page.write(f'<a href="{path.name}{f"#sha256={sha256}" if sha256 else ""}">{path.name}</a>\n')
        return project / path.name

    def add(self, project, version, members, *, digest=True, tag=TAG):
        name = f"{project.replace('-', '_')}-{version}-{tag}.whl"
        path = self._project(name) / name
        with zipfile.ZipFile(path, "w") as wheel:
            for member, content in members.items():
                wheel.writestr(member, content)
        return self.add_file(path, digest=digest)

    def add_real(self):
        for path in sorted(real_wheels().glob("*.whl")):
            self.add_file(path)

    def add_cudnn(self, version, *, cuda=13, extra=(), **options):
        """A stand-in with cuDNN's file names and version macros, and one function."""
        major, minor, patch = map(int, version.split(".")[:3])
        code = f"unsigned long cudnnGetVersion(void) {{ return {major * 10000 + minor * 100 + patch}; }}"
        macros = f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL {patch}\n"
        members = {
            "nvidia/cudnn/include/cudnn_version.h": macros,
            "nvidia/cudnn/include/cudnn.h": "#include <cuda_runtime_api.h>\nsize_t cudnnGetVersion(void);\n",
            f"nvidia/cudnn/lib/libcudnn.so.{major}": compile_library(f"libcudnn.so.{major}", code),
            **dict(extra),
        }
        return self.add(f"nvidia-cudnn-cu{cuda}", version, members, **options)

    def add_nccl(self, version, *, cuda=13, **options):
        """A stand-in with NCCL's file names and version macros, and one function."""
        major, minor, patch = map(int, version.split("."))
        code = f"int ncclGetVersion(int *v) {{ *v = {major * 10000 + minor * 100 + patch}; return 0; }}"
        macros = f"#define NCCL_MAJOR {major}\n#define NCCL_MINOR {minor}\n#define NCCL_PATCH {patch}\n"
        members = {
            "nvidia/nccl/include/nccl.h": macros + "int ncclGetVersion(int *version);\n",
            "nvidia/nccl/lib/libnccl.so.2": compile_library("libnccl.so.2", code),
        }
        return self.add(f"nvidia-nccl-cu{cuda}", version, members, **options)

    def add_small_stack(self):
        """The real wheels, with stand-ins for cuDNN, NCCL and the two big parts that cuDNN pulls in."""
        self.add_real()
        self.add_cudnn("9.14.0.64")
        self.add_nccl("2.28.9")
        for project, versions, soname in (
            ("nvidia-cublas", ("13.1.1.3", "13.2.1.1"), "libcublas.so.13"),
            ("nvidia-cuda-nvrtc", ("13.0.88", "13.1.115"), "libnvrtc.so.13"),
        ):
            for version in versions:
                self.add(project, version, {f"nvidia/cu13/lib/{soname}": compile_library(soname, "int stand_in;")})

    def _project(self, file_name):
        project = self.folder / re.sub(r"[-_.]+", "-", file_name.split("-")[0])
        project.mkdir(parents=True, exist_ok=True)
        return project


if __name__ == "__main__":  # For Molecule: fill the folder that is named.
    from support.openmpi_stand_in import write_source

    Index(Path(sys.argv[1])).add_small_stack()
    write_source(Path(sys.argv[1]))
