import io
import sys

import pytest

from soft_locomotion.cli.main import main


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("name", "status"), [("KILL", 137), ("INT", 0)], ids=["killed", "Ctrl-C in an import"]
)
def test_only_a_killed_keyboard_node_is_a_failure(tmp_path, monkeypatch, capfd, name, status):
    node = tmp_path / "node"
    node.write_text(f"#!/bin/sh\nkill -{name} $$\n")
    node.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(node))
    monkeypatch.setattr(sys, "stdin", Terminal())
    assert main(["drive"]) == status
