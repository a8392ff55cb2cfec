import json
import re
import shlex

from playwright.sync_api import expect

from tests.frontend.browser.steps import expect_state, press, submit
from tests.rigs.browser import visit, wait_until_ready

RANGE = r"(in|within) (about )?\d+|any moment"


def slot(page, name):
    return page.locator(f"[data-slot={name}]")


def request_of(page):
    return json.loads(shlex.split(slot(page, "curl").text_content())[-1])


def test_a_queued_workload_says_why_and_when_and_then_runs_with_no_reload(page, api, launch, set_quota):
    set_quota(limit_gpus=4)
    first = launch(gpus=4, command=["sleep", "600"])
    visit(page, "/t/research/queue")
    expect(page.locator(f"#running-{first['id']}")).to_contain_text("when stopped")
    second = launch(kind="job", command=["sleep", "600"])
    row = page.locator(f"#waiting-{second['id']}")
    expect(row).to_contain_text("4 of your limit of 4")
    expect(row.locator(".range")).to_contain_text(re.compile(RANGE))

    row.get_by_role("link").click()
    expect(page.locator("#expected")).to_contain_text(re.compile(f"Likely to start ({RANGE})"))
    expect(page.locator("#status")).to_contain_text("4 of your limit of 4")
    page.evaluate("window.neverReloaded = true")
    api.delete(f"workloads/{first['id']}")
    expect_state(page, "running")
    expect(page.locator("#expected")).to_contain_text(re.compile(f"Likely to end ({RANGE})"))
    assert page.evaluate("window.neverReloaded")


def test_the_quote_shows_the_operators_defaults_and_the_form_sends_only_what_was_chosen(page, api, set_quota):
    set_quota(default_run_s=7200, preemptible_by_default=True)
    visit(page, "/t/research/deploy?offer=a100&template=demo-job")
    expect(slot(page, "limit")).to_have_text("2 h, set by the operator")
    expect(slot(page, "preemptible")).to_have_text("Yes, set by the operator")
    expect(slot(page, "total")).to_have_text("$1.043")
    expect(slot(page, "discount")).to_contain_text("30% off")
    expect(slot(page, "start")).to_have_text("Now")
    expect(slot(page, "likely")).to_have_text(re.compile(r"^\$\d+\.\d\d"))
    page.get_by_label("Number of GPUs").fill("2")
    expect(slot(page, "total")).to_have_text("$2.086")
    assert request_of(page) == {"template": "demo-job", "offer": "a100", "gpus": 2}

    page.locator("[name=preemptible]").uncheck()
    page.get_by_label("Run-time limit").fill("90")
    expect(page.locator(".field:has([name=max_run_s]) .error")).to_contain_text("with a unit")
    page.get_by_label("Run-time limit").fill("1.5h")
    page.get_by_label("Priority").select_option("high")
    page.get_by_label("Deadline").fill("2099-01-02T12:00")
    page.locator("[name=nodes]").fill("2")
    expect(slot(page, "total")).to_have_text("$5.96")
    expect(slot(page, "limit")).to_have_text("1 h 30 min")
    press(page, "Launch")
    page.wait_for_url("**/workloads/wl_*")
    launched = api.get(f"workloads/{page.url.split('/')[-1]}").json()
    assert launched.items() >= {"preemptible": False, "max_run_s": 5400, "priority": "high", "nodes": 2}.items()
    assert launched["deadline"].startswith("2099-01-0")


def test_each_rank_has_its_log(page, launch):
    workload = launch(kind="job", nodes=2, command=["sh", "-c", "echo rank=$NODE_RANK; sleep 600"])
    visit(page, f"/t/research/workloads/{workload['id']}")
    expect(page.locator("[data-log]")).to_have_text("rank=0")
    page.get_by_label("Rank", exact=True).select_option("1")
    expect(page.locator("[data-log]")).to_have_text("rank=1")
    wait_until_ready(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    assert download.value.path().read_text().strip() == "rank=1"


def test_a_stopped_workload_starts_with_another_size(page, api, launch):
    workload = launch(command=["sleep", "600"])
    visit(page, f"/t/research/workloads/{workload['id']}")
    for was, gpus in (("1", "2"), ("2", "3")):
        expect_state(page, "running")
        api.post(f"workloads/{workload['id']}/stop")
        press(page, "Start with changes")
        expect(page.locator("#restart [name=gpus]")).to_have_value(was)
        submit(page, "Start", gpus=gpus)
        expect(page.locator("#figures")).to_contain_text(f"{gpus} × A100")


def test_the_fairness_charts_draw_and_follow_the_span(page, launch):
    def chart(tenant):
        return page.locator(f".chart[data-tenant={tenant}]")

    launch(command=["sleep", "600"])
    visit(page, "/operator/queue")
    expect(chart("sim-vision")).to_have_attribute("data-points", re.compile(r"^([3-9]|\d\d+)$"))
    expect(chart("sim-vision")).to_contain_text(re.compile(r"[1-9][\d.]* GPUs? used, entitled to"))
    expect(chart("sim-vision").locator("canvas")).to_be_visible()
    page.get_by_label("Month").check()
    expect(chart("sim-vision")).to_have_attribute("data-points", re.compile(r"^[12]$"))

    visit(page, "/t/research/queue")
    expect(chart("research").locator("canvas")).to_be_visible()
    expect(page.locator(".chart")).to_have_count(1)
