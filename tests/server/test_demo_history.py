from datetime import UTC, datetime

import pytest

from gpuaas.server.demo.seed import seed_demo
from tenants.access import all_tenants


@pytest.mark.parametrize(
    ("today", "currency"),
    [(datetime(2031, 3, 1, 0, 0, 5, tzinfo=UTC), "JPY"), (datetime(2031, 1, 31, 9, tzinfo=UTC), "USD")],
)
def test_on_any_day_the_demo_has_months_of_books_that_pass_the_audit(cloud, settings, tmp_path, today, currency):
    settings.DATA_DIR, settings.CURRENCY = tmp_path, currency
    cloud.travel_to(today)
    with all_tenants():
        seed_demo()
    documents = cloud.operator.list("finance/invoices")
    assert len({each["month"] for each in documents}) == 3
    assert {"paid", "overdue", "open", "charged_back", "issued"} == {each["state"] for each in documents}
    assert cloud.operator.get(f"finance/months/{documents[0]['month']}")["tenants_to_invoice"] == 1
    for slug in ("research", "product"):
        assert cloud.operator.get(f"finance/tenants/{slug}")["balance"]["balance_micros"] >= 500_000_000
