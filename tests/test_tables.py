import math

import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import read_yaml
from soft_locomotion.files.tables import TABLE_SIZE_LIMIT, read_table
from soft_locomotion.files.units import ANGLE, FORCE, LENGTH

LOAD, SINKAGE = ("load", "force"), ("sinkage", "depth")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(path, "measurement", (*LOAD, *SINKAGE))
        return [
            *table.numbers(table.column(LOAD), FORCE),
            *table.numbers(table.column(SINKAGE), LENGTH),
        ]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "load (N),sinkage (mm)\n12.5,4\n1250,20.5\n",
        "force_N;Sinkage [mm]\r\n12,5;4\r\n1250;20,5",
        "\ufeffLOAD (KN)\tDEPTH CM\r0,0125\t0,4\r1,250\t2,05\r",
        "load_kN,depth/m\n1.25e-2,.004\n1.250,2.05E-2\n".encode("utf-16"),
        "Matelas d'été\n\nload, N;depth, mm\n12,5;4\n;\n1.250,0;20,5\n;;\n".encode("cp1252"),
        'Load and sinkage, my "bed"\nBall (mm),40\n\nload in N, depth in mm\n12.5, 4\n1250, 20.5\n',
        'sep=,\n"loadN","sinkageMm",\n"12,5","4",\n"1\xa0250","20,5",\n',
        'n,depth,notes,load\n,mm,,[N]\n#1,4,"soft,\nvery",12.5\n#2,20.5,,"1,250"\nTotal,24.5,,1262.5\n',
        "load,sinkage\n12.5 N,4mm\n# a second try\n1.25 kN,2.05 cm\nmeasured at home\n",
        "# load (N)  sinkage (mm)\n  12.5   4\n1250  20.5\n",
        "```\n| load (N) | depth (mm) |\n|---|--:|\n| 12.5 | 4 |\n| 1250 | 20.5 |\n```\n",
        "load\uff08N\uff09,sinkage (mm)\n\uff11\uff12.5,4\nload(N),sinkage (mm)\n1250,20.5\n",
        "load (N),sinkage (mm)\n\u0661\u0662.5,\u06f4\n1250,\u0968\u0966.5\n",
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == pytest.approx([12.5, 1250, 0.004, 0.0205])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_symbols_in_a_short_file_are_read_the_same_in_every_promised_encoding(read, encoding):
    text = "\N{EURO SIGN}\nload,depth\n1\xa0250\xa0N,\N{EN DASH}4\xa0mm\n"
    assert read(text.encode(encoding)) == pytest.approx([1250, -0.004])


def test_masses_are_weights_and_inches_are_lengths(read):
    assert read("load (kg),depth in\n2,1\n") == pytest.approx([19.6133, 0.0254])
    assert read("load lbs;depth (in)\n1,000;\N{MINUS SIGN}2\n") == pytest.approx(
        [4.448222, -0.0508]
    )


def test_columns_are_found_by_their_words(tmp_path):
    (tmp_path / "gait.csv").write_text("FR_hipAngle (°),FL hip rad,knee\n-90,1,2\n", "utf-8")
    table = read_table(tmp_path / "gait.csv", "gait", ["hip", "knee"])
    right, left = table.find(["hip"])
    assert right.words[:3] == ["fr", "hip", "angle"]
    assert [table.numbers(hip, ANGLE)[0] for hip in (right, left)] == [-math.pi / 2, 1.0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "load,sinkage (mm)\n1,2\n",
            "column 'load' needs a unit in its header: N, kg, g, lb or kN",
        ),
        ("load (N),sinkage (mm/s)\n1,2\n", r"column 'sinkage \(mm/s\)' needs a unit"),
        ("load (N),sinkage in (yards)\n1,2\n", "column 'sinkage in .yards.' needs a unit"),
        ("load (N),sinkage (mm)\n1,2 kg\n", "line 2: '2 kg' .* should be in mm, cm, m or in"),
        ("load (N),sinkage (mm)\n1,2\n\n3,nan\n", "line 4: 'nan' .* is not a number"),
        ("load (N),sinkage (mm)\n1,2\n#N/A,3\n", "line 3: '#N/A' .* is not a number"),
        ("load (N),sinkage (mm)\n1,2\n3,1.2.3\n", "line 3: '1.2.3' .* is not a number"),
        ("load (N),sinkage (mm)\n1,2\n3,1e999\n", "line 3: .* too large"),
        ("load (N),sinkage (mm)\n1,2\n3\n", "line 3: no value under 'sinkage"),
        ("load (N),sinkage (mm)\n1,5,2,5\n", "line 2: 4 values under 2 headers"),
        ("load (g)\tsinkage (mm)\n1,250\t2\n", "could be 1.2500 or 1250"),
        ("load (N),depth (mm)\n1,2\nload (kg),depth (cm)\n1,2\n", "line 3: 'load .kg.'"),
        ('load (N),depth (mm),note\n1,2,"soft\n3,4,\n5,6,\n', "quote is never closed"),
        ("load (N),force (N),depth (mm)\n1,2,3\n", "could each be the load column"),
        ("load (N),size (mm)\n1,2\n", "no column is named sinkage or depth: 'load .N.', 'size"),
        ("load (N),sinkage (mm)\n", "no header with numbers below it"),
        ("1,2\n3,4\n", "no header"),
        (b"", "no header"),
        (bytes(range(256)), "no header"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        pytest.param("\n" * 50_001, "at most 50000 lines", id="long"),
        pytest.param("load N," * 101 + "\n1,2", "at most 100 columns", id="wide"),
        pytest.param(b"1" * (TABLE_SIZE_LIMIT + 1), "larger than 4 MiB", id="large"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(read, caplog, content, message):
    with pytest.raises(SoftLocomotionError, match=message):
        read(content)
    assert not caplog.records


@pytest.mark.parametrize("header", ["load daN", "force_mN"])
def test_a_unit_with_an_unknown_prefix_is_not_taken_for_newtons(read, header):
    with pytest.raises(SoftLocomotionError, match=f"'{header}' needs a unit"):
        read(f"{header},depth cm\n1,2\n")


def test_a_decimal_comma_that_spills_into_a_spare_column_is_refused(read):
    with pytest.raises(SoftLocomotionError, match="line 3: a bare number under 'note'"):
        read("load (kg),sinkage (mm),note\n1,6,edge\n2,5,13\n")


def test_yaml_that_mixes_tabs_and_spaces_is_refused_for_that(tmp_path):
    (tmp_path / "a.yaml").write_text("a:\n\tb: 1\n  c: 2\n")
    with pytest.raises(SoftLocomotionError, match="indent with spaces, not tabs"):
        read_yaml(tmp_path / "a.yaml", "recipe")


def test_a_tilde_is_the_home_folder_or_else_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "~$loads.csv").write_text("load (N)\n7\n")
    for name in ("~$loads.csv", "~/~$loads.csv"):
        assert read_table(name, "measurement", LOAD).columns[0].cells == ("7",)
