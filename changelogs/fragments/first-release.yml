---
release_summary: >-
  The first release. It installs one compatible driver, CUDA toolkit, cuDNN, TensorRT, NCCL and CUDA-aware Open MPI on a
  fleet, locks the versions, and verifies, reports, upgrades, purges and bundles them.
