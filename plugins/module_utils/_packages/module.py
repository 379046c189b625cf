# Copyright: the gpufleet.cuda contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The AnsibleModule of the package modules, whose options may be addresses with passwords."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._net.network import secrets_in

try:
    from ansible.module_utils.secrets import register_secrets
except ImportError:  # Before ansible-core 2.22, no_log_values alone hides them.
    register_secrets = None


def hide_passwords_of(module: AnsibleModule) -> None:
    """Hide the credentials in each URL of the options. With no_log, our messages would lose the whole URL."""
    module.no_log_values.update(secrets := secrets_in(module.params))
    if register_secrets:
        register_secrets(secrets)


class PackageModule(AnsibleModule):
    """Hides passwords already in the constructor, which logs the options, and prints them if it refuses one."""

    def log(self, *arguments: Any, **options: Any) -> None:
        hide_passwords_of(self)
        super().log(*arguments, **options)

    def fail_json(self, *arguments: Any, **options: Any) -> None:
        hide_passwords_of(self)
        super().fail_json(*arguments, **options)
