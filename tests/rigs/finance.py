"""Finance staff, and two months of books that are small enough to add up on paper."""

from billing.operations import payments
from gpuaas.protocol.tenants import ApiKeyDraft
from tenants.access import Actor, all_tenants
from tenants.models import Tenant, User
from tenants.operations.keys import create_key
from tests.rigs.books import APRIL, UNIT, add_customer, open_shop, pay, use
from tests.rigs.cloud import Api


def add_finance_staff(email="finance@example.com"):
    user = User.objects.create(email=email, is_finance=True)
    return Api(create_key(ApiKeyDraft(name="test"), actor=Actor(user))[1], user)


def use_march(cloud):
    """It ends on the first of April, with March still open. Returns the tenants' admins.

    acme  postpaid, taxed at 20%  uses 80, of which a grant pays 30
    beta  prepaid                 pays in 100, and uses 20
    lab   internal                uses 12
    slow  postpaid                uses 40
    """
    open_shop(cloud)
    cloud.operator.post("finance/tax-rules", country="DE", rate_percent=20)
    admins = {
        "acme": add_customer(cloud, "acme", country="DE"),
        "beta": add_customer(cloud, "beta", "prepaid"),
        "lab": add_customer(cloud, "lab", "internal"),
        "slow": add_customer(cloud, "slow"),
    }
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=30 * UNIT)
    pay(cloud, 100 * UNIT, "beta")
    for slug, gpus, hours in [("acme", 8, 10), ("beta", 4, 5), ("lab", 2, 6), ("slow", 5, 8)]:
        use(cloud, admins[slug], hours, gpus=gpus, name=f"{slug}-job")
    cloud.travel_to(APRIL)
    return admins


def keep_books(cloud):
    """March is closed on the first of April, with invoices due on the first of May. Returns their ids. Then:

    acme  is credited 5 and its tax, pays 14, and uses 9
    beta  pays in 50 by card for a fee of 1.75, is granted 25, and uses 7
    slow  has 15 written off
    """
    admins, finance = use_march(cloud), cloud.operator
    cloud.close_month("2031-03")
    invoices = {each["tenant"]: each["id"] for each in finance.list("finance/invoices")}
    finance.post(f"finance/invoices/{invoices['acme']}/credit-notes", amount_micros=5 * UNIT, reason="Outage")
    pay(cloud, 14 * UNIT, "acme", invoice=invoices["acme"])
    use(cloud, admins["acme"], 9)
    with all_tenants():
        top_up = payments.receive(Tenant.objects.get(slug="beta"), method="card", reference="pi_1", micros=50 * UNIT)
        payments.book_fee(top_up, 1_750_000, key="fee:pi_1")
    finance.post("finance/tenants/beta/credits", amount_micros=25 * UNIT)
    use(cloud, admins["beta"], 7)
    finance.post(f"finance/invoices/{invoices['slow']}/write-offs", amount_micros=15 * UNIT, reason="Settled for less")
    return invoices
