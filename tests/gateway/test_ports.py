"""A workload's HTTP ports, each on its own hostname."""

import hashlib
import os

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.rigs.sites import Site


@pytest.fixture
def site(bench, box):
    site = Site(bench.ticket(box))
    site.redeem()
    return site


def test_a_ticket_becomes_a_cookie_once_and_for_one_port(bench, box):
    url = bench.ticket(box)
    site, other_port = Site(url), Site(bench.ticket(box, port=7001))
    assert site.request("GET", "/").status_code == 401
    reply = site.redeem()
    assert (reply.status_code, reply.headers["Location"]) == (303, "/")
    assert "HttpOnly" in reply.headers["Set-Cookie"]
    assert "domain" not in reply.headers["Set-Cookie"].lower()
    assert site.request("GET", "/").status_code == 200
    assert "This link has expired" in Site(url).redeem().text
    assert other_port.request("GET", "/", {"Cookie": site.cookie}).status_code == 401
    assert Site(bench.ticket(box).replace("7000-", "7001-")).redeem().status_code == 401


def test_a_port_where_nothing_listens_says_so_and_reloads(bench, box):
    site = Site(bench.ticket(box, port=7001))
    site.redeem()
    reply = site.request("GET", "/")
    assert (reply.status_code, reply.headers["Refresh"]) == (503, "2")
    assert "Nothing listens on port 7001 yet" in reply.text


def test_requests_arrive_as_they_were_sent(site):
    body = os.urandom(5 << 20)
    for content in (body, iter([body[:10], body[10:]])):
        seen = site.request("POST", "//a%2Fb/%0A?c=%20+d", {"X-Mine": "yes"}, content=content).json()
        assert (seen["uri"], seen["sha256"]) == ("//a%2Fb/%0A?c=%20+d", hashlib.sha256(body).hexdigest())
        assert (seen["headers"]["X-Mine"], f"http://{seen['headers']['Host']}") == ("yes", site.origin)


def test_our_cookies_stay_out_and_the_workloads_stay_on_its_host(site):
    cookies = f"gpuaas_session=secret; own=1; {site.cookie}; __Host-session=secret; gpuaas_csrf=secret"
    wanted = ["wide=1; DOMAIN = localhost; Path=/", "gpuaas_pass=forged", "gpuaas_session=forged; Domain=localhost"]
    reply = site.request("GET", "/", {"Cookie": cookies}, params={"set": wanted})
    assert reply.json()["headers"]["Cookie"] == "own=1"
    assert reply.headers.get_list("Set-Cookie") == ["wide=1; Path=/"]


def test_a_stream_is_not_held_back(site):
    with site.stream("GET", "/stream") as reply:
        lines = reply.iter_lines()
        assert next(lines) == "first"
        site.request("POST", "/stream")
        assert list(lines) == ["second"]


def test_a_websocket_keeps_its_protocol_its_messages_and_its_farewell(site):
    with site.socket("/echo", subprotocols=["old", "new"], max_size=None) as socket:
        assert socket.subprotocol == "new"
        for message in ("text é", os.urandom(6 << 20)):
            socket.send(message)
            assert socket.recv(60) == message
        socket.send("bye")
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(60)
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4001, "asked to")


def test_the_gateway_follows_no_redirect(site):
    assert site.request("GET", "/moved").headers["Location"] == "/echo"
    with pytest.raises(InvalidStatus) as refused, site.socket("/moved"):
        pass
    assert refused.value.response.status_code == 502


def test_another_workloads_page_cannot_use_the_cookie(site):
    sibling = site.origin.replace("7000-", "7001-")
    for method, headers, status in [
        ("POST", {"Origin": site.origin, "Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Origin": sibling}, 403),
        ("POST", {"Origin": "null", "Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ]:
        assert site.request(method, "/", headers).status_code == status, headers
    with pytest.raises(InvalidStatus) as refused:
        site.socket("/echo", origin=sibling)
    assert "Another site" in refused.value.response.body.decode()
