"""What the tests of cards read from our side."""

from django.db.models import Sum

from billing.models import Account, Notice
from tenants.access import all_tenants

USD = 1_000_000


def held_in(book):
    """Debits less credits, of all tenants."""
    with all_tenants():
        return -int(Account.objects.filter(book=book).aggregate(net=Sum("balance_micros", default=0))["net"])


def funds(api):
    return api.get("balance")["funds_micros"]


def notices(kind):
    with all_tenants():
        return list(Notice.objects.filter(kind=kind).order_by("pk").values_list("text", flat=True))


def attempt_states(api):
    """Oldest first."""
    return [each["state"] for each in reversed(api.list("card-attempts"))]


def open_invoice(cloud, api, **duration):
    """Of a postpaid tenant that used one GPU for so long."""
    cloud.operator.patch(f"finance/tenants/{api.slug}", mode="postpaid", credit_limit_micros=1000 * USD)
    cloud.operator.patch("finance/seller", name="Seller", address="1 Road", country="US")
    cloud.add_node()
    workload, month = cloud.run(api), f"{cloud.clock.now:%Y-%m}"
    cloud.pass_time(**duration)
    api.delete(f"workloads/{workload}")
    cloud.settle()
    cloud.pass_time(days=32)
    return cloud.operator.post(f"finance/tenants/{api.slug}/invoices", month=month)
