from email import message_from_bytes, policy

import pytest
from django.core import mail

from billing.printing import delivery, store
from billing.tasks import deliver_documents
from gpuaas.common.tasks import send_mail
from tenants.access import all_tenants
from tests.rigs.books import UNIT, add_customer, close_march, pay, use


@pytest.fixture(autouse=True)
def _mail_is_set_up(settings):
    settings.MAIL_ENABLED = True


@pytest.fixture
def unprintable(monkeypatch):
    """The numbers of the documents whose PDF cannot be made."""
    numbers, typeset = set(), store.typeset
    monkeypatch.setattr(store, "typeset", lambda each: 1 / 0 if each.number in numbers else typeset(each))
    return numbers


def deliver():
    """What is sent about documents, as it would arrive."""
    mail.outbox.clear()
    deliver_documents()
    send_mail()
    sent = [message_from_bytes(each.message().as_bytes(), policy=policy.default) for each in mail.outbox]
    return [each for each in sent if "-0000" in each["Subject"]]


def attached(messages):
    return [part.get_filename() for each in messages for part in each.iter_attachments()]


def test_an_invoice_goes_once_to_each_billing_contact_with_its_pdf(shop):
    acme = add_customer(shop, email="payable@example.com", name="Zürich AG")
    accountant = shop.add_member("acme", "billing")
    shop.add_member("acme", "member")
    add_customer(shop, "other")
    use(shop, acme, 2)
    invoice = close_march(shop, acme)

    sent = deliver()
    assert sorted(each["To"] for each in sent) == sorted(
        [acme.user.email, accountant.user.email, "payable@example.com"]
    )
    for each in sent:
        [pdf] = each.iter_attachments()
        assert each["Subject"] == "Invoice INV-000001 from Example Compute Ltd"
        assert "for Zürich AG: $2.00 due by 1 May 2031." in each.get_body().get_content()
        assert (pdf.get_filename(), pdf.get_content_type()) == ("INV-000001.pdf", "application/pdf")
        assert pdf.get_content() == acme.request("GET", f"invoices/{invoice['id']}/pdf").content
    assert deliver() == []


def test_without_mail_the_pdf_is_still_made_at_once(shop, settings):
    settings.MAIL_ENABLED = False
    add_customer(shop)
    receipt_id = pay(shop, UNIT)["receipt_id"]
    assert deliver() == []
    assert len(list(settings.FILES_DIR.glob(f"documents/*/{receipt_id}/RCT-000001.pdf"))) == 1


def test_bad_documents_hold_up_no_others_and_are_tried_again(shop, unprintable, monkeypatch):
    monkeypatch.setattr(delivery, "_BATCH", 2)
    add_customer(shop)
    for _ in range(5):
        pay(shop, UNIT)
    unprintable.update({"RCT-000001", "RCT-000002"})

    with all_tenants():
        assert not delivery.deliver_some()  # or the task would spin on them
    assert attached(deliver()) == ["RCT-000003.pdf", "RCT-000004.pdf"]
    assert attached(deliver()) == ["RCT-000005.pdf"]
    unprintable.clear()
    assert sorted(attached(deliver())) == ["RCT-000001.pdf", "RCT-000002.pdf"]
    assert deliver() == []


def test_a_document_that_stays_unprintable_is_announced_without_its_pdf(shop, unprintable):
    add_customer(shop)
    receipt_id = pay(shop, UNIT)["receipt_id"]
    unprintable.add("RCT-000001")
    assert deliver() == []
    shop.pass_time(hours=6)
    [sent] = deliver()
    assert attached([sent]) == []
    assert f"/t/acme/documents/{receipt_id}/pdf" in sent.get_content()
