---
- name: Do the least that a play can
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Reach the host
      ansible.builtin.ping:
