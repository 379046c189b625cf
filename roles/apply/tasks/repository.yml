---
- name: Set up NVIDIA's repository
  gpufleet.cuda.planned_packages:
    piece: "{{ __gpufleet_plan['roles'][__gpufleet_plan['repository_role']] }}"
    link_dir: "{{ __gpufleet_plan['link_dir'] }}"
  become: "{{ __gpufleet_plan['become_for_packages'] }}"
