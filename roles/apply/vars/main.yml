---
__gpufleet_piece: "{{ __gpufleet_plan['roles'][__gpufleet_role] }}"  # noqa: var-naming[no-role-prefix]
