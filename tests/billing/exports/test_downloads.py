"""The same files from a page and from the command line."""

import pytest
from django.core.management import CommandError, call_command
from django.template.loader import render_to_string
from django.test import Client

from billing.exports import charges
from tests.billing.exports.reading import body, parse, rows, total, workbook
from tests.rigs.books import UNIT, add_customer, close_march, use
from tests.rigs.stack import Stack


@pytest.fixture
def acme(shop):
    use(shop, add_customer(shop, "other"), 1)
    use(shop, api := add_customer(shop), 2)
    return api


def signed_in(api):
    client = Client()
    client.force_login(api.user)
    return client


def test_the_dialogs_form_downloads_what_the_api_does(shop, acme):
    form = {"dataset": "charges", "format": "csv", "month": "2031-03", "first_day": "", "member": " "}
    browser, finance = signed_in(acme), signed_in(shop.operator)
    assert 'action="/t/acme/export"' in render_to_string("exports/dialog.html", {"tenant": {"slug": "acme"}})
    assert 'action="/finance/export"' in render_to_string("exports/dialog.html", {"finance": True})

    assert body(browser.get("/t/acme/export", form)) == body(acme.request("GET", "export?month=2031-03"))
    assert total(parse(body(finance.get("/finance/export", {**form, "tenant": ""}))), "cost") == 3 * UNIT
    assert browser.get("/t/other/export", form).status_code == 404
    assert browser.get("/finance/export", form).status_code == 403
    assert browser.get("/t/acme/export", {"month": "March"}).status_code == 422


def test_a_page_links_to_its_own_tenants_pdfs_only(shop, acme):
    own = close_march(shop, acme)["id"]
    [foreign] = shop.operator.list("finance/invoices?tenant=other")
    browser, pdf = signed_in(acme), acme.request("GET", f"invoices/{own}/pdf").content
    assert browser.get(f"/t/acme/documents/{own}/pdf").content == pdf
    assert signed_in(shop.operator).get(f"/finance/documents/{own}/pdf").content == pdf
    assert browser.get(f"/t/acme/documents/{foreign['id']}/pdf").status_code == 404
    assert browser.get(f"/finance/documents/{own}/pdf").status_code == 403


def test_the_command_prints_or_saves_what_the_api_does(shop, acme, tmp_path, capsysbinary):
    call_command("export", "--tenant=acme", "--gpu-type=h100")
    assert capsysbinary.readouterr().out == body(acme.request("GET", "export"))
    call_command("export", "--dataset=journal", f"--output={tmp_path}/books.xlsx")
    saved = workbook((tmp_path / "books.xlsx").read_bytes()).active
    assert [cell.value for cell in saved["B"][1:]] == [
        row["entry"] for row in rows(shop.operator, "finance/export?dataset=journal")
    ]

    for option, message in [
        ("--first-day=soon", "--first-day: "),
        ("--tenant=nobody", "no such tenant"),
        (f"--output={tmp_path}/missing/file.csv", "Cannot write"),
    ]:
        with pytest.raises(CommandError, match=message):
            call_command("export", option)


def test_an_export_that_fails_half_way_leaves_the_old_file(acme, tmp_path, monkeypatch):
    (path := tmp_path / "march.csv").write_text("old")
    monkeypatch.setattr(charges, "OpenUse", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        call_command("export", f"--output={path}")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("march.csv", "old")]


def test_a_real_server_streams_what_its_command_exports():
    with Stack(demo=True) as stack:
        slug, key = next(iter(stack.demo["tenants"].items()))
        streamed = stack.client(key).get("export?dataset=journal")
        printed = stack.run("export", "journal", "--tenant", slug)
        refused = stack.run("export", "--month", "March")
    assert "content-length" not in streamed.headers
    own = [row for row in parse(printed.stdout.encode()) if row["kind"] != "fee"]
    assert parse(streamed.content) == own != []
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "--month: Must be a month" in refused.stderr
