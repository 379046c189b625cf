# Written by gpufleet.cuda. Keep it with the inventory; move it on with -e gpufleet_update=true.
format: 1
requests:
- request:
    cuda_toolkit:
      source: network
      version:
      - '13.0'
    cudnn:
      source: wheel
      version:
      - auto
    nccl:
      source: network
      version:
      - auto
    nvidia_driver:
      source: network
      version:
      - auto
    openmpi_cuda_aware:
      source: archive
      version:
      - auto
    tensorrt:
      edition: lean
      source: network
      version:
      - auto
  releases:
    cuda_toolkit:
      '13.0':
        version: 13.0.2
        files:
          debian-12-x86_64:
          - name: cuda-nvcc-13-0
            kind: package
            address: debian12/x86_64
            sha256: 6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b
            size: 1
            version: 13.0.88-1
          - name: cuda-toolkit-13-0
            kind: pinned
            address: debian12/x86_64
            version: 13.0.2-1
          - name: cuda-gdb-13-0
            kind: left out
            address: debian12/x86_64
            version: 13.0.85-1
    cudnn:
      cuda13:
        version: 9.14.0.64
        files:
          debian-12-x86_64:
          - name: nvidia_cudnn_cu13-9.14.0.64-py3-none-manylinux_2_27_x86_64.whl
            kind: wheel
            address: nvidia-cudnn-cu13
            sha256: c8d27a58c983d63f54eb1a984251ffd58f5c3e993f28582340275e5b1a26a2c0
            size: 8
    nvidia_driver:
      open or proprietary:
        version: 580.95.05
        build: open
        files:
          debian-12-x86_64:
          - name: nvidia-kernel-open-dkms
            kind: package
            address: debian12/x86_64
            sha256: d4735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35
            size: 1
            version: 580.95.05-1
    openmpi_cuda_aware:
      source:
        version: 5.0.7
        files:
          debian-12-x86_64:
          - name: openmpi-5.0.7.tar.bz2
            kind: url
            address: https://download.open-mpi.org/release/open-mpi/v5.0/openmpi-5.0.7.tar.bz2
            sha256: 4e07408562bedb8b60ce05c1decfe3ad16b72230967de01f640b7e4729b49fce
            size: 1
          - name: openmpi_5.0.7.orig.tar.xz
            kind: debian
            address: pool/main/o/openmpi/openmpi_5.0.7.orig.tar.xz
            sha256: 4b227777d4dd1fc61c6f884f48641d02b4d121d3fd328cb08b5531fcacdabf8a
    tensorrt:
      cuda13:
        version: null
        files:
          debian-12-x86_64: []
