from playwright.sync_api import expect

from tests.frontend.browser.steps import open_terminal, press, revealed, submit
from tests.rigs.browser import visit, visitor


def test_a_key_is_shown_once_with_the_chosen_scopes_and_can_be_revoked(page, stack):
    page.add_init_script("delete Navigator.prototype.clipboard; delete Crypto.prototype.randomUUID")  # plain HTTP
    visit(page, "/t/research/keys")
    press(page, "New key")
    page.locator("[name=scopes][value='workloads:write']").uncheck()
    submit(page, "Create key", name="nightly")
    press(page.locator("#reveal"), "Copy")
    expect(page.locator("#toasts")).to_contain_text("Copied")
    key = revealed(page)
    row = page.locator("#keys tr", has_text="nightly")
    expect(row).to_contain_text("in 90 d")
    assert key not in page.content()
    scopes = stack.client(key).get("me").json()["scopes"]
    assert "workloads:read" in scopes
    assert "workloads:write" not in scopes

    press(row, "Revoke")
    submit(page, "Revoke")
    expect(row).to_contain_text("revoked")
    assert stack.client(key).get("me").status_code == 401


def test_an_invited_person_joins_and_loses_their_terminal_and_page_when_removed(page, browser, stack, launch):
    visit(page, "/t/research/members")
    press(page, "Invite someone")
    submit(page, "Invite", email="demo@example.com")
    expect(page.locator("#invite .field:has([name=email]) .error")).to_contain_text("a member already")
    submit(page, "Invite", email="member@example.com")
    link = revealed(page)

    with visitor(browser, stack.url) as guest:
        guest.goto(link)
        guest.get_by_label("Password").fill("a long pass phrase")
        press(guest, "Create account")
        expect(guest.locator("h1")).to_have_text("Research")

        page.get_by_label("Role of member@example.com").select_option("admin")
        expect(page.locator("#toasts")).to_contain_text("The role is changed")
        visit(guest, f"/t/research/workloads/{launch(command=['sleep', '600'])['id']}")
        open_terminal(guest)

        press(page.locator("tr", has_text="member@example.com"), "Remove")
        submit(page, "Remove")
        expect(guest.locator("h1")).to_have_text("Not found")


def test_a_new_tenant_is_unfunded_and_can_be_renamed_but_not_left_by_its_only_admin(page):
    page.locator(".switcher").click()
    page.get_by_role("link", name="New tenant").click()
    page.wait_for_selector("html[data-ready] [name=slug]")
    page.get_by_label("Name").fill("Robotics lab")
    press(page, "Create tenant")
    expect(page.locator("main")).to_contain_text("has no funds")

    visit(page, "/t/robotics-lab/members")
    press(page, "Leave")
    submit(page, "Leave")
    expect(page.locator("#toasts")).to_contain_text("only admin")
    page.get_by_label("Name").fill("Robots")
    press(page, "Rename")
    expect(page.locator(".switcher")).to_contain_text("Robots")
