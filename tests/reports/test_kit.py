import csv
import io
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.reports.data import csv_text, json_text
from soft_locomotion.reports.figures import drawing, plain, png
from soft_locomotion.reports.folder import LEDGER, OutputFolder
from soft_locomotion.reports.page import Marked, Page

MARKUP = '<b class="x">R&D</b>'


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_text_stays_text_everywhere_on_a_page_that_loads_nothing():
    page = Page(MARKUP, MARKUP)
    page.section(MARKUP)
    for add in (page.paragraph, page.note, page.code):
        add(MARKUP)
    page.facts({MARKUP: MARKUP})
    page.table([MARKUP, "n"], [[MARKUP, np.float32("nan")], [Marked(MARKUP, "bad"), 1 / 3]], MARKUP)
    page.figure(b"picture", MARKUP)
    page.paragraph("undecodable \udcff")
    parsed = Parsed(page.html().encode().decode())
    assert "b" not in parsed.tags
    assert parsed.texts.count(MARKUP) == 14
    assert {"0.3333", "\N{EN DASH}"} <= set(parsed.texts)
    assert [link[:5] for link in parsed.links] == ["data:"]


def ink_width(title):
    with drawing(width=4, height=1) as (figure, axes):
        axes.set_axis_off()
        axes.set_title(title)
    dark = imread(io.BytesIO(png(figure)))[..., 0].min(axis=0) < 0.5
    return np.ptp(np.flatnonzero(dark))


def test_dollars_in_a_figure_are_drawn_as_dollars():
    assert ink_width(plain(r"$\alpha$")) > 4 * ink_width(r"$\alpha$")
    assert ink_width(r"$\nonsense{$ 床") > ink_width("nonsense")


def test_a_label_that_starts_with_an_underscore_is_in_the_legend():
    with drawing() as (_, axes):
        axes.plot([0, 1], label=plain("_mine"))
        assert axes.legend().get_texts()[0].get_text().endswith("_mine")


def test_json_has_no_nan_and_takes_numpy_values():
    values = {"a": np.array([1.5, np.nan, np.inf]), "b": (np.int64(2), np.True_), "c": Path("x")}
    assert json.loads(json_text(values)) == {"a": [1.5, None, None], "b": [2, True], "c": "x"}


def test_csv_keeps_numbers_and_disarms_formulas():
    text = csv_text(["=name", "x"], [["=1+1", -0.1], [' @a,"b"\n', np.nan], ["-2+3", np.int8(-2)]])
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=name", "x"],
        ["'=1+1", "-0.1"],
        ['\' @a,"b"\n', ""],
        ["'-2+3", "-2"],
    ]


def test_a_report_replaces_its_own_files_and_leaves_others(tmp_path):
    folder = tmp_path / "new" / "report"
    OutputFolder(folder).write({"a.html": "one", "b.png": b"picture"})
    (folder / "notes.txt").write_text("mine")
    OutputFolder(folder, ["a.html"]).write({"a.html": "two"})
    kept = {path.name: path.read_text() for path in folder.iterdir() if path.name != LEDGER}
    assert kept == {"a.html": "two", "b.png": "picture", "notes.txt": "mine"}


@pytest.mark.parametrize("name", ["edited.html", "foreign.html"])
def test_a_users_file_is_refused_before_the_work_and_after_it(tmp_path, name):
    folder = OutputFolder(tmp_path)
    folder.write({"edited.html": "report"})
    (tmp_path / name).write_text("mine")
    with pytest.raises(SoftLocomotionError, match=f"{name} exists"):
        OutputFolder(tmp_path, [name])
    with pytest.raises(SoftLocomotionError, match=f"{name} exists"):
        folder.write({"other.json": "{}", name: "report"})
    assert (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "other.json").exists()


def test_a_link_in_the_ledgers_place_is_not_followed(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / LEDGER).symlink_to("mine")
    OutputFolder(tmp_path).write({"a.html": "one"})
    assert (tmp_path / "mine").read_text() == "mine"


def test_a_file_in_the_folders_place_and_a_path_for_a_name_are_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in ("file", "file/below"):
        with pytest.raises(SoftLocomotionError, match="Not a directory"):
            OutputFolder(tmp_path / path)
    with pytest.raises(SoftLocomotionError, match="cannot be the name"):
        OutputFolder(tmp_path / "out").write({"../a": ""})


def test_the_first_ledger_format_loads_and_a_newer_one_is_refused(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "data" / "report_ledger_v1.json", tmp_path / LEDGER)
    (tmp_path / "report.html").write_text("old")
    OutputFolder(tmp_path).write({"report.html": "new"})
    assert (tmp_path / "report.html").read_text() == "new"
    (tmp_path / LEDGER).write_text('{"format_version": 2}')
    with pytest.raises(SoftLocomotionError, match="newer"):
        OutputFolder(tmp_path)
