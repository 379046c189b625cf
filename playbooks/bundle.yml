---
- name: Check the inventory
  ansible.builtin.import_playbook: _inventory.yml

- name: Export a bundle
  hosts: "{{ gpufleet_hosts | default('gpu_nodes') }}"
  gather_facts: false
  strategy: linear
  tags: [always]
  vars:
    __gpufleet_exporting: true
  tasks:
    - name: Choose what to export
      ansible.builtin.import_role:
        name: gpufleet.cuda.plan
        tasks_from: choose

    - name: Add what the host needs to the bundle
      gpufleet.cuda.bundle:

    - name: Show the bundle  # noqa: run-once[task] (the strategy is linear)
      gpufleet.cuda.bundle:
        stage: show
      run_once: true
