---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release. It installs one compatible driver, CUDA
        toolkit, cuDNN, TensorRT, NCCL and CUDA-aware Open MPI on a fleet, locks the
        versions, and verifies, reports, upgrades, purges and bundles them.
    fragments:
      - first-release.yml
    modules:
      - description: Gather facts about GPUs, the NVIDIA driver, CUDA, cuDNN, TensorRT,
          NCCL and MPI
        name: gpu_facts
        namespace: ''
      - description: Build and install a CUDA\-aware Open MPI
        name: openmpi_build
        namespace: ''
      - description: Pin versions, ban packages and rank repositories, for apt or
          dnf
        name: package_pin
        namespace: ''
      - description: Have a repository or a local installer configured exactly once,
          with its key
        name: package_repo
        namespace: ''
      - description: Install exact versions of packages in one transaction that is
          simulated first
        name: package_set
        namespace: ''
      - description: Install or remove a repository's signing key, checked by its
          fingerprint
        name: repo_keyring
        namespace: ''
    release_date: '2026-12-26'
  1.1.0:
    changes:
      bugfixes:
        - A failed or interrupted verification is run again until it passes. Each
          prefix has its own record. The first ``site.yml`` after this upgrade verifies
          each host once.
        - A host whose system has no known repository gets one refusal that names
          it, the supported systems and a way out. A request that installs nothing
          is no longer offered as the nearest that works.
        - A role used alone shares its lock entry with ``site.yml`` and ``--tags``,
          and no longer undoes an update. A lock with two answers is migrated.
        - A run whose ``--limit`` leaves no host to work on fails.
        - A toolkit at ``auto`` follows the CUDA of the framework that ``gpu_frameworks``
          installs, unless it is locked or already there.
        - A wrong variable of a role that takes no part in a run no longer stops it.
        - An edited file keeps its owner, group, ACL, extended attributes, hard links
          and other bytes. ``daemon.json`` keeps its layout.
        - Each host's ``gpufleet_lock``, ``gpufleet_locked`` and other controller
          settings count, and not only the first host's.
        - In ``/etc/environment``, a continued ``PATH`` stays whole, and no line is
          lost if a marker is missing. Blocks that 1.0 wrote are repaired.
        - In ``gpufleet_report_fail_on``, ``error`` and ``warning`` fail the run for
          every host that is printed with that status. The failure is booked on those
          hosts.
        - Installs stay ours when ``<prefix>/gpufleet`` is a link to another disk,
          also if they were moved there later.
        - Installs that ``chmod`` has closed to other users are opened again, and
          a packaged library that is empty or cut short is reinstalled.
        - Our login script no longer undoes a loaded module in a new shell.
        - Our login script no longer keeps Environment Modules from finding the site's
          own modulefiles.
        - Purge, pruning, repairs and ``gpufleet_adopt`` never cross a mount point.
          Pruning also spares an install with an edited file.
        - Reordering toolkits keeps the libraries' locked releases.
        - The report counts as drift whatever ``site.yml --check`` would change.
        - Two names for one machine are refused if their requests would undo each
          other.
        - With dnf, ``reposdir`` and ``varsdir`` are honoured, and the simulation
          hides a package that obsoletes a locked one, as dnf does. Dependencies that
          name an architecture count in the plan's sizes.
        - With several inventories, the lock beside any of them is used. Two locks
          stop the run.
        - '``--check`` refuses a mount point to adopt, a link to a disk that is not
          mounted, and a file system without the space or the inodes for any step.
          A disk that fills up during a run is named in the error.'
        - container_toolkit - the CDI specification is readable for Podman before
          5.1 and other older engines.
        - container_toolkit - the toolkit's own apt repository, which has only SHA-512
          digests, is accepted.
        - container_toolkit - the warning that running containers may lose their GPUs
          is given.
        - cuda_purge - edited files, a project's ``LICENSE`` or ``README.md``, files
          saved in a framework's environment, and a profile script that sets more
          than paths are no longer deleted, and ``--diff`` shows no line of any file.
        - cuda_purge - it works on a full disk, and says "Purged" only if more went
          than links and settings.
        - gpu_facts - a link from a library's name to another library is no longer
          listed as an install.
        - gpu_facts - no fix advises editing a file that a run overwrites, or pointing
          CUDA_HOME away from our install.
        - gpu_facts - sourcing our environment no longer gives warnings of a mismatch.
        - nvidia_driver - ``nvidia-prime`` gives way to a driver that conflicts with
          it, two revisions of a release are not mixed, and GH200 gets only the open
          modules.
        - nvidia_driver - a missing package from Debian's ``contrib`` is named as
          such, and Ubuntu's derivatives are checked for the key that their DKMS signs
          with.
        - nvidia_driver - all packages of the old driver are removed in the transaction
          that installs the new one. Replacing Ubuntu's driver could fail inside dpkg
          after the old one was gone.
        - nvidia_driver - an rpm desktop with Xorg gets ``xorg-x11-nvidia``. It, ``libnvsdm``
          and ``nvlink5`` are pinned with the driver.
      minor_changes:
        - 'A command in a refusal or in the report is spelled as the run was started:
          with ``scripts/run`` or ``ansible-playbook``, and with the same inventory
          and hosts.'
        - A hardware fault now fails the check ``driver`` of verification, and keeps
          a host drained in ``upgrade.yml``. ``gpufleet_health_ignore`` lists findings
          and parts to leave out.
        - A host whose sudo has ``requiretty`` is told to turn pipelining off.
        - A host with nothing to change gets one line of the plan. ``--check`` and
          ``-v`` show its whole table.
        - A purge names our installs in the usual prefixes, and our packages, with
          the command that reaches them.
        - A refusal over a component that is only on by default first offers to turn
          it off, or to give the hosts concerned a group of their own.
        - A rerun with nothing to change makes one call to each host.
        - A role used alone also writes the environment after a failure, as ``site.yml``
          does.
        - A run warns if ``pam_env.conf`` overrides its variables.
        - All missing ``<role>_file`` files are named at once, each with the page
          of NVIDIA's that has it.
        - An unpacked toolkit has pkg-config files, ``nvvm/lib64``, ``nvvm/include``
          and a link stub for NVML. The plan names what its source lacks.
        - Every run prints the path of its lock, and says when it starts a new one.
        - Hosts with fish get ``gpufleet-env.fish``, and the facts follow the start-up
          files of zsh and fish.
        - In ``gpufleet_catalog``, a row of ``needs`` may name any library that is
          installed earlier. One that names a later library had no effect, and is
          refused.
        - On a first install, ``nvcc`` can be used while Open MPI is being built.
          The run says so.
        - One task installs all components that need the same rights, so an install
          has fewer tasks and remote calls. The tasks that were named after a component
          are gone; the tags stay.
        - Setting ``gpufleet_system_wide`` to false removes this prefix's settings
          from ``/etc``.
        - TensorRT from wheels comes with its Python bindings. For one that is locked
          already, run with ``-e gpufleet_update=tensorrt``.
        - The built collection includes ``scripts/run``, ``scripts/windows.ps1``,
          ``ansible.cfg`` and ``requirements.txt``.
        - The catalog has the tables ``bulletins`` and ``end_of_life``, which ``gpufleet_catalog``
          can extend.
        - The controller reads indexes and downloads several at a time, and sends
          a host its small files as one. Hosts unpack on all cores.
        - The environment file sets ``PKG_CONFIG_PATH`` for the toolkit, and ``PYTHONPATH``
          for TensorRT.
        - The environment sets ``C_INCLUDE_PATH`` and ``CPLUS_INCLUDE_PATH`` in place
          of ``CPATH``, so the toolkit that a build names wins.
        - The example ``inventories/wsl`` now installs PyTorch 2.16 with CUDA 13.2.
          The one with CUDA 12.0 from its local installer is ``inventories/wsl-local-installer``.
          To keep CUDA 12.0, use that folder, and move the file ``.gpufleet.lock``
          there.
        - The finding ``file-cut-short`` names each file of which the facts read only
          the start.
        - The module ``gpu_health`` checks GPUs, NVLink and InfiniBand ports without
          putting load on them, or judges saved output. Each finding names the part
          and what to do about it.
        - The new callback ``gpufleet.cuda.compact`` shows the plan, a progress bar,
          the checks and the summary, and prints an error or a diff that hosts share
          once. The clone's ``ansible.cfg`` chooses it. ``-v`` gives Ansible's own
          output, and ``GPUFLEET_RECAP=true`` keeps ``PLAY RECAP`` for a script that
          reads it.
        - The plan for the local machine gives one figure for the download, and does
          not speak of a controller.
        - The plan's column ACTION says ``install``, ``upgrade``, ``downgrade``, ``repair``
          or ``remove``, with both versions where they differ, and the summary of
          ``upgrade.yml`` says the same. The announcement has it as ``actions``.
        - The playbook ``benchmark`` loads the free GPUs and pairs of hosts, and names
          the slow GPU, node or link.
        - The playbook ``outdated`` lists what is locked, what an update would choose,
          what else fits and what holds it back. It also lists each driver's security
          bulletins and end of life. ``gpufleet_outdated_fail_on`` makes it fail.
        - The report shows bulletins, ends of life and the last result of ``outdated``,
          for information. The new words ``bulletin`` and ``end_of_life`` in ``gpufleet_report_fail_on``
          make it fail for the first two.
        - The report shows the health of each host, GPU and port, and names links,
          port rates, VBIOS versions and power limits that differ from like hosts.
        - The report warns of a host that has fewer GPUs than the hosts with the same
          model.
        - The report's page draws the benchmark's results, with a plot for each measure
          and a matrix for the pairs.
        - The role ``dcgm`` installs DCGM 4 for the driver's CUDA, and its exporter
          on the address that you name.
        - The role ``gdrcopy`` builds GDRCopy's library and kernel module, and builds
          the module again for a new driver.
        - The role ``gpu_health``, off by default, installs the program ``gpufleet-health``
          with a timer, metrics for node exporter and alert rules. It serves Slurm
          as ``HealthCheckProgram``, as a prolog, or as a check of NHC.
        - The role ``gpu_rdma`` sets up RDMA for GPUs and for Slurm's jobs, and gives
          Open MPI a UCX with verbs.
        - The role ``gpu_settings`` keeps the power limit, clocks, compute mode and
          ECC, and restores what is taken out.
        - The role ``nvidia_mig`` gives each GPU a MIG layout, from the inventory
          or mig-parted's file, also at each boot.
        - The role ``slurm_gres`` writes ``gres.conf`` on each node, and the lines
          for ``slurm.conf`` on the controller.
        - The source ``conda`` installs conda-forge's toolkit and cuDNN without root
          and without conda. ``gpufleet_conda_channel`` names a copy of the channel.
        - The summary says "not proved", and why, for each host whose checks have
          not passed on a GPU.
        - The table ``repositories`` of ``gpufleet_catalog`` adds one of NVIDIA's
          repositories, or replaces its key.
        - Ubuntu 26.04 and Amazon Linux 2023 install from NVIDIA's repositories. Derivatives
          such as Linux Mint, Pop!_OS and Oracle Linux use the repository of their
          base. A component that a lock records as skipped on such a host stays skipped
          until ``gpufleet_update`` names it.
        - Verification of the full TensorRT builds an engine and runs it.
        - Where nvcc refuses the default gcc, an older one that is already installed
          is preferred to installing another.
        - With ``dcgm_diag_level``, the playbook ``benchmark`` runs DCGM's diagnostic.
        - With no entry in the lock, a numeric request keeps the release that the
          hosts use. ``gpufleet_update`` moves it.
        - With that role, the report says for each GPU and RDMA card whether data
          can go directly between them.
        - With the json callback, the plan and the summary go to standard error, so
          that standard output stays JSON.
        - '``cuda_toolkit_gcc`` gives the nvcc of an unpacked toolkit a gcc of your
          own.'
        - '``gpufleet_match`` takes the toolkit''s version from a Python environment,
          or from a requirements or lock file.'
        - '``gpufleet_stacks`` installs named stacks beside the default one, and ``cuda_purge_stacks``
          removes them.'
        - '``gpufleet_system_wide: modules`` offers only the modulefiles. A module
          keeps its version while that install is kept, and loads its toolkit.'
        - '``scripts/run`` has its own ``--help``, suggests a playbook for an unknown
          word, sets up quietly, and asks only for the packages that it needs and
          the machine lacks.'
        - '``scripts/run`` stops at an inventory that is missing, is not valid YAML,
          or has a misspelt ``vars`` or ``hosts``, and names the line. Ansible only
          warns of these, and goes on without the file''s hosts or variables.'
        - '``scripts/windows.ps1`` takes a Windows machine to a working CUDA in WSL
          2, from Windows'' features to the check on the GPU. The playbook ``windows``
          does the same over SSH for many machines. Neither has run on Windows yet.'
        - cuda_purge - files that are known only by their names are moved to ``gpufleet-set-aside``,
          in ``/var/backups`` or in the prefix, and no longer deleted. ``cuda_purge_set_aside``
          names another place, and the component ``set_aside`` empties it.
        - cuda_purge - the list names our installs in other prefixes, and the caches
          that stay.
        - gpu_facts - ``platform.base_codename`` names the Ubuntu or Debian release
          that a system is built on.
        - gpu_facts - new findings name why containers get no GPU, files that apt
          or dnf refuses, what a build lacks, Python environments that cannot use
          the GPU, settings that break traffic between GPUs, GPU modes that keep CUDA
          off, and damaged or misnamed libraries.
        - gpu_facts - the fix of a finding is one command line to paste, which makes
          the edit itself.
        - gpu_facts - the options ``probes``, ``python_environments`` and ``probe_timeout``
          run the same probes on request.
        - gpu_frameworks - the check of PyTorch also runs a backward pass, which loads
          more of cuDNN.
        - nvidia_driver - ``auto``, ``latest`` and ``gpufleet_update`` prefer a release
          with no known security bulletin, even of an older branch. No lock moves
          by itself, and a release that you name gets a notice.
        - nvidia_driver - a GB200 or GB300 host without IMEX gets a notice.
        - report - a framework that misses a library which the host has gets that
          library's folder as its fix.
        - report - name driver rpms that are mixed from NVIDIA, RPM Fusion and ELRepo,
          a cuDNN 8 that mixes with PyTorch's, a cuDNN that is too old for a jaxlib
          with CUDA built in, and the file on which apt is stuck.
        - report - tries what a user is about to do, with the real tools, in a login
          and in ``ssh host command``. Whatever fails is a finding with the tool's
          own words. ``gpufleet_report_probes=false`` leaves these probes out, and
          ``gpufleet_report_python_environments`` names further Python environments
          for them.
      release_summary: This release covers the whole cluster node, with MIG, GPU settings,
        Slurm's ``gres.conf``, DCGM, RDMA, health checks and a benchmark. For developers
        it adds CUDA from conda-forge, several stacks side by side, and Windows. The
        report finds faults by trying the real tools. Playbooks, locks, prefixes,
        caches and bundles of 1.0 work as they are.
      security_fixes:
        - A password in an address is hidden whatever characters it has, also when
          the address is given as a list or a map.
        - The package modules also hide such a password under ansible-core 2.22.
        - Diffs and results no longer show other people's lines of a file.
    fragments:
      - benchmark.yml
      - compact-output.yml
      - conda.yml
      - dcgm-and-rdma.yml
      - environment-and-secrets.yml
      - findings.yml
      - health.yml
      - locked-and-proved.yml
      - node-setup.yml
      - one-apply.yml
      - outdated.yml
      - plain-plans.yml
      - probes.yml
      - purge.yml
      - reported-faults.yml
      - repositories.yml
      - speed.yml
      - stacks.yml
      - summary.yml
      - windows.yml
    modules:
      - description: Check the health of GPUs, NVLink and InfiniBand ports
        name: gpu_health
        namespace: ''
    objects:
      playbook:
        - description: Name the slow GPU, node or link.
          name: benchmark
          namespace: null
        - description: List newer releases, and the driver's security bulletins.
          name: outdated
          namespace: null
        - description: Take Windows machines to a working CUDA in WSL 2.
          name: windows
          namespace: null
      role:
        - description: Install DCGM and its exporter
          name: dcgm
          namespace: null
        - description: Build GDRCopy
          name: gdrcopy
          namespace: null
        - description: Install the health check
          name: gpu_health
          namespace: null
        - description: Set up RDMA for GPUs
          name: gpu_rdma
          namespace: null
        - description: Set the GPUs' power limit, clocks, compute mode and ECC
          name: gpu_settings
          namespace: null
        - description: Partition GPUs with MIG
          name: nvidia_mig
          namespace: null
        - description: Describe the GPUs to Slurm
          name: slurm_gres
          namespace: null
    plugins:
      callback:
        - description: Show the plan, progress, the checks and the summary, and nothing
            else
          name: compact
          namespace: null
    release_date: '2026-12-31'
