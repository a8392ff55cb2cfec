"""Tells a tenant about its money, on the page and by email, once for each occasion."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction

from billing.models import Notice
from billing.queries.parties import billing_contacts
from gpuaas.common import hints, live, mail
from tenants.models import Member, Tenant


@dataclass(frozen=True)
class News:
    tenant_id: str
    kind: str
    occasion: str
    subject: str
    text: str
    also_to: str = ""  # a member who is told besides the billing contacts

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.occasion}"


def tell(news: Iterable[News]) -> None:
    news = list(news)
    known = Notice.objects.filter(tenant__in={each.tenant_id for each in news}, key__in={each.key for each in news})
    told = set(known.values_list("tenant", "key"))
    for each in news:
        if (each.tenant_id, each.key) not in told:
            _tell(each)


@transaction.atomic
def _tell(news: News) -> None:
    fields = {"kind": news.kind, "text": news.text}
    if not Notice.objects.get_or_create(fields, tenant_id=news.tenant_id, key=news.key)[1]:
        return
    hints.push(live.news(live.tenant_group(news.tenant_id), "balance"))
    if settings.MAIL_ENABLED:
        tenant = Tenant.objects.get(pk=news.tenant_id)
        still_in = Member.objects.filter(tenant=tenant, user__email=news.also_to).values_list("user__email", flat=True)
        body = f"{news.text}\n\n{settings.PUBLIC_URL}/t/{tenant.slug}/billing\n"
        for recipient in sorted({*billing_contacts(tenant.pk), *still_in}):
            mail.queue(recipient, f"{tenant.name}: {news.subject}", body)
