"""Documents as PDFs, read back as text."""

import io
import re
from decimal import Decimal

import pypdf
import pytest
import typst

from billing.printing import typesetting
from tests.billing.exports.story import tell
from tests.rigs.books import UNIT, add_customer, close_march, pay, use


def pages(api, document, route="invoices"):
    response = api.request("GET", f"{route}/{document['id']}/pdf")
    assert (response.status_code, response["Content-Type"]) == (200, "application/pdf")
    assert response["Content-Disposition"] == f'attachment; filename="{document["number"]}.pdf"'
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(io.BytesIO(response.content)).pages]


def assert_says(text, *phrases):
    assert [each for each in phrases if each not in text] == [], text


@pytest.fixture
def bundled_fonts_only(monkeypatch):
    fonts = typst.Fonts(include_system_fonts=False)
    monkeypatch.setattr(typesetting, "_fonts", lambda: fonts)


def test_each_kind_of_document_says_all_that_it_must(cloud):
    story = tell(cloud)
    listed = [*story.finance.list("finance/invoices"), *story.finance.list("finance/invoices?kind=receipt")]
    text = {each["number"]: " ".join(pages(story.finance, each, "finance/invoices")) for each in listed}

    assert_says(
        text["INV-000001"],
        *("Example Compute GmbH Beispielstraße 1 10115 Berlin Germany", "Tax ID DE123456789"),
        *("Acme AG Musterweg 2 80331 München Germany Tax ID DE9", "Order number PO-7", "Date of issue 1 April 2031"),
        *("Period 1–31 March 2031", "$492.30 due by 1 May 2031", "IBAN DE00 0000", "Please quote INV-000001"),
        *("Billed whether used or not 43.6446 $2.10 $91.65", "preemptible List price $2.99 0.7770 $1.8837 $1.46"),
        "Of 122.5120 hours used, commitments covered 91.5090 31.0030 $2.691 $83.43",
        "In GiB-hours of the volumes' size, whether filled or not List price $0.000137 2,761.0995 $0.000123 $0.34",
        "Subtotal $447.03 Granted credit applied −$33.33 Total before VAT $413.70 VAT 19% $78.60 Total $492.30",
    )
    assert_says(text["INV-000003"], "(late, for March 2031) LATE")
    assert_says(
        text["INV-000004"],
        *("Reverse charge: the customer accounts for the VAT. Article 196.", "Tax ID FR1"),
        "Total $15.55 Prepaid funds applied −$15.55 Amount to pay $0.00",
    )
    assert_says(text["CN-000001"], "Credit note", "Corrects INV-000001", "An outage −$5.00", "Total −$5.95")
    assert_says(text["RCT-000002"], "Payment of INV-000001", "Total received $100.00", "not a tax invoice")
    assert_says(text["CB-000001"], "Chargeback statement", "$5.98 charged back for March 2031")
    assert {number for number, each in text.items() if "IBAN" in each} == {"INV-000001", "INV-000003"}
    assert not any("Simulated" in each for each in text.values())


def test_a_long_invoice_repeats_its_header_and_its_lines_sum_to_its_total(shop):
    acme = add_customer(shop)
    for number in range(32):
        shop.operator.patch("operator/offers/h100", price_micros_per_hour=UNIT + number * 3333)
        use(shop, acme, 0.31)
    invoice = close_march(shop, acme)

    first, second = pages(acme, invoice)
    assert_says(first, "UNIT PRICE", "Page 1 of 2")
    assert_says(second, "UNIT PRICE", "INV-000001 · Page 2 of 2")
    amounts = [Decimal(each) for each in re.findall(r"0\.3100 \$[\d.]+ \$([\d.]+)", f"{first} {second}")]
    assert (len(amounts), sum(amounts) * UNIT) == (32, invoice["total_micros"])
    assert_says(second, f"Total ${sum(amounts)}")


def test_yen_have_no_decimals_and_funds_leave_the_rest_to_pay(shop, settings):
    settings.CURRENCY = "JPY"
    shop.operator.patch("operator/offers/h100", price_micros_per_hour=450_500_000)
    acme = add_customer(shop)
    pay(shop, 1000 * UNIT)
    use(shop, acme, 3)
    [text] = pages(acme, close_march(shop, acme))
    assert_says(text, "3.0000 ¥450.5 ¥1,352", "Prepaid funds applied −¥1,000 Amount to pay ¥352", "¥352 due by")


def test_a_demos_documents_are_labelled(shop, settings):
    acme = add_customer(shop)
    settings.DEMO = True
    pay(shop, UNIT)
    settings.DEMO = False
    [text] = pages(acme, acme.list("receipts")[0], "receipts")
    assert_says(text, "Simulated. A demo made this document", "Simulated · Receipt RCT-000001")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ('#panic("x") *a* $b$ <c> \\', '#panic("x") *a* $b$ <c> \\'),
        ("Ромашка Ωμέγα", "Ромашка Ωμέγα"),
        ("Acme 東京", "Acme [U+6771][U+4EAC]"),
        ("a\ufffe\U0010ffff", "a[U+FFFE][U+10FFFF]"),
        ("a\u200d\u202e\ufeff\ue000\u0301 Acme", "Acme"),
        ("W" * 100, "W" * 100),
    ],
)
def test_no_name_is_run_or_lost(shop, bundled_fonts_only, name, printed):
    acme = add_customer(shop, name=name)
    pay(shop, UNIT)
    [text] = pages(acme, acme.list("receipts")[0], "receipts")
    assert printed.replace(" ", "") in text.replace(" ", "")
    assert ("written as its Unicode number" in text) == ("[U+" in text)


def test_a_font_in_the_data_folder_fills_in_a_missing_script(shop, settings, tmp_path, monkeypatch):
    font = next((each.path for each in typst.Fonts().fonts() if str(each.path).endswith("/DejaVuSans.ttf")), None)
    if font is None:
        pytest.skip("DejaVu Sans is not installed. On Debian: apt-get install fonts-dejavu-core")
    settings.DATA_DIR, real = tmp_path, typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda **given: real(include_system_fonts=False, **given))
    monkeypatch.setattr(typesetting, "_fonts", typesetting._fonts.__wrapped__)
    acme = add_customer(shop, name="\u07d2")  # N'Ko, which DejaVu Sans has and Typst's own fonts lack

    def receipt():
        return pages(
            acme, {"id": (paid := pay(shop, UNIT))["receipt_id"], "number": paid["receipt_number"]}, "receipts"
        )

    assert "[U+07D2]" in receipt()[0]
    (tmp_path / "fonts").mkdir()
    (tmp_path / "fonts/added.ttf").symlink_to(font)
    assert "\u07d2" in receipt()[0]


def test_a_pdf_never_changes_and_is_only_for_its_tenant(shop, monkeypatch):
    acme, other = add_customer(shop), add_customer(shop, "other")
    use(shop, acme, 1)
    path = f"invoices/{close_march(shop, acme)['id']}/pdf"
    first = acme.request("GET", path).content

    acme.patch("billing-profile", name="Renamed")
    receipt_id = pay(shop, UNIT)["receipt_id"]
    monkeypatch.setattr(typesetting, "_TEMPLATE", b"Another template")
    assert acme.request("GET", path).content == shop.operator.request("GET", f"finance/{path}").content == first
    assert other.refusal("GET", path)["status"] == other.refusal("GET", f"receipts/{receipt_id}/pdf")["status"] == 404
    assert acme.refusal("GET", f"invoices/{receipt_id}/pdf")["status"] == 404
