---
- name: Check that root is to be had
  gpufleet.cuda.check_root:
  become: true
  when: __gpufleet_plan['needs_root']
  tags: [always]

- name: Download what is needed
  gpufleet.cuda.prefetch:
  when: __gpufleet_plan['apply'] | length > 0
  tags: [always]
