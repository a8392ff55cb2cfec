"""What the pages say of waiting and running work."""

import re

from tests.frontend.server.reading import text_of

JOB = {"kind": "job", "command": ["train"]}


def test_a_tenant_sees_its_own_queue_in_order_and_only_the_totals_of_others(cloud, acme, browser_of):
    rival = cloud.add_tenant("rival")
    cloud.run(rival, name="rival-runs", gpus=7)
    cloud.run(acme, name="ours-runs", **JOB)
    rival.launch(name="rival-waits")
    acme.launch(name="ours-later", priority="low", **JOB)
    acme.launch(name="ours-sooner", priority="high", **JOB)
    cloud.settle()

    page = browser_of(acme).get("/t/acme/queue").text
    assert re.findall(r">(ours-\w+)<", page) == ["ours-sooner", "ours-later", "ours-runs"]
    assert "rival" not in page.lower()
    text = text_of(browser_of(acme), "/t/acme/queue")
    assert "Free in the pool 0 of 8" in text
    assert re.search(r"ours-sooner high priority Waiting .* Likely to start (in|within) \d", text)

    whole = text_of(browser_of(cloud.operator), "/operator/queue")
    assert all(name in whole for name in ("rival-runs", "rival-waits", "ours-runs", "ours-later"))


def test_an_idle_guarantee_shows_as_lent(cloud, acme, browser_of):
    cloud.operator.patch("operator/tenants/acme/quota", guarantee_gpus=6)
    cloud.run(cloud.add_tenant("rival"), gpus=5, preemptible=True)
    text = text_of(browser_of(acme), "/t/acme/queue")
    assert "6 idle" in text
    assert "3 lent between tenants" in text


def test_each_pool_has_a_queue_of_its_own(cloud, acme, browser_of):
    cloud.operator.post("operator/pools", id="lab", order="fifo")
    cloud.add_node(pool="lab")
    cloud.run(acme, name="in-the-lab", pool="lab")
    browser = browser_of(acme)
    default, lab = text_of(browser, "/t/acme/queue"), text_of(browser, "/t/acme/queue?pool=lab")
    assert "Nothing is running" in default
    assert "in-the-lab" in lab
    assert "FIFO" in lab


def test_a_job_on_two_nodes_shows_its_whole_price_and_a_log_for_each_rank(cloud, acme, browser_of):
    cloud.add_node()
    workload = cloud.run(acme, gpus=2, nodes=2, preemptible=True, max_run_s=5400, **JOB)
    text = text_of(browser_of(acme), f"/t/acme/workloads/{workload}")
    assert "$8.372 an hour while it runs" in text  # 4 × $2.99, less 30%
    assert "Rank 0 Rank 1" in text
    assert "Run-time limit 1 h 30 min" in text
    assert "Likely to end" in text


def test_a_start_asks_first_only_if_its_terms_have_changed(cloud, acme, browser_of):
    workload = cloud.run(acme, preemptible=True)
    acme.post(f"workloads/{workload}/stop")
    cloud.settle()
    browser, path = browser_of(acme), f"/t/acme/workloads/{workload}"
    assert "Start on new terms?" not in browser.get(path).text
    cloud.operator.patch("operator/pools/default", max_run_s=3600)
    assert 'data-confirm="Start on new terms?" data-consequence="It is stopped after 1 h."' in browser.get(path).text
    assert acme.workload(workload)["max_run_s"] is None
