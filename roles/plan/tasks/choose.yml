---
- name: Survey the host
  gpufleet.cuda.survey:
    roles: "{{ __gpufleet_roles | default([]) }}"

- name: Choose the versions  # noqa: run-once[task] (under the free strategy the lock keeps hosts alike)
  gpufleet.cuda.resolve:
  run_once: true
