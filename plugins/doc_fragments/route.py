# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  route:
    description: The mirrors or the bundle, the proxy and the certificates to trust. The action plugin sets it.
    type: dict
  logins:
    description: The names and passwords for the addresses in O(route). The action plugin sets it.
    type: dict
"""
