---
# Described in meta/argument_specs.yml.
cuda_toolkit_version: auto
cuda_toolkit_source: "{{ gpufleet_source | default('network') }}"
cuda_toolkit_components: []
cuda_toolkit_file: ""
cuda_toolkit_checksum: ""
cuda_toolkit_gcc: ""
