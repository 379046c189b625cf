---
# A toolkit or a library. The choice is not made in tasks_from, where Ansible would take one host's for all.
- name: Install from packages
  ansible.builtin.import_tasks: packages.yml
  when: __gpufleet_piece['mechanism'] == 'packages'

- name: Install by unpacking
  ansible.builtin.import_tasks: unpack.yml
  when: __gpufleet_piece['mechanism'] == 'unpack'
