---
# The plan has honoured the tags already. They stand here so that --list-tags shows them.
- name: Install what is pending
  tags: [always]
  block:
    - name: Set up NVIDIA's repository
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: repository
      vars:
        __gpufleet_role: cuda_repo
      when: "'cuda_repo' in __gpufleet_plan['apply']"
      tags: [cuda_repo]

    - name: Set up NVIDIA's repository and the guard for WSL
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: repository
      vars:
        __gpufleet_role: wsl_cuda_repo
      when: "'wsl_cuda_repo' in __gpufleet_plan['apply']"
      tags: [wsl_cuda_repo]

    - name: Install the driver
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: driver
      vars:
        __gpufleet_role: nvidia_driver
      when: "'nvidia_driver' in __gpufleet_plan['apply']"
      tags: [nvidia_driver]

    - name: Install the CUDA toolkit
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: library
      vars:
        __gpufleet_role: cuda_toolkit
      when: "'cuda_toolkit' in __gpufleet_plan['apply']"
      tags: [cuda_toolkit]

    - name: Install cuDNN
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: library
      vars:
        __gpufleet_role: cudnn
      when: "'cudnn' in __gpufleet_plan['apply']"
      tags: [cudnn]

    - name: Install TensorRT
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: library
      vars:
        __gpufleet_role: tensorrt
      when: "'tensorrt' in __gpufleet_plan['apply']"
      tags: [tensorrt]

    - name: Install NCCL
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: library
      vars:
        __gpufleet_role: nccl
      when: "'nccl' in __gpufleet_plan['apply']"
      tags: [nccl]

    - name: Install Open MPI
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: build
      vars:
        __gpufleet_role: openmpi_cuda_aware
      when: "'openmpi_cuda_aware' in __gpufleet_plan['apply']"
      tags: [openmpi_cuda_aware]

    - name: Install the framework
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: frameworks
      vars:
        __gpufleet_role: gpu_frameworks
      when: "'gpu_frameworks' in __gpufleet_plan['apply']"
      tags: [gpu_frameworks]

    - name: Install the container toolkit
      ansible.builtin.include_role:
        name: gpufleet.cuda.apply
        tasks_from: container
      vars:
        __gpufleet_role: container_toolkit
      when: "'container_toolkit' in __gpufleet_plan['apply']"
      tags: [container_toolkit]

  # Also after a failure, so that what did get installed can be used.
  always:
    - name: Set up the environment
      ansible.builtin.import_role:
        name: gpufleet.cuda.apply
        tasks_from: environment
      when: "'gpu_environment' in __gpufleet_plan['apply']"
