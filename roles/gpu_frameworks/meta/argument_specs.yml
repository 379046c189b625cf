---
argument_specs:
  main:
    short_description: Install TensorFlow or PyTorch in a virtual environment
    description: The release is one that suits the host's driver and toolkit.
    options:
      gpu_frameworks_version:
        description: The first parts of a version in quotes, such as "2.13", or latest. With none, the role does nothing.
        type: raw
        default: none
      gpu_frameworks_name:
        description: tensorflow or pytorch.
        type: str
        default: tensorflow
      gpu_frameworks_venv:
        description: The environment's folder, which the login user must be able to make. By default ~/venvs/NAME.
        type: str
      gpu_frameworks_python:
        description: The interpreter on the host that makes the environment, as a name, a path or a version in quotes.
        type: str
        default: python3
      gpu_frameworks_packages:
        description: Further requirements, which pip resolves together with the framework.
        type: raw
        default: []
      gpu_frameworks_tensorrt:
        description: Whether the environment can import the host's TensorRT, if there is one.
        type: bool
        default: true
