import json
import pickle

import pytest

from gpuaas import client
from gpuaas.client import WorkloadSpec
from tests.client.scripted import HANG_UP, page, problem, reply, workload

UPLOAD = {"id": "upl_1", "size_bytes": 1, "sha256": "", "created_at": "2031-03-01T00:00:00Z"}


def test_a_launch_is_sent_again_with_the_same_key_and_only_the_fields_that_were_set(server, sdk, pauses):
    server.script += [HANG_UP, reply(b"<html>", 502), problem(429, Retry_After=40), reply(workload(), cut=True)]
    server.script += [reply(workload(name="it")), reply(workload())]
    assert sdk.workloads.launch(WorkloadSpec(template="t", gpus=1)).name == "it"
    sdk.workloads.launch(WorkloadSpec())
    *retried, another = (each.headers["Idempotency-Key"] for each in server.requests)
    assert (len(retried), len(set(retried))) == (5, 1)
    assert another not in retried
    assert json.loads(server.requests[4].body) == {"template": "t", "gpus": 1}
    assert pauses[0] <= pauses[1] <= pauses[3] < pauses[2] == 40


def test_an_upload_is_sent_again_from_its_first_byte(server, sdk, tmp_path):
    (tmp_path / "a.py").write_text("a")
    server.script += [HANG_UP, reply(UPLOAD)]
    assert sdk.upload(tmp_path).id == "upl_1"
    assert server.requests[0].body == server.requests[1].body != b""


def test_patience_ends(server, sdk, pauses):
    server.script += [HANG_UP] * 100
    with pytest.raises(client.Unreachable, match=server.url):
        sdk.me()
    assert 82 < sum(pauses) <= 90


def test_a_refusal_is_typed_and_is_not_sent_again(server, sdk):
    server.script += [problem(422, "over_limit", [{"field": "gpus", "message": "Too many."}])]
    with pytest.raises(client.Invalid) as raised:
        sdk.workloads.quote(WorkloadSpec())
    error = pickle.loads(pickle.dumps(raised.value))
    assert (str(error), error.code, error.fields) == ("The cause.", "over_limit", {"gpus": "Too many."})
    assert len(server.requests) == 1


@pytest.mark.parametrize("answer", [reply(b"<html>"), reply(b"", 302, Location="/sign-in"), reply(b"<html>", 404)])
def test_what_is_not_the_api_is_said_not_to_be(server, sdk, answer):
    server.script += [answer]
    with pytest.raises(client.ApiError, match="Check the address"):
        sdk.me()
    assert len(server.requests) == 1


def test_a_delete_whose_reply_was_lost_has_succeeded(server, sdk):
    server.script += [HANG_UP, problem(404), problem(404)]
    sdk.volumes.delete("vol_1")
    with pytest.raises(client.NotFound):
        sdk.volumes.delete("vol_1")


def test_pages_are_read_when_reached_and_never_from_another_host(server, sdk):
    elsewhere = f"{server.url.replace('127.0.0.1', 'localhost')}/elsewhere?cursor=c1"
    server.script += [page(workload(name="a"), next_url=elsewhere), page(workload(state="hibernating", novelty=1))]
    listed = sdk.workloads.list(active=True)
    assert (next(listed).name, len(server.requests)) == ("a", 1)
    assert [each.state for each in listed] == ["hibernating"]
    last = server.requests[1]
    assert (f"http://{last.headers['Host']}", last.path) == (server.url, "/api/v1/workloads")
    assert last.query == {"active": "true", "cursor": "c1", "limit": "200"}


def test_no_argument_leads_to_another_route_or_host(server, sdk):
    with pytest.raises(client.NotFound):
        sdk.workloads.terminate("../volumes/vol_1")
    with pytest.raises(client.ClientError, match="must be a path"):
        sdk.request("GET", f"{server.url}/elsewhere")
    assert not server.requests


def test_a_name_means_the_active_workload_and_namesakes_are_listed(server, sdk):
    server.script += [page(workload(id="wl_1", name="box-2"), workload(id="wl_2", name="box"))]
    assert sdk.workloads.find("box").id == "wl_2"
    server.script += [page(), page(*(workload(id=each, name="box", state="failed") for each in ("wl_3", "wl_4")))]
    with pytest.raises(client.Ambiguous, match=r"wl_3 \(failed\), wl_4 \(failed\)"):
        sdk.workloads.find("box")


def test_waiting_outlasts_an_outage_and_ends_at_rest_or_on_time(server, sdk):
    server.script += [reply(workload(state="novel")), *[HANG_UP] * 40, reply(workload(state="failed"))]
    assert sdk.workloads.wait("wl_1", "running").state == "failed"
    server.script += [reply(workload(state="queued", reason="No room."))] * 50
    with pytest.raises(TimeoutError, match=r"still queued after 5 s\. No room"):
        sdk.workloads.wait("wl_1", timeout_s=5)


def test_a_link_whose_reply_was_lost_is_asked_for_anew(server, sdk):
    server.script += [HANG_UP, *(reply({"url": url, "expires_at": "2031-03-01T00:00:00Z"}) for url in (None, "link"))]
    assert sdk.workloads.link("wl_1") == "link"
