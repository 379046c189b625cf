"""The examples in the README and the docs."""

import re
import shlex

import yaml

from .playbook import ROOT

PAGES = [ROOT / "README.md", *sorted(page for page in ROOT.glob("docs/*.md") if page.name != "lab.md")]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def yaml_examples(kind):
    """Pairs of a page's name and an example: `dict` for variables and inventories, `list` for plays and tasks."""
    examples = ((page.stem, yaml.safe_load(text)) for page in PAGES for text in blocks(page, "yaml"))
    return [(name, example) for name, example in examples if isinstance(example, kind)]


def variable_examples():
    return [(name, each["gpu_nodes"]["vars"] if "gpu_nodes" in each else each) for name, each in yaml_examples(dict)]


def ansible_commands(page):
    """Those that run Ansible on hosts, as lists of words."""
    commands = (shlex.split(line, comments=True) for text in blocks(page, "sh") for line in text.splitlines())
    return [words for words in commands if words and words[0] in ("scripts/run", "ansible-playbook", "ansible")]
