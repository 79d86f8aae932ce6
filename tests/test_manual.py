"""The manual's links lead somewhere, and its commands and examples work."""

import re
import shlex
from pathlib import Path

import pytest

import soft_locomotion
from soft_locomotion.cli import main
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTENDING = ROOT / "docs" / "extending.md"
SOURCES = ["benchmarks", "config", "examples", "launch", "ros2_ws/src", "tests", "training"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return BLOCK.sub("", page.read_text())


def blocks(page, language):
    return [code for name, code in BLOCK.findall(page.read_text()) if name == language]


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def leads_somewhere(link, source):
    """Whether the file exists, and has a heading that GitHub gives this anchor."""
    path, _, anchor = link.partition("#")
    target = source.parent / path if path else source
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {ROOT / link for link in links(readme)} >= set(others)


def test_every_page_that_the_source_names_exists():
    files = [*ROOT.glob("*.*"), *(file for name in SOURCES for file in (ROOT / name).rglob("*.*"))]
    named = {
        link
        for file in files
        if file.suffix in (".py", ".yaml", ".xml", ".toml", ".js", ".html")
        for link in re.findall(r"docs/\w+\.md(?:#[\w-]+)?", file.read_text())
    }
    assert named
    assert [link for link in named if not leads_somewhere(link, PAGES[0])] == []


@each_page
def test_every_command_parses(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for line in [*lines, *re.findall(r"`([^`]+)`", prose(page))]:
        if line.startswith("soft-locomotion ") and not line.endswith(("--help", "--version")):
            arguments = shlex.split(line, comments=True)[1:]
            if line in lines or len(arguments) > 2:  # the prose also names a command by itself
                main._parser(arguments[:1]).parse_args(arguments)


def test_the_lines_that_extending_shows_are_in_the_examples():
    """Each block comes after a link to its file, and keeps the order of that file's lines."""
    pieces = BLOCK.split(EXTENDING.read_text())
    assert len(pieces) > 1
    for text, code in zip(pieces[:-1:3], pieces[2::3], strict=True):
        if code.startswith(("soft-locomotion ", "pip ")):
            continue
        name = re.findall(r"\]\(\.\./(examples/[^)]+)\)", text)[-1]
        unread = iter((ROOT / name).read_text().splitlines())
        for line in code.splitlines():
            assert line.strip() in ("", "...") or line in unread, f"{name} lacks: {line}"


def test_the_names_that_extending_links_are_in_their_files():
    named = re.findall(r"\[`(\w+)`\]\(([^)]+\.py)\)", prose(EXTENDING))
    assert named
    for name, path in named:
        assert re.search(rf"\b{name}\b", (EXTENDING.parent / path).read_text()), (name, path)


def test_the_architecture_lists_every_folder_of_the_package():
    listed = re.findall(r"`(\w+)/`", prose(ROOT / "docs" / "architecture.md"))
    package = Path(soft_locomotion.__file__).parent
    assert sorted(listed) == sorted(file.parent.name for file in package.glob("*/__init__.py"))


@pytest.mark.parametrize("name", ["README.md", "docs/backends.md", "docs/evaluation.md"])
def test_the_python_example_runs(name, capsys):
    (code,) = blocks(ROOT / name, "python")
    exec(code, {})
    assert "nan" not in capsys.readouterr().out
