"""STAND-INS for the sources of Open MPI and UCX, which build in a second. They pass no message.

That of Open MPI copies what the build depends on: a configure that exits 0 and drops CUDA when it cannot link
cuMemFree, DESTDIR, a library found through RUNPATH, and an ompi_info that says whether CUDA was built in.
"""

import io
import tarfile

CONFIGURE = r"""#!/bin/bash
ac_user_opts='
with_cuda
with_sge
with_wrapper_cflags
enable_mpi_interface_warning
enable_mpirun_prefix_by_default
enable_mpi_fortran
'
printf '%s\n' "$@" > arguments
for argument; do
  case $argument in
    --prefix=*) prefix=${argument#*=} ;;
    --with-cuda-libdir=*) libdir=${argument#*=} ;;
    --with-ucx=*) LIBS="-L${argument#*=}/lib -lucp"; ucx=-DUCX ;;
    [A-Z]*=*) export "$argument" ;;
  esac
done
cuda=0
echo 'char cuMemFree(); int main(void) { return cuMemFree(); }' | $CC -x c - -L"${libdir:-/none}" -lcuda && cuda=1
case " $CFLAGS " in *" -DLOSE_CUDA_IN_CONFIGURE "*) cuda=0 ;; esac
echo "checking if have cuda support... $cuda"
mkdir -p opal/include
echo "#define OPAL_CUDA_SUPPORT $cuda" > opal/include/opal_config.h
cat > Makefile <<EOF
all:
	$CC $CFLAGS -shared -fPIC -Wl,-soname,libmpi.so.40 -o libmpi.so.40 mpi.c opal/mca/btl/tcp/*.c
	$CC $CFLAGS $ucx $LDFLAGS -Wl,-rpath,$prefix/lib -o ompi_info info.c ./libmpi.so.40 -Wl,--no-as-needed $LIBS
install:
	install -D ompi_info \$(DESTDIR)$prefix/bin/ompi_info
	install -D libmpi.so.40 \$(DESTDIR)$prefix/lib/libmpi.so.40
	ln -s libmpi.so.40 \$(DESTDIR)$prefix/lib/libmpi.so
	install -D -m 644 arguments \$(DESTDIR)$prefix/share/arguments
	install -D -m 644 /dev/null \$(DESTDIR)$prefix/etc/openmpi-mca-params.conf
EOF
"""
LIBRARY = """#include "opal/include/opal_config.h"
#ifdef BREAK_THE_BUILD
#error the stand-in was told to fail
#endif
#ifdef LOSE_CUDA_IN_MAKE
int has_cuda(void) { return 0; }
#else
int has_cuda(void) { return OPAL_CUDA_SUPPORT; }
#endif
"""
INFO = r"""#include <stdio.h>
int has_cuda(void);
const char *if_exclude(void);
int main(int argc, char **argv) {
  if (argc > 1) printf("mca:btl:tcp:param:btl_tcp_if_exclude:value:%s\n", if_exclude());
#ifdef UCX
  if (argc > 1) printf("mca:pml:ucx:version:mca:2.1.0\n");
#endif
  printf("mca:mpi:base:param:mpi_built_with_cuda_support:value:%s\n", has_cuda() ? "true" : "false");
  return 0;
}
"""
# Like the real one, it stops unless it can link the driver's two libraries.
UCX_CONFIGURE = r"""#!/bin/bash
printf '%s\n' "$@" > arguments
prefix=${1#--prefix=} cuda=${2#--with-cuda=} version=@VERSION@
printf '#include <nvml.h>\nchar cuDeviceGetUuid(); int main(void) { return cuDeviceGetUuid() + nvmlInit(); }' |
  $CC -x c - -I$cuda/include -L$cuda/lib64/stubs -lcuda -lnvidia-ml || { echo "configure: error: no CUDA"; exit 1; }
printf '#!/bin/sh\necho "# Library version: %s"\n' $version > ucx_info
IFS=. read major minor patch <<< $version
printf '#define UCP_API_MAJOR %s\n#define UCP_API_MINOR %s\n' $major $minor > ucp_version.h
cat > Makefile <<EOF
all:
	$CC $LDFLAGS -shared -fPIC -Wl,-soname,libucp.so.0 -o libucp.so.0 ucp.c
install:
	install -D ucx_info \$(DESTDIR)$prefix/bin/ucx_info
	install -D libucp.so.0 \$(DESTDIR)$prefix/lib/libucp.so.0
	ln -s libucp.so.0 \$(DESTDIR)$prefix/lib/libucp.so
	install -D -m 644 ucp_version.h \$(DESTDIR)$prefix/include/ucp/api/ucp_version.h
	install -D -m 644 arguments \$(DESTDIR)$prefix/share/arguments
	grep -q -e --lose-cuda arguments || install -D libucp.so.0 \$(DESTDIR)$prefix/lib/ucx/libuct_cuda.so.0
EOF
"""
UCP = "void ucp_cleanup(void) {}\n"


def write_source(folder, version="5.0.99"):
    major, minor, release = version.split(".")
    files = {
        "configure": CONFIGURE,
        "VERSION": f"major={major}\nminor={minor}\nrelease={release}\n",
        "mpi.c": LIBRARY,
        "info.c": INFO,
        "opal/mca/btl/tcp/btl_tcp_component.c": 'const char *if_exclude(void) { return "127.0.0.1/8,sppp"; }\n',
    }
    return _pack(folder / f"openmpi-{version}-stand-in.tar", f"openmpi-{version}", files)


def write_ucx_source(folder, version, configure=UCX_CONFIGURE):
    """Laid out like UCX's release page below `folder`."""
    (folder / f"v{version}").mkdir(parents=True)
    files = {"configure": configure.replace("@VERSION@", version), "ucp.c": UCP}
    return _pack(folder / f"v{version}/ucx-{version}.tar.gz", f"ucx-{version}", files)


def _pack(path, top, files):
    with tarfile.open(path, "w") as tar:
        for name, text in files.items():
            info = tarfile.TarInfo(f"{top}/{name}")
            info.size, info.mode = len(text), 0o755
            tar.addfile(info, io.BytesIO(text.encode()))
    return path
