import http.client
import socket

import pytest
import viser
import websockets.exceptions

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import go1
from soft_locomotion.viewer import server as server_module
from soft_locomotion.viewer.opening import open_view
from soft_locomotion.viewer.server import serving
from support import wait_until
from tabs import Tab, open_socket


@pytest.fixture(scope="module")
def server():
    with serving(0) as server:
        yield server


def get(server, host):
    connection = http.client.HTTPConnection("127.0.0.1", server.get_port())
    connection.request("GET", "/", headers={"Host": host})
    response = connection.getresponse()
    response.read()
    return response


@pytest.mark.parametrize("origin", ["https://example.org", "null", "http://127.0.0.1:1"])
@pytest.mark.parametrize("path", ["", "/panel"])
def test_another_page_cannot_open_a_socket(server, path, origin):
    with pytest.raises(websockets.exceptions.InvalidStatus, match="403"):
        open_socket(server.url, path, origin=origin)


def test_the_page_is_served_under_this_machines_names_only_and_may_load_nothing_else(server):
    assert server.get_host() == "127.0.0.1"
    assert get(server, f"example.org:{server.get_port()}").status == 403
    assert get(server, "127.0.0.1.example.org").status == 403
    forwarded = get(server, "localhost:9000")
    assert forwarded.status == 200
    policy = forwarded.headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy


def test_a_request_to_share_opens_no_tunnel(server, monkeypatch):
    tunnels = []
    monkeypatch.setattr(viser._viser, "ViserTunnel", lambda *arguments: tunnels.append(arguments))
    assert server.request_share_url() is None
    assert not tunnels


def test_a_tab_that_stops_answering_is_dropped(monkeypatch):
    monkeypatch.setitem(server_module._KEEPALIVE, "ping_timeout", 0.2)
    with serving(0) as server, Tab(server.url, max_queue=1):
        wait_until(server.get_clients)
        # The tab reads nothing, so behind these it does not even see the pings.
        wait_until(lambda: server.gui.add_html("filler") and not server.get_clients())
        wait_until(lambda: not server.panel.tabs)


def test_a_busy_port_gives_way_to_another_and_the_address_is_printed(capsys):
    with socket.create_server(("127.0.0.1", 0)) as other:
        busy = other.getsockname()[1]
        with open_view(busy, "Test", go1()) as view:
            port = view.server.get_port()
    assert port != busy
    assert capsys.readouterr().out == f"Viewer: http://127.0.0.1:{port}\n"


def test_a_viser_that_listens_in_another_way_is_not_run(monkeypatch):
    stopped = []
    monkeypatch.setattr(viser.ViserServer, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(viser.ViserServer, "stop", lambda self: stopped.append(self))
    with pytest.raises(SoftLocomotionError, match="cannot keep other websites out"), serving(0):
        pass
    assert stopped
