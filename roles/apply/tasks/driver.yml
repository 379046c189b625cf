---
- name: Install the driver
  gpufleet.cuda.planned_driver:
    piece: "{{ __gpufleet_piece }}"
    link_dir: "{{ __gpufleet_plan['link_dir'] }}"
    adopt: "{{ __gpufleet_plan['adopt'] }}"
  become: "{{ __gpufleet_plan['become_for_packages'] }}"
  register: __gpufleet_driver  # noqa: var-naming[no-role-prefix] (all roles share __gpufleet_)

- name: Reboot into the driver
  when: __gpufleet_piece['driver']['may_reboot'] and __gpufleet_driver['reboot'] | length > 0
  become: "{{ __gpufleet_plan['become_for_packages'] }}"
  block:
    - name: Reboot
      ansible.builtin.reboot:
        reboot_command: reboot  # The default, shutdown, fails on a host without D-Bus.
        reboot_timeout: "{{ __gpufleet_piece['reboot_timeout'] }}"
        # sshd answers before the driver's services have started.
        test_command: "! systemctl is-system-running | grep -qE 'initializing|starting'"

    - name: Check that the driver is at work
      gpufleet.cuda.planned_driver:
        piece: "{{ __gpufleet_piece }}"
        link_dir: "{{ __gpufleet_plan['link_dir'] }}"
        rebooted: true
