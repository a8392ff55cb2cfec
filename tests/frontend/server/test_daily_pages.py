"""Volumes, secrets, templates, notifications and keys, and what a workload's page says of them."""

import html
import re
from datetime import timedelta

import asyncssh
import pytest

from gpuaas.protocol import node as wire
from provisioning.fleet.models import Node
from provisioning.workloads.models import Workload
from tenants.access import all_tenants
from tests.rigs.books import APRIL, add_customer, open_shop

MARKUP = "<script>alert(1)</script>'\""


@pytest.fixture
def node(cloud):
    node = cloud.add_node()
    Node.objects.update(volume_mib=100 << 10, address="192.0.2.7")
    return node


@pytest.fixture
def markup_of(browser_of):
    def markup_of(api, path):
        response = browser_of(api).get(path)
        assert response.status_code == 200
        return re.search("<main.*</main>", response.text, re.DOTALL)[0]

    return markup_of


@pytest.fixture
def read(markup_of):
    """A page's text as a reader sees it, on one line."""
    return lambda api, path: " ".join(html.unescape(re.sub("<[^>]*>", " ", markup_of(api, path))).split())


@pytest.fixture
def publish(cloud, tmp_path):
    def publish(name, **fields):
        source = {"kind": "folder", "location": str(tmp_path / name)}
        cloud.operator.post("operator/mounts", id=name, source=source, pools=["default"], **fields)

    return publish


def public_key():
    return asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()


def test_a_volume_shows_its_node_its_use_its_cost_and_who_has_it(cloud, node, acme, read):
    assert "No volumes yet" in read(acme, "/t/acme/volumes")
    volume = acme.post("volumes", name="data", size_gib=50)
    assert "No node yet local · pins its workloads 50 GiB Not measured yet" in read(acme, "/t/acme/volumes")

    workload = cloud.run(acme, name="box", volumes={"data": "/data"})
    node.report(wire.VolumeMeasured(volume_id=volume["id"], used_mib=2048))
    cloud.pass_time(hours=10)
    for api, path in ((acme, "/t/acme/volumes"), (cloud.operator, "/operator/storage")):
        page = read(api, path)
        assert "Attached to box" in page
        assert "node-1 local · pins its workloads 2 GiB of 50 GiB $0.0685 $0.00685 /h" in page
    assert "data Volume of 50 GiB · pins the workload to node-1 /data" in read(acme, f"/t/acme/workloads/{workload}")
    page = read(cloud.operator, f"/operator/fleet/{node.id}")
    assert "Address 192.0.2.7" in page
    assert "Room for volumes 50 GiB of 100 GiB taken" in page
    assert "rented node" not in page


def test_a_rented_node_says_why_it_is_kept(cloud, node, acme, read):
    acme.post("volumes", name="data", size_gib=1)
    workload = cloud.run(acme, name="box", volumes={"data": "/data"})
    Node.objects.update(rented_micros_per_hour=1)
    assert "It has the only copy of 1 volume" in read(cloud.operator, f"/operator/fleet/{node.id}")
    acme.post(f"workloads/{workload}/stop")
    cloud.settle()
    cloud.operator.delete(f"operator/volumes/{acme.list('volumes')[0]['id']}")
    assert "kept for the files of box" in read(cloud.operator, f"/operator/fleet/{node.id}")
    Node.objects.update(rented_micros_per_hour=None)  # no rental stands behind it, which the audit would find


def test_a_tenant_sees_only_its_own_mounts_and_never_their_location(cloud, acme, publish, read, tmp_path):
    cloud.add_tenant("rival")
    publish("ours", grants=[{"tenant": "acme", "read_only": False}, {"tenant": "rival"}])
    publish("theirs", grants=[{"tenant": "rival"}])
    workload = acme.launch(mounts={"ours": "/mnt/ours"})
    for path in ("volumes", "deploy", f"workloads/{workload}"):
        page = read(acme, f"/t/acme/{path}").lower()
        assert re.search("ours [^/]*writable", page), path
        assert "theirs" not in page
        assert str(tmp_path).lower() not in page


def test_only_its_maker_and_admins_are_offered_a_change_to_a_thing(cloud, acme, markup_of):
    maker, other, viewer = (cloud.add_member("acme", role) for role in ("member", "member", "viewer"))
    maker.post("volumes", name="data", size_gib=1)
    maker.post("secrets", name="TOKEN", value="x")
    maker.post("registries", host="registry.example", username="ci", password="x")
    maker.post("tenant-templates", id="mine", name="Mine", spec={})
    array = maker.workload(maker.submit(array=2))["array_id"]
    for path, route in [
        ("volumes", "volumes"),
        ("secrets", "secrets"),
        ("secrets", "registries"),
        ("templates", "tenant-templates"),
        (f"workloads?array={array}", "arrays"),
    ]:
        offered = [f'"DELETE {route}/' in markup_of(api, f"/t/acme/{path}") for api in (acme, maker, other, viewer)]
        assert offered == [True, True, False, False], route


def test_no_page_has_a_stored_secret_and_members_see_no_webhook(cloud, acme, markup_of):
    acme.post("secrets", name="TOKEN", value="hunter2")
    acme.post("registries", host="registry.example", username="ci", password="hunter2")
    workload = acme.launch(secrets=["TOKEN"])
    webhook = acme.post("webhooks", url="https://hooks.example/in")
    for path in ("secrets", "deploy", f"workloads/{workload}"):
        page = markup_of(acme, f"/t/acme/{path}")
        assert "TOKEN" in page
        assert "hunter2" not in page
    for path in ("notifications", f"notifications/webhooks/{webhook['id']}"):
        page = markup_of(acme, f"/t/acme/{path}")
        assert "hooks.example" in page
        assert webhook["secret"] not in page
    assert "ebhook" not in markup_of(cloud.add_member("acme", "member"), "/t/acme/notifications")


def test_markup_stays_text(cloud, acme, publish, markup_of):
    publish("shared", description=MARKUP, grants=[{"tenant": "acme"}])
    cloud.operator.patch("operator/volume-types/local", name=MARKUP)
    acme.post("volumes", name="data", size_gib=1)
    acme.post("registries", host="registry.example", username=MARKUP, password="x")
    acme.post("tenant-templates", id="own", name=MARKUP, description=MARKUP, spec={"command": [MARKUP]})
    acme.post("ssh-keys", name=MARKUP, public_key=public_key())
    later = acme.submit(after=[acme.submit(name=MARKUP, volumes={"data": "/data"})])
    webhook = acme.post("webhooks", url="https://hooks.example/in", description=MARKUP)["id"]
    ours = ["volumes", "secrets", "templates", "deploy", "notifications", f"notifications/webhooks/{webhook}"]
    for api, path in [
        *((acme, f"/t/acme/{each}") for each in [*ours, f"workloads/{later}"]),
        (acme, "/account"),
        (cloud.operator, "/operator/storage"),
        (cloud.operator, "/operator/storage/mounts/shared"),
    ]:
        page = markup_of(api, path)
        assert "&lt;script&gt;" in page, path
        assert "<script" not in page, path


def test_the_commands_to_connect_are_quoted_and_unambiguous(cloud, acme, read, settings):
    settings.SSH_HOST, settings.SSH_PORT = "gateway.example", 2222
    workload = acme.launch(name="it's $HOME")
    page = read(acme, path := f"/t/acme/workloads/{workload}")
    assert """gpuaas ssh 'it'"'"'s $HOME'""" in page
    assert f"ssh -p 2222 {workload}@gateway.example" in page
    assert "Add an SSH key" in page
    assert "gpuaas ssh" not in read(cloud.add_member("acme", "member"), path)

    acme.post("ssh-keys", public_key=public_key())
    acme.launch(name="it's $HOME")
    page = read(acme, path)
    assert f"gpuaas ssh {workload}" in page
    assert "Add an SSH key" not in page

    cloud.add_node()
    job = acme.submit(nodes=2)
    assert f"ssh -p 2222 {job}.1@gateway.example" in read(acme, f"/t/acme/workloads/{job}?rank=1")


def test_a_job_leads_to_its_array_and_to_what_it_is_after(cloud, acme, markup_of, read, browser_of):
    first = acme.submit(name="prepare")
    array = acme.workload(acme.submit(name="sweep", array=3, after=[first]))["array_id"]
    last = acme.submit(name="report", after=[first, array], retry={"times": 2})
    cloud.settle()
    page = markup_of(acme, f"/t/acme/workloads/{last}")
    assert f'href="/t/acme/workloads/{first}">prepare<' in page
    assert f'href="/t/acme/workloads?array={array}">The array {array}<' in page
    assert "0 of 2 used" in page

    page = read(acme, f"/t/acme/workloads?array={array}")
    assert "An array of 3 jobs" in page
    assert "3 queued" in page
    assert re.findall(r"sweep-\d|report", page) == ["sweep-2", "sweep-1", "sweep-0"]
    assert browser_of(cloud.add_tenant("rival")).get(f"/t/rival/workloads?array={array}").status_code == 404


def test_the_warning_of_an_idle_stop_offers_the_change_that_lifts_it(cloud, acme, markup_of):
    workload = cloud.run(acme, stop_after_idle_s=1800)
    path = f"/t/acme/workloads/{workload}"
    assert "Keep it running" not in markup_of(acme, path)
    with all_tenants():
        Workload.objects.update(auto_stop={"at": (cloud.clock.now + timedelta(minutes=5)).isoformat(), "cause": "idle"})
    assert "stops soon" in markup_of(acme, "/t/acme/workloads")
    viewers = markup_of(cloud.add_member("acme", "viewer"), path)
    assert "as it is idle" in viewers
    assert "Keep it running" not in viewers

    method, route, body = re.search(
        r"""keep-running" data-api="(\w+) (\S+)" data-body='(.*?)'""", markup_of(acme, path)
    ).groups()
    assert acme.request(method, route, body.encode()).json()["stop_after_idle_s"] == 1800
    assert "as it is idle" not in markup_of(acme, path)


def test_the_deploy_page_states_a_mandatory_idle_limit(cloud, acme, read):
    assert "allows at most" not in read(acme, "/t/acme/deploy")
    cloud.operator.patch("operator/pools/default", max_idle_s=5400)
    assert "The operator allows at most 1 h 30 min." in read(acme, "/t/acme/deploy")


def test_storage_is_billed_in_gib_hours_and_leads_to_no_workload(cloud, read, markup_of):
    open_shop(cloud)
    acme = add_customer(cloud)
    volume = acme.post("volumes", name="data", size_gib=100)["id"]
    cloud.pass_time(hours=10)
    acme.delete(f"volumes/{volume}")
    assert "100 GiB of volume:local $0.000137 /GiB-h 10 h 0 min $0.137000" in read(acme, "/t/acme/usage")
    cloud.travel_to(APRIL)
    cloud.close_month("2031-03")
    invoice = f"/t/acme/billing/invoices/{acme.list('invoices')[0]['id']}"
    assert "1,000.00 GiB-hours $0.000137 /GiB-h $0.14" in read(acme, invoice)
    assert "Volume Cost centre Started GiB Seconds Cost data" in read(acme, f"{invoice}/lines/1")
    for path in ("/t/acme/usage", f"{invoice}/lines/1"):
        assert f"/workloads/{volume}" not in markup_of(acme, path)
