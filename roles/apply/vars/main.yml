---
__gpufleet_piece: "{{ __gpufleet_plan['roles'][__gpufleet_role] }}"  # noqa: var-naming[no-role-prefix] (all roles share __gpufleet_)
