"""What billing's tests share: a tenant on terms, and round amounts."""

from datetime import UTC, datetime

UNIT = 1_000_000  # micros
MARCH, APRIL, MAY = (datetime(2031, month, 1, tzinfo=UTC) for month in (3, 4, 5))


def open_shop(cloud, price_micros=UNIT):
    """On the first of March, with a node of GPUs at one unit an hour."""
    cloud.travel_to(MARCH)
    node = cloud.add_node()
    cloud.operator.patch("operator/offers/h100", price_micros_per_hour=price_micros)
    return node


def add_customer(cloud, slug="acme", mode="postpaid", **terms):
    api = cloud.add_tenant(slug, credit_micros=0)
    cloud.operator.patch(f"finance/tenants/{slug}", **{"mode": mode, "credit_limit_micros": 10**6 * UNIT, **terms})
    return api


def pay(cloud, micros, slug="acme", **fields):
    reference = f"ref-{len(cloud.operator.list('finance/payments?limit=500'))}"
    return cloud.operator.post(f"finance/tenants/{slug}/payments", amount_micros=micros, reference=reference, **fields)


def use(cloud, api, hours, **spec):
    """Runs a job to its end."""
    job = cloud.run(api, kind="job", command=["train"], **spec)
    cloud.pass_time(hours=hours)
    cloud.nodes[0].exit(job)
    return job


def close_march(cloud, api):
    """Returns the tenant's newest invoice."""
    cloud.travel_to(max(APRIL, cloud.clock.now))
    cloud.close_month("2031-03")
    return api.list("invoices")[0]


def lines(document):
    return [(line["description"], line["amount_micros"]) for line in document["lines"]]
