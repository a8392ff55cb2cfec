import re
from datetime import timedelta

import pytest

from billing.operations.usage import Use, close_usage, open_usage
from billing.queries import balance, spend_by_day
from gpuaas.common import clock
from gpuaas.server.urls import SECTIONS
from tenants.access import only

TENANT_PAGES = [
    f"/t/lab{each}" for each in ("", "/deploy", "/workloads", "/usage", "/usage/ledger", "/keys", "/members", "/audit")
]
OPERATOR_PAGES = [
    f"/operator/{each}" for each in ("fleet", "workloads", "tenants", "tenants/lab", "catalog", "settings", "audit")
]


def links_of(page):
    return set(re.findall(r'<a [^>]*href="(/[^"#]*)', page))


@pytest.mark.parametrize("role", ["admin", "member", "billing", "viewer"])
def test_every_link_that_a_role_is_offered_leads_somewhere(site, role):
    site.open_for_business()
    site.launch()
    browser = site.browser_of(site.admin if role == "admin" else site.member(role))
    seen, waiting = set(), {"/t/lab"}
    while waiting:
        seen.add(path := waiting.pop())
        response = browser.get(path, follow=True)
        assert response.status_code == 200, path
        if not response.streaming and path != "/docs/api":
            waiting |= links_of(response.text) - seen
    assert ("/t/lab/deploy" in seen) == (role in ("admin", "member"))
    assert ("/t/lab/workloads" in seen) == (role != "billing")


def test_only_the_owner_and_admins_are_offered_a_workloads_controls(site):
    site.open_for_business()
    member, viewer = site.member("member"), site.member("viewer")
    theirs, admins = site.launch(member), site.launch()

    def has_controls(actor, workload):
        page = site.browser_of(actor).get(f"/t/lab/workloads/{workload.pk}").text
        return {"DELETE workloads" in page, "terminal-panel" in page}

    assert has_controls(member, theirs) == has_controls(site.admin, theirs) == {True}
    assert has_controls(member, admins) == has_controls(viewer, theirs) == {False}


def test_a_new_install_says_what_to_do_next_at_each_step(site):
    operator, admin = site.browser_of(site.operator), site.browser_of(site.admin)
    assert "No nodes yet" in operator.get("/", follow=True).text
    assert "No GPUs are on sale yet" in admin.get("/t/lab/deploy").text
    assert "has no funds" in admin.get("/t/lab").text
    site.add_node()
    assert "1 proposed offer needs a price" in operator.get("/operator/fleet").text
    assert "Publish…" in operator.get("/operator/catalog").text


def test_a_price_is_never_rounded(site):
    site.open_for_business()
    assert "$0.8055<" in site.browser_of(site.admin).get("/t/lab/deploy").text


def test_a_list_pages_within_its_filter(site):
    site.open_for_business()
    for number in range(27):
        site.launch(name=f"sweep-{number}")
    site.launch(name="other")
    browser = site.browser_of(site.admin)
    first = browser.get("/t/lab/workloads?search=sweep&state=&utm_source=mail").text
    following = re.search(r'rel="next" href="([^"]+)"', first)[1].replace("&amp;", "&")
    second = browser.get(f"/t/lab/workloads{following}").text
    assert re.findall(r">sweep-(\d+)<", first + second) == [str(number) for number in reversed(range(27))]
    assert ">other<" not in first + second


@pytest.mark.parametrize("junk", ["\0", "9" * 3000, "<b>", "-1", "😀"])
def test_junk_in_the_address_never_breaks_a_page(site, junk):
    site.open_for_business()
    for actor, paths in ((site.admin, TENANT_PAGES), (site.operator, OPERATOR_PAGES)):
        browser = site.browser_of(actor)
        for path in paths:
            for names in (["cursor"], ["search", "offer", "template"], ["state", "kind", "active", "limit"]):
                assert browser.get(path, dict.fromkeys(names, junk)).status_code in (200, 422), path
        assert browser.get(f"/t/lab/workloads/{junk}").status_code == 404


def test_pages_allow_no_inline_script_and_have_none(site):
    site.open_for_business()
    workload = site.launch()
    for actor, paths in (
        (site.admin, [*TENANT_PAGES, f"/t/lab/workloads/{workload.pk}"]),
        (site.operator, OPERATOR_PAGES),
    ):
        browser = site.browser_of(actor)
        for path in paths:
            response = browser.get(path)
            assert "script-src 'self';" in response["Content-Security-Policy"]
            assert not re.search(r"<script(?![^>]* src=)| style=| on[a-z]+=", response.text), path


def test_spend_is_split_at_midnight_and_sums_to_what_was_charged(site, monkeypatch):
    midnight = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    hour = timedelta(hours=1)
    monkeypatch.setattr(clock, "source", lambda: clock.to_ms(midnight + 12 * hour) * 1_000_000)
    with only(site.tenant):
        for reference, start, end in (("a", -1, 2), ("b", 3, 7), ("c", 11, None)):
            use = Use(
                reference,
                site.tenant.pk,
                "wl_1",
                "train",
                "admin@example.com",
                None,
                {},
                "l4",
                "l4",
                1000,
                1,
                1_000_000,
            )
            open_usage(use, at=midnight + start * hour)
            if end:
                close_usage(reference, at=midnight + end * hour)
        assert list(spend_by_day(3).values()) == [0, 1_000_000, 7_000_000]
        assert balance(site.tenant).balance_micros == -8_000_000
    assert ": $7.0000" in site.browser_of(site.admin).get("/t/lab/usage").text


def test_the_reference_lists_every_route_and_needs_no_account(db, client):
    page = client.get("/docs/api").text
    for route in (route for section in SECTIONS for route in section.declared):
        assert f'>{route.method}</span><span class="mono">{route.path}<' in page
    assert "results[].quota.limit_gpus" in page
