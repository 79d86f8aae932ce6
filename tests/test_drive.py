import io
import sys

from soft_locomotion.cli.main import main


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_keyboard_node_that_is_killed_is_no_success(tmp_path, monkeypatch, capfd):
    node = tmp_path / "node"
    node.write_text("#!/bin/sh\nkill -KILL $$\n")
    node.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(node))
    monkeypatch.setattr(sys, "stdin", Terminal())
    assert main(["drive"]) == 137


def test_ctrl_c_cannot_catch_the_keyboard_node_in_an_import(tmp_path, monkeypatch, capfd):
    node = tmp_path / "node"
    node.write_text("#!/bin/sh\nkill -INT $$\n")
    node.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(node))
    monkeypatch.setattr(sys, "stdin", Terminal())
    assert main(["drive"]) == 0
