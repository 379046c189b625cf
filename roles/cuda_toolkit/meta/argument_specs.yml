---
argument_specs:
  main:
    short_description: Install the CUDA toolkit
    description: It never installs a driver. Several versions can sit side by side.
    options:
      cuda_toolkit_version:
        description: >-
          The first parts of a version in quotes, such as "13.0", or auto, latest or none. A list installs toolkits
          side by side; the first is the default.
        type: raw
        default: auto
      cuda_toolkit_source:
        description: Where it comes from. By default, what gpufleet_source says.
        type: str
      cuda_toolkit_components:
        description: The parts to install, such as nvcc, cudart and cublas. By default, all.
        type: raw
      cuda_toolkit_file:
        description: For the source local, an installer of your own, as a URL or a path on the controller or the host.
        type: str
      cuda_toolkit_checksum:
        description: The SHA-256 digest of the installer. Without it, the lock records the first digest seen.
        type: str
      cuda_toolkit_gcc:
        description: The path on the host of a gcc of your own, with its g++ beside it, for the nvcc of an unpacked toolkit.
        type: str
