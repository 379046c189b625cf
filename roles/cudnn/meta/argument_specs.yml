---
argument_specs:
  main:
    short_description: Install cuDNN
    description: The build is the one for the host's default toolkit.
    options:
      cudnn_version:
        description: The first parts of a version in quotes, such as "9.14", or auto, latest or none.
        type: raw
        default: auto
      cudnn_source:
        description: Where it comes from. By default, what gpufleet_source says.
        type: str
      cudnn_file:
        description: For the sources local and archive, a file of your own, as a URL or a path on the controller or the host.
        type: str
      cudnn_checksum:
        description: The SHA-256 digest of that file. Without it, the lock records the first digest seen.
        type: str
      cudnn_into_toolkit:
        description: Whether to link an unpacked cuDNN's headers and libraries into the default toolkit too.
        type: raw
        default: false
      cudnn_samples:
        description: Whether to install the package of samples too. Only the sources network and local have it.
        type: raw
        default: false
