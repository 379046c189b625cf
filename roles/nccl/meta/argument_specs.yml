---
argument_specs:
  main:
    short_description: Install NCCL
    description: The build is the one for the host's default toolkit.
    options:
      nccl_version:
        description: The first parts of a version in quotes, such as "2.28", or auto, latest or none.
        type: raw
        default: auto
      nccl_source:
        description: Where it comes from. By default, what gpufleet_source says.
        type: str
      nccl_file:
        description: For the sources local and archive, a file of your own, as a URL or a path on the controller or the host.
        type: str
      nccl_checksum:
        description: The SHA-256 digest of that file. Without it, the lock records the first digest seen.
        type: str
