import json
import re
import shlex

from playwright.sync_api import expect

from tests.frontend.browser.steps import expect_state, expect_toast, press, submit
from tests.rigs.browser import visit


def slot(page, name):
    return page.locator(f"[data-slot={name}]")


def sent(page):
    return json.loads(shlex.split(slot(page, "curl").text_content())[-1])


def test_a_fraction_is_quoted_with_its_unfilled_part_and_a_second_one_fills_it(page, api):
    fractions = (each for each in api.get("offers").json()["results"] if each["sharing"])
    offer = min(fractions, key=lambda each: each["card_gpus"])
    visit(page, "/t/research/deploy?template=demo-job")
    page.get_by_label("Number of GPUs").fill("2")
    page.get_by_label("Nodes", exact=True).fill("2")
    expect(page.get_by_label("Traffic between its nodes")).to_be_visible()
    page.locator(f"#parts-{offer['gpu_type']} summary").click()
    page.locator(f"[name=offer][value='{offer['id']}']").check()
    expect(slot(page, "unfilled-name")).to_have_text(re.compile(r"Unfilled \d+% of the card"))
    expect(slot(page, "most")).to_have_text(slot(page, "total").inner_text())
    expect(slot(page, "quota")).to_have_text("1 GPU")
    expect(page.get_by_label("Traffic between its nodes")).to_be_hidden()
    assert sent(page) == {"template": "demo-job", "offer": offer["id"], "gpus": 1}

    press(page, "Launch")
    expect_state(page, "running")
    expect(page.locator("#isolation")).to_contain_text(offer["isolation_note"])
    visit(page, f"/t/research/deploy?offer={offer['id']}")
    expect(slot(page, "unfilled-name")).to_have_text("Fills a card you pay for")
    expect(slot(page, "unfilled")).to_contain_text("-$")
    expect(slot(page, "quota")).to_have_text("None more")
    visit(page, "/operator/fleet")
    expect(page.locator(".gpu.closed", has_text="research")).to_contain_text("1 fraction")


def test_wishes_are_ranked_written_as_flags_and_kept_by_a_template(page, api):
    visit(page, "/t/research/deploy?template=demo-job")
    page.get_by_label("Choose for me").check()
    for gpu_type in ("a100", "h100"):
        page.locator(f"[name=gpu_types][value={gpu_type}]").check()
    page.locator("[name=gpu_memory]").fill("60")
    page.locator("[name=prefer]").select_option("fastest")
    expect(page.locator("#choices tbody .clip")).to_have_text(["H100 80 GB", "A100 80 GB"])
    expect(slot(page, "why")).to_contain_text("H100 80 GB")
    page.locator("[name=max_price_micros_per_hour]").fill("2.10")
    page.locator("[name=resumable]").check()
    page.get_by_label("Take turns of").fill("1 h")
    page.locator("[name=precision]").select_option("fp8")
    expect(page.locator("#choices tbody .clip")).to_have_text(["H100 80 GB"])
    expect(slot(page, "cli")).to_contain_text("--precision")
    flags = "--gpu-type a100 --gpu-type h100 --gpu-memory 60GiB --prefer fastest --precision fp8 --max-price 2.1"
    assert f"{flags} --resumable --turn 1h" in " ".join(slot(page, "cli").text_content().replace("\\", "").split())

    press(page, "Save as template")
    submit(page, "Save template", name="Sized", id="sized")
    expect_toast(page, "saved")
    try:
        visit(page, "/t/research/deploy?template=sized")
        expect(page.locator("#choices tbody .clip")).to_have_text(["H100 80 GB"])
        expect(page.locator("[name=gpu_memory]")).to_have_value("60GiB")
        page.locator("[name=offer][value=h100]").check()
        expect(page.locator("#choices")).to_be_hidden()
        assert sent(page) == {"template": "sized", "offer": "h100", "gpus": 1}
    finally:
        api.delete("tenant-templates/sized")


def test_the_form_is_filled_in_from_a_workload(page, launch):
    workload = launch(kind="job", name="again", command=["echo", "a b"], precision="bf16", gpus=2)
    visit(page, f"/t/research/deploy?like={workload['id']}&offer=h100")
    expect(slot(page, "total")).to_have_text("$5.98")
    alike = {name: workload[name] for name in ("kind", "name", "command", "precision", "gpus", "nodes", "image")}
    assert sent(page) == {**alike, "offer": "h100"}


def test_a_gpu_is_cordoned_and_its_node_is_wired_from_the_nodes_page(page, operator_api):
    node = next(each for each in operator_api.get("operator/nodes").json()["results"] if each["name"] == "a100-1")
    visit(page, f"/operator/fleet/{node['id']}")
    row = page.locator("#devices tbody tr").last

    def choose(action):
        row.locator("summary").click()
        press(row, action)

    choose("Cordon")
    expect(page.locator(".gpu.cordoned")).to_contain_text("The operator cordoned it.")
    choose("Uncordon…")
    submit(page, "Uncordon")
    expect(page.locator(".gpu.cordoned")).to_have_count(0)

    for uplink in ("leaf-9", node["uplink"]):
        press(page.locator("#wiring"), "Edit")
        submit(page, "Save topology", uplink=uplink)
        expect(page.locator("#wiring .facts dd").last).to_have_text(uplink or "–")
