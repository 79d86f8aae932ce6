import json
from importlib import metadata

import numpy as np
import pytest

from soft_locomotion.util.extras import install_advice

COMMIT = {"vcs_info": {"vcs": "git", "commit_id": "c0ffee"}}
IN_CHECKOUT = "in the checkout, run: pip install '.[sim]'"


@pytest.mark.parametrize(
    ("record", "advice"),
    [
        ({"url": "https://example.org/a.git", **COMMIT}, "@ git+https://example.org/a.git@c0ffee'"),
        ({"url": "file:///a", **COMMIT}, "'soft_locomotion[sim] @ git+file://localhost/a@c0ffee'"),
        ({"url": "file:///a", "dir_info": {"editable": True}}, IN_CHECKOUT),
        (None, IN_CHECKOUT),  # as colcon installs it
    ],
)
def test_an_extra_is_offered_from_where_pip_found_the_package(
    tmp_path, monkeypatch, record, advice
):
    if record:
        (tmp_path / "direct_url.json").write_text(json.dumps(record))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))
    monkeypatch.setattr(np, "__version__", "2.4.6")
    assert install_advice("sim").endswith(advice)
    monkeypatch.setattr(np, "__version__", "1.26.4")
    assert install_advice("sim").endswith(f"{advice} 'numpy<2'")
