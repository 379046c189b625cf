#!/usr/bin/python
# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: report_host
short_description: Look at one host for the fleet report
version_added: 1.0.0
description:
  - Gathers the host's facts and its last verification, and keeps them for M(gpufleet.cuda.report_fleet).
  - Its action fills in the options from the host's variables.
options:
  prefix:
    description: Where the collection installs on this host.
    type: path
    default: /usr/local
  link_dir:
    description: Where it puts the public links.
    type: path
    default: /usr/local
  driver:
    description: The options of the role C(nvidia_driver).
    type: dict
extends_documentation_fragment:
  - gpufleet.cuda.attributes.read_only
  - gpufleet.cuda.attributes.internal
author:
  - The gpufleet.cuda contributors (@gpufleet)
"""

EXAMPLES = r"""
- name: Look at the host
  gpufleet.cuda.report_host:
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._facts.checks.registry import CHECKS
from ..module_utils._steps import reporting_errors
from ..module_utils._survey import survey
from ..module_utils._verify.record import last_verification

OPTIONS = {
    "prefix": {"type": "path", "default": "/usr/local"},
    "link_dir": {"type": "path", "default": "/usr/local"},
    "driver": {"type": "dict"},
}


def main() -> None:
    module = AnsibleModule(OPTIONS, supports_check_mode=True)
    prefix, link_dir, driver = (module.params[name] for name in OPTIONS)
    with reporting_errors(module):
        roles = {"nvidia_driver": driver} if driver else {}
        seen = survey(
            prefix=prefix, link_dir=link_dir, openmpi_prefix=f"{link_dir}/openmpi", role_options=roles, checks=CHECKS
        )
        module.exit_json(changed=False, seen=seen, verification=last_verification())


if __name__ == "__main__":
    main()
