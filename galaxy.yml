---
namespace: gpufleet
name: cuda
version: 1.0.0
readme: README.md
authors:
  - The gpufleet.cuda contributors
description: One compatible CUDA toolkit, cuDNN, TensorRT, NCCL and CUDA-aware Open MPI for every GPU host
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, nvidia, cuda, gpu, hpc, mpi]
repository: ""
dependencies: {}
# The build does not read .gitignore.
build_ignore:
  - .*
  - "*/.gpufleet.lock"
  - "*.tar.gz"
  - ansible.cfg
  - changelogs/.plugin-cache.yaml
  - collections
  - gpufleet-report
  - molecule
  - pyproject.toml
  - requirements*.txt
  - scripts
  - site.yml
  - tests
