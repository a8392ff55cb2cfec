import pytest

from gpuaas.client import Unreachable
from tests.client.scripted import HANG_UP, reply, workload


def log(offset, data=b"", cut=False):
    return reply(data, cut=cut, Gpuaas_Log_Offset=offset)


def read(sdk, **options):
    return [(each.offset, each.data, each.dropped_bytes) for each in sdk.workloads.logs("wl_1", **options)]


def test_following_resumes_at_the_next_byte_and_reads_once_more_after_the_end(server, sdk):
    server.script += [log(100, b"ab", cut=True), HANG_UP, log(102, b"c"), log(103), reply(workload(state="queued"))]
    server.script += [log(110, b"d"), log(111), reply(workload(state="failed")), log(111, b"last"), log(115)]
    assert read(sdk, follow=True, tail_bytes=2) == [(100, b"ab", 0), (102, b"c", 0), (110, b"d", 7), (111, b"last", 0)]
    asked = [each.query.get("offset") for each in server.requests if each.path.endswith("logs")]
    assert asked == [None, "102", "102", "103", "103", "111", "111", "115"]
    assert ["tail_bytes" in each.query for each in server.requests].count(True) == 1


def test_reading_crosses_a_gap_but_does_not_chase_new_output(server, sdk):
    server.script += [log(5, b"a"), log(9, b"b", cut=True), log(10, b"c"), log(11, b"written since")]
    assert read(sdk) == [(5, b"a", 5), (9, b"b", 3), (10, b"c", 0)]


def test_a_log_that_always_breaks_is_an_error_and_not_an_end(server, sdk):
    server.script += [log(0, cut=True)] * 10
    with pytest.raises(Unreachable, match="breaking off"):
        read(sdk)
