"""Two tenants that each have one of everything that a path can name, and a caller in every role."""

from django.test import Client

from billing.cards.models import Attempt
from provisioning.clouds.operations.accounts import open_account
from tenants.models import Tenant
from tests.rigs.books import APRIL, UNIT, open_shop, pay
from tests.rigs.finance import add_finance_staff

# Only staff name these.
ABSENT = dict.fromkeys(["template_id", "discount_id", "commitment_id", "price_id", "country"], "none")
ABSENT |= dict.fromkeys(["listing_id", "rental_id", "alert_id"], "none")


def billing_ids(cloud, admin):
    invoice_id, secret = admin.list("invoices")[0]["id"], f"{admin.slug}-secret"
    payment = pay(cloud, UNIT, admin.slug)
    attempt = Attempt.objects.create(tenant=Tenant.objects.get(slug=admin.slug), purpose="top_up", amount_micros=UNIT)
    return {
        "invoice_id": invoice_id,
        "document_id": invoice_id,
        "line": 1,
        "payment_id": payment["id"],
        "receipt_id": admin.list("receipts")[0]["id"],
        "attempt_id": attempt.pk,
        "budget_id": admin.post("budgets", name=secret, amount_micros=UNIT)["id"],
        "centre_id": admin.post("cost-centres", code=secret, name=secret)["id"],
    }


class World:
    def __init__(self, cloud):
        node = open_shop(cloud)
        admins = {slug: cloud.add_tenant(slug) for slug in ("acme", "rival")}
        self.callers = {role: cloud.add_member("acme", role) for role in ("admin", "member", "viewer", "billing")}
        self.callers |= {"operator": cloud.operator, "finance": add_finance_staff()}
        workloads = {
            slug: cloud.run(self.callers["member"] if slug == "acme" else admin, name=f"{slug}-secret")
            for slug, admin in admins.items()
        }
        cloud.travel_to(APRIL)
        cloud.close_month("2031-03")
        account = open_account("demo", "Simulated cloud", "demo", "default")
        shared = {"node_id": node.id, "pool_id": "default", "offer_id": "h100", "type_id": "h100", "month": "2031-03"}
        self.ours, self.theirs = (
            {
                **ABSENT,
                **shared,
                "account_id": account.pk,
                **billing_ids(cloud, admin),
                "slug": slug,
                "user_id": admin.user.pk,
                "workload_id": workloads[slug],
                "key_id": admin.post("keys", name=f"{slug}-secret")["id"],
                "member_id": admin.list("members")[0]["id"],
                "invitation_id": admin.post("invitations", email=f"{slug}-secret@example.com")["id"],
            }
            for slug, admin in admins.items()
        )
        self.browsers = {role: Client() for role in [*self.callers, "nobody"]}
        for role, api in self.callers.items():
            self.browsers[role].force_login(api.user)

    def foreign(self, path):
        """The rival's ids under the rival's slug, and under our own."""
        paths = {path.format(**self.theirs), path.format(**{**self.theirs, "slug": "acme"})}
        return paths - {path.format(**self.ours)}
