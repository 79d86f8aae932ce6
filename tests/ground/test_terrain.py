import numpy as np
import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.terrain import Terrain

FLOOR = "law: rigid\nfriction: 0.7\n"


def terrain_of(folder, text):
    (folder / "ground.yaml").write_text(FLOOR + text)
    return load_ground(folder / "ground.yaml").terrain()


def test_a_saddle_has_its_closed_form_height_and_normal():
    x, y = np.meshgrid(np.arange(-1, 1.1, 0.25), np.arange(0, 3.1, 0.25), indexing="ij")
    terrain = Terrain((-1.0, 0.0), 0.25, 0.3 * x * y - 0.1 * y, np.zeros(x.shape, int))
    x, y = np.random.default_rng(0).uniform((-1, 0), (1, 3), (50, 2)).T
    height, normal = terrain.surface(x, y)
    assert height == pytest.approx(0.3 * x * y - 0.1 * y)
    assert np.linalg.norm(normal, axis=0) == pytest.approx(1.0)
    assert -normal[:2] / normal[2] == pytest.approx(np.array([0.3 * y, 0.3 * x - 0.1]))


def test_a_height_field_runs_along_x_by_rows_and_goes_on_level_beyond_its_edges(tmp_path):
    field = "height_field: {corner: [1, 2], spacing: 0.5, heights: [[0, 0, 0.2], [0.1, 0.1, 0.3]]}"
    x, y = np.array([[1.25, 2.25], [1.25, 2.75], [50.0, 50.0], [np.nan, np.nan]]).T
    height, normal = terrain_of(tmp_path, field).surface(x, y)
    assert height == pytest.approx([0.05, 0.15, 0.3, 0.0], abs=1e-6)
    assert normal[:, 2] == pytest.approx([0, 0, 1])


def test_a_raised_patch_is_a_block_with_its_place_its_height_and_its_law():
    terrain = load_ground("mattress_on_floor").terrain()
    x, y = np.array([[0.58, 0], [0.62, 0], [1.98, 0.98], [2.02, 0], [1, -1.02], [90, 0]]).T
    height, block = terrain.top(x, y)
    assert block.tolist() == [-1, 0, 0, -1, -1, -1]
    assert height == pytest.approx([0, 0.06, 0.06, 0, 0, 0])
    assert terrain.law_at(1.0, 0.0, None) == load_ground("mattress").contact_law()
    assert terrain.blocks[0].crush_depth == 0.06


@pytest.mark.parametrize(
    ("rest", "blocks", "height"),
    [
        ("{ground: foam, x: [1, 2], y: [0, 1], height: 0.3}]", 2, 0.3),
        ("{ground: foam, x: [1, 2], y: [0, 1], height: -0.1}]", 0, -0.1),
        ("]\nheight_field: {corner: [0, 0], spacing: 3, heights: [[0, 0], [1, 1]]}", 0, 0.7),
    ],
)
def test_patches_keep_their_heights_whether_or_not_blocks_can_stand_for_them(
    tmp_path, rest, blocks, height
):
    first = "patches: [{ground: foam, x: [0, 3], y: [0, 1], height: 0.2}, "
    terrain = terrain_of(tmp_path, first + rest)
    assert len(terrain.blocks) == blocks
    assert terrain.top(np.array(1.5), np.array(0.5))[0] == pytest.approx(height, abs=1e-6)


def test_a_later_patch_lies_on_top_and_its_file_is_found_beside_the_ground_file(tmp_path):
    (tmp_path / "ice.yaml").write_text("law: rigid\nfriction: 0.05\n")
    patches = (
        "patches: [{ground: Foam, x: [0, 2], y: [0, 1]}, {ground: ice.yaml, x: [1, 3], y: [0, 1]}]"
    )
    terrain = terrain_of(tmp_path, patches)
    assert terrain.patch_at(np.array([0.5, 1.5]), np.full(2, 0.5)).tolist() == [1, 2]
    assert terrain.laws[1].mu_k == 0.05


def test_bumps_fill_their_height_and_follow_their_seed(tmp_path):
    first, again, other = (
        terrain_of(tmp_path, f"bumps: {{height: 0.1, size: 4, seed: {seed}}}").height
        for seed in (1, 1, 2)
    )
    assert 0.09 < np.ptp(first) <= 0.1
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patches: [{ground: fom, x: [0, 1], y: [0, 1]}]", "unknown ground 'fom'.*foam"),
        ("patches: [{ground: ground.yaml, x: [0, 1], y: [0, 1]}]", "cannot be a patch"),
        ("patches: [{ground: none.yaml, x: [0, 1], y: [0, 1]}]", "cannot read.*none.yaml"),
        ("patches: [{ground: foam, x: [0, 100], y: [0, 1]}]", "square of 40 m"),
        ("patches: [{ground: foam, x: [0, 0.01], y: [0, 1]}]", "at least 0.04 m apart"),
        ("patches: [{ground: foam, x: [0, 1], y: [0, 1], hight: 1}]", "'patches.0.hight'.*height"),
        ("bumps: {height: 0.1, widht: 1}", "'bumps.widht'.*width"),
        ("height_field: {corner: [0, 0], spacing: 1, heights: [[0, 0], [0]]}", "equal length"),
    ],
)
def test_a_bad_shape_is_refused_by_name(tmp_path, text, cause):
    with pytest.raises(SoftLocomotionError, match=cause):
        terrain_of(tmp_path, text)
