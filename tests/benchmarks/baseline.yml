---
# The same stack as a careful administrator would write it with builtin modules. A second run changes nothing.
- name: Install CUDA, cuDNN, TensorRT and Open MPI
  hosts: gpu_nodes
  become: true
  gather_subset: [min, processor_count]
  vars:
    build_dir: /usr/local/src/openmpi-{{ openmpi_version }}
  tasks:
    - name: Install the tools
      ansible.builtin.apt:
        name: [ca-certificates, gcc, g++, make, perl, xz-utils, zlib1g-dev]
        install_recommends: false

    - name: Fetch NVIDIA's key
      ansible.builtin.get_url:
        url: "{{ repository }}/cuda-archive-keyring.gpg"
        dest: "{{ keyring }}"
        checksum: sha256:{{ keyring_sha256 }}
        mode: "0644"

    - name: List NVIDIA's repository
      ansible.builtin.apt_repository:
        repo: deb [signed-by={{ keyring }}] {{ repository }}/ /
        filename: cuda

    - name: Pin the versions
      ansible.builtin.copy:
        dest: /etc/apt/preferences.d/cuda
        content: |
          {% for package in toolkit + cudnn + tensorrt %}
          Package: {{ package.split('=')[0] }}
          Pin: version {{ package.split('=')[1] }}
          Pin-Priority: 1001

          {% endfor %}
        mode: "0644"

    - name: Install the toolkit
      ansible.builtin.apt:
        name: "{{ toolkit }}"
        install_recommends: false

    - name: Install cuDNN
      ansible.builtin.apt:
        name: "{{ cudnn }}"
        install_recommends: false

    - name: Install TensorRT
      ansible.builtin.apt:
        name: "{{ tensorrt }}"
        install_recommends: false

    - name: Fetch Open MPI's source
      ansible.builtin.get_url:
        url: "{{ openmpi_url }}"
        dest: /usr/local/src/{{ openmpi_url | basename }}
        checksum: sha256:{{ openmpi_sha256 }}
        mode: "0644"

    - name: Unpack it
      ansible.builtin.unarchive:
        src: /usr/local/src/{{ openmpi_url | basename }}
        dest: /usr/local/src
        remote_src: true
        creates: "{{ build_dir }}/configure"

    - name: Configure Open MPI
      ansible.builtin.command:
        cmd: >-
          bash ./configure --prefix=/opt/openmpi --with-cuda={{ cuda }} --with-cuda-libdir={{ cuda }}/lib64/stubs
          --disable-mpi-fortran --disable-sphinx CC=gcc
        chdir: "{{ build_dir }}"
        creates: "{{ build_dir }}/Makefile"

    - name: Build and install Open MPI
      ansible.builtin.shell:
        cmd: make -j{{ ansible_facts['processor_nproc'] }} && make install
        chdir: "{{ build_dir }}"
        creates: /opt/openmpi/bin/ompi_info
      notify: Refresh the linker cache

    - name: Tell the linker
      ansible.builtin.copy:
        dest: /etc/ld.so.conf.d/openmpi.conf
        content: "/opt/openmpi/lib\n"
        mode: "0644"
      notify: Refresh the linker cache

    - name: Set the search paths
      ansible.builtin.copy:
        dest: /etc/profile.d/cuda.sh
        content: |
          export CUDA_HOME=/usr/local/cuda PATH=$PATH:/usr/local/cuda/bin:/opt/openmpi/bin
        mode: "0644"

    - name: Check that Open MPI has CUDA
      ansible.builtin.command: /opt/openmpi/bin/ompi_info --parsable --all
      register: info
      changed_when: false
      failed_when: "'mpi_built_with_cuda_support:value:true' not in info['stdout']"

  handlers:
    - name: Refresh the linker cache
      ansible.builtin.command: ldconfig
      changed_when: true
