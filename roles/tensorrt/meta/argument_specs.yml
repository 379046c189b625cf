---
argument_specs:
  main:
    short_description: Install TensorRT
    description: The build is the one for the host's default toolkit.
    options:
      tensorrt_version:
        description: The first parts of a version in quotes, such as "10.16", or auto, latest or none.
        type: raw
        default: auto
      tensorrt_source:
        description: Where it comes from. By default, what gpufleet_source says.
        type: str
      tensorrt_edition:
        description: full, or lean for the small runtime that only runs version-compatible engines.
        type: str
        default: full
      tensorrt_file:
        description: For the sources local and archive, a file of your own, as a URL or a path on the controller or the host.
        type: str
      tensorrt_checksum:
        description: The SHA-256 digest of that file. Without it, the lock records the first digest seen.
        type: str
