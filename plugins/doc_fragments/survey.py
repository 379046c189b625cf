# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  prefix:
    description: Where software goes. The action plugin sets this and all further options.
    type: path
    default: /usr/local
  link_dir:
    description: Where the public links go.
    type: path
    default: /usr/local
  public_paths:
    description: The public links that the user may place elsewhere.
    type: dict
  files:
    description: The paths of the user's files that are to be found on the host, by variable.
    type: dict
  components:
    description: The components whose installs are to be listed. By default, all.
    type: list
    elements: str
  component_options:
    description: The options of each component that may look at the host for itself.
    type: dict
  stacks:
    description: The public paths and the components' options of each named stack.
    type: dict
"""
