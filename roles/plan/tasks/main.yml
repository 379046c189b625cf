---
- name: Plan the run
  tags: [always]
  block:
    - name: Choose the versions
      ansible.builtin.import_tasks: choose.yml

    - name: Compare the host with its plan
      gpufleet.cuda.preflight:
      register: __gpufleet_plan

    - name: Show the plan  # noqa: run-once[task] (under the free strategy it is only shown more often)
      gpufleet.cuda.announce:
        stage: plan
      run_once: true

    - name: Check that root is to be had
      gpufleet.cuda.check_root:
      become: true
      when: __gpufleet_plan['needs_root']

    - name: Download what is needed
      gpufleet.cuda.prefetch:
      when: __gpufleet_plan['apply'] | length > 0
