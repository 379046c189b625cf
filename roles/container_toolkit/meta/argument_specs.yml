---
argument_specs:
  main:
    short_description: Install the container toolkit
    description: It sets up Docker or containerd for GPUs, and installs no engine.
    options:
      container_toolkit_version:
        description: The first parts of a version in quotes, or auto, latest or none.
        type: raw
        default: none
      container_toolkit_source:
        description: Always network, which is NVIDIA's repository or a mirror of it.
        type: str
        default: network
      container_toolkit_engines:
        description: The engines to configure, as docker, containerd, a list of both, auto or none.
        type: raw
        default: auto
      container_toolkit_default_runtime:
        description: Whether to make NVIDIA's runtime the default of those engines.
        type: raw
        default: false
      container_toolkit_cdi:
        description: Whether to write the CDI specification, and to turn CDI on in engines where it is optional.
        type: raw
        default: true
      container_toolkit_restart:
        description: Whether an engine that needs a restart gets one while it has no running container.
        type: raw
        default: true
      container_toolkit_key_fingerprint:
        description: The key of a mirror of the toolkit's own repository, if that mirror signs with a key of its own.
        type: str
