from playwright.sync_api import expect

from tests.rigs.browser import chromium
from tests.rigs.workbench import WITH_TOOLS


def test_jupyterlab_runs_a_cell_for_its_owner_and_for_nobody_else(bench, me):
    notebook = bench.launch(template="jupyter", **WITH_TOOLS)
    with chromium() as browser:
        page, link = browser.new_page(), bench.ticket(notebook)
        page.set_default_timeout(120_000)
        page.goto(link)
        page.locator('.jp-LauncherCard[data-category="Notebook"]').click(timeout=120_000)
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        page.locator(".jp-Cell .cm-content").fill(
            "import os; print(6 * 7, os.getcwd(), os.getenv('GPUAAS_WORKLOAD_ID'))"
        )
        page.keyboard.press("Shift+Enter")
        expect(page.locator(".jp-OutputArea-output")).to_have_text(f"42 /workspace {notebook}")
        assert "ticket" not in page.url

        stranger = browser.new_page()
        assert stranger.goto(page.url).status == 401
        stranger.goto(link)
        expect(stranger.get_by_role("heading")).to_have_text("This link has expired")
    assert bench.rival.post(f"workloads/{notebook}/tickets").status_code == 404
    assert [line.split()[3] for line in me.sh(notebook, "netstat -ltn | grep :8888").splitlines()] == ["127.0.0.1:8888"]
    bench.api.delete(f"workloads/{notebook}")
