"""Each new document gets its PDF, and is emailed to its tenant's billing contacts."""

import logging
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction

from billing.models import Document
from billing.operations.numbering import DOCUMENT_ISSUED
from billing.printing import store, wording
from billing.queries.documents import content_of, documents
from billing.queries.parties import billing_contacts
from gpuaas.common import clock, mail, outbox
from gpuaas.common.models import Fact

logger = logging.getLogger(__name__)
_BATCH = 20  # documents in one task, so that a month's close does not keep a worker from the meter and the scheduler
_PATIENCE = timedelta(hours=6)  # for a PDF that cannot be made. Then the email goes without it: the due date is running


def deliver_some() -> bool:
    """Whether to carry on at once. After a batch that only failed, the next sweep is soon enough."""
    pending = Fact.objects.filter(kind=DOCUMENT_ISSUED).order_by("pk").values_list("pk", flat=True)
    delivered = [_take(fact_id) for fact_id in pending[:_BATCH]]
    return len(delivered) == _BATCH and any(delivered)


@transaction.atomic
def _take(fact_id: int) -> bool:
    """The fact goes in the transaction that queues the mail, so a crash neither loses nor doubles it."""
    if (fact := Fact.objects.select_for_update(skip_locked=True).filter(pk=fact_id).first()) is None:
        return False
    fact.delete()
    try:
        with transaction.atomic():
            _deliver(documents().get(pk=fact.subject_id))
    except Exception:
        logger.exception("The document %s could not be delivered. It will be tried again.", fact.subject_id)
        outbox.record(DOCUMENT_ISSUED, fact.subject_id)  # behind the others, so that it holds up none of them
        return False
    return True


def _deliver(document: Document) -> None:
    pdf = _pdf_while_there_is_hope(document)
    if not settings.MAIL_ENABLED:
        return
    content = content_of(document)
    subject = f"{content.title} {document.number} from {content.seller.name}"
    paragraphs = [
        wording.SIMULATED if content.simulated else "",
        f"{content.title} {document.number} for {content.buyer.name}: {wording.headline(document, content)}.",
        "It is attached, and you can download it again here:" if pdf else "You can download it here:",
        f"{settings.PUBLIC_URL}/t/{document.tenant.slug}/documents/{document.pk}/pdf\n",
    ]
    body = "\n\n".join(filter(None, paragraphs))
    for recipient in sorted(billing_contacts(document.tenant_id)):
        mail.queue(recipient, f"Simulated: {subject}" if content.simulated else subject, body, attachment=pdf)


def _pdf_while_there_is_hope(document: Document) -> Path | None:
    try:
        return store.pdf_of(document)
    except Exception:
        if clock.now() < document.issued_at + _PATIENCE:
            raise
        logger.exception("The PDF of %s could not be made. It is delivered without.", document.number)
        return None
