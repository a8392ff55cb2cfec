"""What the server keeps of the checkpoints that nodes send, and who may touch them."""

import pytest
from django.test import Client

from gpuaas.common import file_store
from gpuaas.protocol.checkpoints import NOT_WANTED, RANK_PATH, SHA256_HEADER, Commit, sha256, sha256_of_parts
from gpuaas.protocol.node import CheckpointFailed
from provisioning.checkpoints import operations, storage, tasks

_CLIENT = Client()


class Sender:
    """A node's calls for one of its ranks."""

    def __init__(self, node, job, credential=None):
        self.rank_id, self.credential = node.assignment(job).rank_id, credential or node.credential

    def call(self, method, path="", body=b"", headers=None):
        headers = {"Authorization": f"Bearer {self.credential}", **(headers or {})}
        return _CLIENT.generic(method, RANK_PATH.format(rank_id=self.rank_id) + path, body, headers=headers)

    def send(self, checkpoint, index, data, digest=None):
        return self.call("PUT", f"/{checkpoint}/parts/{index}", data, {SHA256_HEADER: digest or sha256(data)})

    def draft(self, *parts):
        checkpoint = self.call("POST").json()["id"]
        assert {self.send(checkpoint, index, data).status_code for index, data in enumerate(parts)} <= {204}
        return checkpoint

    def commit(self, checkpoint, *parts):
        claim = Commit(sha256=sha256_of_parts(map(sha256, parts)), files=1)
        return self.call("PUT", f"/{checkpoint}", claim.model_dump_json())

    def save(self, *parts):
        checkpoint = self.draft(*parts)
        assert self.commit(checkpoint, *parts).status_code == 204
        return checkpoint

    def restorable(self):
        """The bytes of each, newest first."""
        return [
            b"".join(self.call("GET", f"/{each['id']}/parts/{n}").content for n in range(len(each["part_sha256s"])))
            for each in self.call("GET").json()["newest_first"]
        ]


def run_job(cloud, api, **spec):
    return cloud.run(api, **{"kind": "job", "command": ["train"], "resumable": True, **spec})


@pytest.fixture
def job(cloud, acme):
    return run_job(cloud, acme)


@pytest.fixture
def sender(node, job):
    return Sender(node, job)


def run_again(cloud, api, node, job):
    api.post(f"workloads/{job}/stop")
    cloud.settle()
    api.post(f"workloads/{job}/start")
    cloud.settle()
    return Sender(node, job)


def test_only_resumable_work_or_work_that_asks_has_checkpoints(cloud, acme, node, job):
    asking, plain = (run_job(cloud, acme, resumable=False, checkpoint_every_s=every_s) for every_s in (60, None))
    assert [node.assignment(each).checkpointing.every_s for each in (job, asking)] == [300, 60]
    assert node.assignment(plain).checkpointing is None
    assert Sender(node, plain).call("POST").json()["code"] == NOT_WANTED
    for field, value in [("checkpoint_every_s", 0), ("env", {"GPUAAS_CHECKPOINT_DIR": "/"})]:
        assert acme.refusal("POST", "workloads", {field: value})["errors"][0]["field"].startswith(field)


def test_the_last_two_are_kept_for_the_next_run_until_the_job_is_over(stored, cloud, acme, node, job, sender):
    _, second, third = (sender.save(b"step ", step) for step in (b"1", b"2", b"3"))
    sender.draft(b"never committed")
    resumed = run_again(cloud, acme, node, job)
    tasks.delete_unwanted()
    assert resumed.restorable() == [b"step 3", b"step 2"]
    assert stored() == [f"checkpoints/{each}/00000{n}" for each in (second, third) for n in (0, 1)]
    listed = acme.list(f"workloads/{job}/checkpoints")
    assert [(each["id"], each["run_number"], each["size_bytes"]) for each in listed] == [(third, 1, 6), (second, 1, 6)]
    node.exit(job, 0)
    assert acme.list(f"workloads/{job}/checkpoints") == []
    tasks.delete_unwanted()
    assert stored() == []


def test_a_half_sent_checkpoint_never_replaces_a_good_one(local, sender):
    good = sender.save(b"good")
    for _ in range(operations.KEPT + 1):
        draft = sender.draft(b"a")
        assert sender.commit(draft, b"a", b"b").status_code == 422
    assert sender.send(draft, 1, b"garbled", sha256(b"b")).json()["errors"][0]["field"] == "sha256"
    assert sender.send(draft, 2, b"c").status_code == 204
    assert sender.commit(draft, b"a", b"c").status_code == 422
    assert sender.commit(sender.draft()).status_code == 422
    assert sender.call("GET", f"/{draft}/parts/0").status_code == 404
    assert sender.send(good, 0, b"other").status_code == 409
    tasks.delete_unwanted()
    assert (sender.restorable(), local()) == ([b"good"], [f"checkpoints/{good}/000000"])


def test_every_call_can_be_repeated(local, sender):
    draft = sender.draft(b"a")
    replies = [sender.send(draft, 0, b"a"), sender.commit(draft, b"a"), sender.commit(draft, b"a")]
    assert ({each.status_code for each in replies}, sender.restorable()) == ({204}, [b"a"])


def test_a_superseded_run_can_neither_write_nor_read(local, cloud, node):
    acme, other = cloud.add_tenant("acme", limit_gpus=16), cloud.add_node()
    job = run_job(cloud, acme, gpus=8, nodes=2)
    old = Sender(node, job)
    saved, late = old.save(b"old"), old.draft(b"late")
    node.silent = True
    cloud.pass_time(minutes=2)
    spare = cloud.add_node()
    cloud.settle()
    cloud.settle()
    assert acme.state(job) == "running"
    index = node.assignment(job).env["NODE_RANK"]
    new, peer = sorted((Sender(each, job) for each in (other, spare)), key=lambda each: not each.restorable())
    assert (new.restorable(), peer.restorable()) == ([b"old"], [])
    new.save(b"new")

    replies = [old.commit(late, b"late"), old.send(late, 1, b"x"), old.call("POST")]
    assert {each.json()["code"] for each in [*replies, old.call("GET", f"/{saved}/parts/0")]} == {NOT_WANTED}
    assert new.commit(late, b"late").status_code == 409
    assert new.restorable() == [b"new", b"old"]
    assert {each["rank"] for each in acme.list(f"workloads/{job}/checkpoints")} == {int(index)}


def test_a_part_that_lands_after_its_run_has_ended_is_deleted(local, monkeypatch, node, job, sender):
    draft, write_part = sender.draft(), storage.write_part

    def slowly(*arguments):
        node.exit(job, 1)
        tasks.delete_unwanted()
        write_part(*arguments)

    monkeypatch.setattr(storage, "write_part", slowly)
    assert (sender.send(draft, 0, b"late").json()["code"], local()) == (NOT_WANTED, [])


def test_a_stop_waits_for_a_last_save_and_a_termination_does_not(local, acme, job, sender):
    acme.post(f"workloads/{job}/stop")
    assert sender.save(b"last")
    acme.delete(f"workloads/{job}")
    assert sender.call("POST").json()["code"] == NOT_WANTED


def test_nobody_reaches_another_tenants_checkpoints(local, cloud, acme, node, job, sender):
    saved, draft = sender.save(b"private"), sender.draft(b"a")
    globex = cloud.add_tenant("globex")
    neighbour = Sender(node, run_job(cloud, globex))
    assert neighbour.restorable() == []
    assert neighbour.call("GET", f"/{saved}/parts/0").status_code == 404
    assert [neighbour.send(draft, 0, b"b").status_code, neighbour.commit(draft, b"a").status_code] == [409, 409]
    assert globex.refusal("GET", f"workloads/{job}/checkpoints")["status"] == 404
    for credential, status in [(cloud.add_node().credential, 409), (acme.key, 401), (cloud.operator.key, 401)]:
        stranger = Sender(node, job, credential)
        replies = [stranger.call("GET"), stranger.call("GET", f"/{saved}/parts/0"), stranger.commit(draft, b"a")]
        assert {each.status_code for each in replies} == {status}
    assert sender.restorable() == [b"private"]


def test_the_size_limit_holds_whatever_a_node_sends(local, settings, node, job, sender):
    settings.CHECKPOINT_MAX_BYTES = 1 << 20
    assert node.assignment(job).checkpointing.max_bytes == 1 << 20
    draft = sender.draft(bytes(1 << 20))
    for index, data in [(0, bytes((1 << 20) + 1)), (1, b"x"), (999_999, b"x")]:
        assert "may be 1 MiB at most" in sender.send(draft, index, data).json()["detail"]
    assert len(local()) == 1


def test_a_store_that_fails_loses_nothing(s3, node, job, sender):
    saved, draft = sender.save(b"good"), sender.draft()
    s3.is_down = True
    assert [sender.send(draft, 0, b"a").status_code, sender.call("GET", f"/{saved}/parts/0").status_code] == [503, 503]
    assert sender.commit(draft, b"a").status_code == 422
    s3.is_down = False
    assert sender.restorable() == [b"good"]
    node.exit(job, 0)
    for s3.is_down, files in [(True, 1), (False, 0)]:
        tasks.delete_unwanted()
        assert len(s3.keys) == files


def test_a_lost_part_and_a_full_store_are_told_apart_from_an_outage(local, settings, monkeypatch, sender):
    saved = sender.save(b"good")
    (settings.FILES_DIR / local()[0]).unlink()
    assert sender.call("GET", f"/{saved}/parts/0").status_code == 410
    monkeypatch.setattr(file_store, "RESERVE_BYTES", 1 << 60)
    assert sender.send(sender.draft(), 0, b"a").json()["detail"] == "The file store is full. Tell the operator."


def test_the_owner_hears_of_each_failure_once_and_of_no_flood(acme, node, job, sender):
    reason = acme.workload(job)["reason"]
    node.report(*(CheckpointFailed(rank_id=sender.rank_id, detail=f"Cause {n // 2}.") for n in range(60)))
    told = [each for each in acme.reasons(job) if "checkpoint" in each]
    assert sorted(told) == sorted(f"A checkpoint was not saved. Cause {n}." for n in range(20))
    assert acme.workload(job)["reason"] == reason


@pytest.mark.parametrize(("exit_code", "state", "kept"), [(None, "stopped", 1), (1, "failed", 0)])
def test_only_a_jobs_own_failure_costs_it_its_checkpoints(cloud, acme, node, job, sender, exit_code, state, kept):
    sender.save(b"weights")
    run_again(cloud, acme, node, job)
    node.exit(job, exit_code)
    tasks.delete_unwanted()
    assert (acme.state(job), len(acme.list(f"workloads/{job}/checkpoints"))) == (state, kept)


def test_a_tenant_cannot_fill_the_store(cloud, acme, node, sender, settings):
    settings.CHECKPOINT_TENANT_BYTES = 10
    sender.save(b"123456")
    second = Sender(node, run_job(cloud, acme))
    assert "in all" in second.send(second.draft(), 0, b"12345").json()["detail"]
    Sender(node, run_job(cloud, cloud.add_tenant("other"))).save(b"123456")
