"""The operator sets each rule from a page, and clears it there."""

from playwright.sync_api import expect

from tests.frontend.browser.steps import press, submit
from tests.rigs.browser import visit


def fill(form, **fields):
    for name, text in fields.items():
        form.locator(f"[name={name}]").fill(text)


def test_a_tenants_rules(page, stack, operator_api):
    def wait_for_quota(**wanted):
        stack.wait_for(
            lambda: operator_api.get("operator/tenants/ruled").json()["quota"].items() >= wanted.items(), str(wanted)
        )

    operator_api.post("operator/tenants", json={"slug": "ruled", "name": "Ruled"}).raise_for_status()
    visit(page, "/operator/tenants/ruled")
    quota, rules, a100 = page.locator("#quota"), page.locator("#rules"), page.locator("#type-a100_default")

    fill(quota, user_limit_gpus="2.5")
    press(quota, "Save quota")
    fill(rules, default_run_s="90 min", max_run_s="1 d 12 h")
    rules.get_by_label("Preemptible by default").select_option("No")
    press(rules, "Save rules")
    wait_for_quota(user_limit_gpus=2.5, default_run_s=5400, max_run_s=129_600, preemptible_by_default=False)
    press(a100, "Edit")
    submit(page, "Save type's quota", guarantee_gpus="1", limit_gpus="3")
    expect(a100.locator("td.number")).to_have_text(["0", "1", "3"])

    fill(quota, user_limit_gpus="")
    press(quota, "Save quota")
    fill(rules, default_run_s="", max_run_s="")
    rules.get_by_label("Preemptible by default").select_option("As the pool says")
    press(rules, "Save rules")
    press(a100, "Edit")
    submit(page, "Save type's quota", guarantee_gpus="0", limit_gpus="")
    wait_for_quota(user_limit_gpus=None, default_run_s=None, max_run_s=None, preemptible_by_default=None, gpu_types=[])


def test_a_pools_rules(page, operator_api):
    def stored():
        return next(each for each in operator_api.get("operator/pools").json()["results"] if each["id"] == "lab")

    press(page, "New pool")
    submit(page, "Create pool", id="lab")
    row = page.locator("#pool-lab")
    expect(row).to_be_visible()
    usual = stored()

    press(row, "Edit")
    row.locator("[name=order]").select_option("fifo")
    row.locator("[name=placement]").select_option("spread")
    row.get_by_label("Mutual trust").check()
    row.get_by_label("Preemptible by default").check()
    times = {"min_run_s": "2 min", "half_life_s": "6 h", "default_run_s": "1 h", "max_run_s": "7 d"}
    submit(page, "Save pool", preemptible_discount_percent="45", **times)
    expect(row.locator("td").nth(1)).to_have_text("FIFOSpread · mutual trust")
    changed = {"order": "fifo", "preemptible_by_default": True, "preemptible_discount_percent": 45}
    changed |= {"placement": "spread", "trusted": True}
    seconds = {"min_run_s": 120, "half_life_s": 21_600, "default_run_s": 3600, "max_run_s": 604_800}
    assert stored() == usual | changed | seconds

    press(row, "Edit")
    submit(page, "Save pool", **dict.fromkeys(times, ""))
    expect(row.locator("td").nth(3)).to_have_text("None")
    assert stored() == usual | changed


def test_a_node_is_dedicated_and_shared_again(page):
    node = page.locator(".node", has_text="h100-2")
    node.locator("summary").click()
    press(node, "Dedicate…")
    page.locator("#dedicate select").select_option("product")
    submit(page, "Dedicate node")
    expect(node).to_contain_text("Dedicated to product")
    node.locator("summary").click()
    press(node, "Share again")
    expect(node).not_to_contain_text("Dedicated to")
