import datetime
import html
import subprocess
from pathlib import Path

from soft_locomotion.reports.page import Page
from soft_locomotion.reports.verdict import Verdict, command, judged

VERDICT = Verdict(
    "bad",
    "It falls on <b>.",
    command("walk", ground="a b.yaml"),
    {"Falls": judged("3 of 4", False), "Delay": judged("12 ms", True), "Walked, s": 1 / 3},
)


def test_a_shell_reads_a_suggested_command_back_word_for_word():
    odd = "it's $(x) `y`; *.yaml"
    line = command("bag", Path("-run"), ground=[odd, "foam"], drop_mass=3.0, seed=0, slope=-2.5)
    line += " " + command(view=True, json=False, policy=None, parts=[])
    echoed = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True)
    assert echoed.splitlines() == [
        *("soft-locomotion", "bag", "./-run", "--ground", odd, "foam", "--drop-mass", "3"),
        *("--seed", "0", "--slope", "-2.5", "soft-locomotion", "--view"),
    ]


def test_the_terminal_gets_the_verdict_then_the_command_then_the_figures():
    assert VERDICT.text().splitlines() == [
        "BAD: It falls on <b>.",
        "Next: soft-locomotion walk --ground 'a b.yaml'",
        "  Falls: 3 of 4 (bad)",
        "  Delay: 12 ms (good)",
        "  Walked, s: 0.3333",
    ]


def test_a_page_has_its_date_and_opens_in_the_same_order():
    days = [datetime.date.today()]
    page = Page("A run")
    days.append(datetime.date.today())
    VERDICT.write(page)
    text = page.html()
    assert any(f"Written {day}" in text for day in days)
    pieces = ["BAD: It falls on <b>.", VERDICT.next_command, "3 of 4 (bad)", "12 ms (good)"]
    places = [text.index(html.escape(piece)) for piece in pieces]
    assert places == sorted(places)
    assert '<div class="bad"><dt>Falls' in text
