import pytest
import yaml

from soft_locomotion import SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soft_law import SoftLaw
from support import DATA, ROOT

CLEAN = (DATA / "ground_v1.yaml").read_text()
LAW = SoftLaw(1800, 3500.5, 0.04, 80, 35, 0.6, 0.8, 0.02, 0.1)


def test_presets_say_where_their_numbers_come_from():
    presets = {path.stem: path for path in (ROOT / "config" / "grounds").glob("*.yaml")}
    assert presets.keys() >= {"rigid", "carpet", "foam", "mattress"}
    for name, path in presets.items():
        assert yaml.safe_load(path.read_text())["origin"] == load_ground(name).origin


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("soft", "Soft").replace("measured", "MEASURED").encode(),
        CLEAN.replace("The guest room's mattress, 20 cm", "").encode(),
        ("# gemessen bei 20 \u00b0C\n" + CLEAN).encode("cp1252"),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.replace(": ", ":\u00a0").encode(),
        CLEAN.replace("1800", "1.8e3").replace("80\n", "'80'\n").encode(),
        ("---\n\n" + CLEAN.replace("format_version: 1\n", "") + "---\n").encode(),
    ],
)
def test_a_version_1_file_as_people_save_it_gives_the_same_ground(tmp_path, content):
    path = tmp_path / "my mattress.yaml"
    path.write_bytes(content)
    assert load_ground(path).contact_law() == LAW


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("k_min", "k_mim", "unknown key 'k_mim'; did you mean 'k_min'"),
        ("1800", "-1800", "'k_min' is -1800: should be greater than 0"),
        ("1800", ".nan", "'k_min' is nan: should be a finite number"),
        ("1800", "yes", "'k_min' is True: should be a number"),
        ("0.04", "0,04", "'l_t' is '0,04'"),
        ("3500.5", "900", r"k_max \(900\) should be at least k_min"),
        ("c_up: 35\n", "", "'c_up' is missing"),
        ("c_up: 35", "c_down: 35", "line 9: not valid YAML: 'c_down' is given twice"),
        ("law: soft", "law: sotf", "unknown law 'sotf'; did you mean 'soft'"),
        ("format_version: 1", "format_version: 2", "format version 2 is newer"),
        (CLEAN, "", "holds one set of 'key: value' lines"),
        (CLEAN, "\0\1", "not a YAML text file"),
        ("1800", "!!bool 1800", "not a YAML text file"),
        ("1800", "!!map [1800]", "not a YAML text file"),
        pytest.param(CLEAN, "#" * (2 << 20), "larger than 1 MiB", id="huge"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, old, new, message):
    path = tmp_path / "bad.yaml"
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(SoftLocomotionError, match=rf"bad\.yaml.*{message}"):
        load_ground(path)
