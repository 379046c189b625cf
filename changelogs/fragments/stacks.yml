---
minor_changes:
  - "``gpufleet_stacks`` installs named stacks beside the default one, and ``cuda_purge_stacks`` removes them."
  - "``gpufleet_match`` takes the toolkit's version from a Python environment, or from a requirements or lock file."
  - "``gpufleet_system_wide: modules`` offers only the modulefiles. A module keeps its version while that install is kept, and loads its toolkit."
  - "``cuda_toolkit_gcc`` gives the nvcc of an unpacked toolkit a gcc of your own."
  - The environment file sets ``PKG_CONFIG_PATH`` for the toolkit, and ``PYTHONPATH`` for TensorRT.
  - TensorRT from wheels comes with its Python bindings. For one that is locked already, run with ``-e gpufleet_update=tensorrt``.
  - Verification of the full TensorRT builds an engine and runs it.
bugfixes:
  - A toolkit at ``auto`` follows the CUDA of the framework that ``gpu_frameworks`` installs, unless it is locked or already there.
  - Our login script no longer keeps Environment Modules from finding the site's own modulefiles.
