---
# A role in a user's own playbook does for itself what site.yml does once for all roles.
- name: Take the host's lease
  ansible.builtin.import_tasks: lease.yml

- name: Change the host
  block:
    - name: Apply the plan
      block:
        - name: Make sure that the host can be changed
          ansible.builtin.import_tasks: begin.yml

        - name: Set up the repository
          ansible.builtin.import_tasks: repository.yml
          when: __gpufleet_plan['repository_role'] in __gpufleet_plan['apply']

        # For an import in that file, ansible-core 2.17 works out this path again without facts, and uses only its folder.
        - name: Take the steps of {{ __gpufleet_role }}
          ansible.builtin.include_tasks: "{{ __gpufleet_piece['mechanism'] | default('') }}.yml"
          when: __gpufleet_role in __gpufleet_plan['apply'] and __gpufleet_piece['mechanism'] != 'repository'

        - name: Set up the environment
          ansible.builtin.import_tasks: environment.yml
          when: "'gpu_environment' in __gpufleet_plan['apply']"

      always:
        - name: Note which installs the host uses
          ansible.builtin.import_tasks: note.yml

    - name: Remove old installs
      ansible.builtin.import_tasks: prune.yml

  always:
    - name: Give up the lease
      ansible.builtin.import_tasks: release.yml
