"""A connection to no host. It answers the survey from stored facts, and preflight with "nothing to change"."""

import json
import re
from pathlib import Path

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: replay
short_description: Answer modules from files
description: For benchmarks of the controller alone.
extends_documentation_fragment: connection_pipelining
options:
  facts:
    description: The file with what the module survey returns. Preflight's answer lies beside it.
    vars: [{name: replay_facts}]
"""


class Connection(ConnectionBase):
    transport = "replay"
    has_pipelining = True

    def _connect(self):
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        facts = Path(self.get_option("facts"))
        if not re.search(rb'"survey": true', in_data):
            answer = {"found": json.loads(facts.with_name("preflight.json").read_text())}
        else:
            answer = {"survey": {**json.loads(facts.read_text()), "machine": self._play_context.remote_addr}}
        return 0, json.dumps({"changed": False, **answer}).encode(), b""

    def put_file(self, in_path, out_path):
        raise NotImplementedError("Planning sends no file.")

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError("Planning fetches no file.")

    def close(self):
        pass
