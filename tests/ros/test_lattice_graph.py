from sensor_msgs.msg import PointCloud2

from soft_locomotion.nodes.lattice_cloud import cloud_points
from support import DATA
from tabs import Tab, viewer_url


def test_the_sim_launch_walks_on_a_lattice_and_sends_its_dents_to_the_viewer(probe):
    probe.launch(f"ground:={DATA / 'lattice_v1.yaml'}", "demo:=true", viewer=True)
    clouds = probe.listen(PointCloud2, "ground_truth/lattice", 5)
    with Tab(probe.until(lambda: viewer_url(probe.output()))) as tab:
        probe.until(lambda: tab.shows("mode") == "walking" and "not recorded" not in tab.html())
    probe.until(lambda: clouds and cloud_points(clouds[-1])[..., 2].min() < -0.004)
    assert cloud_points(clouds[-1]).shape == (13, 13, 3)
