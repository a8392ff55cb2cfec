from django.urls import path

from frontend.pages.finance import accounts, closing, invoices, overview, payments, settings
from frontend.pages.operator import catalog

urlpatterns = [
    path("finance", overview.overview, name="finance_overview"),
    path("finance/months", closing.months, name="finance_months"),
    path("finance/months/<id:month>", closing.month, name="finance_month"),
    path("finance/months/<id:month>/drafts/<id:slug>", closing.draft, name="finance_draft"),
    path("finance/invoices", invoices.invoices, name="finance_invoices"),
    path("finance/invoices/<id:invoice_id>", invoices.invoice, name="finance_invoice"),
    path("finance/invoices/<id:invoice_id>/lines/<id:line>", invoices.invoice_line, name="finance_invoice_line"),
    path("finance/payments", payments.payments, name="finance_payments"),
    path("finance/tenants", accounts.accounts, name="finance_accounts"),
    path("finance/tenants/<id:slug>", accounts.account, name="finance_account"),
    path("finance/settings", settings.settings, name="finance_settings"),
    path("operator/catalog/<id:offer_id>/prices", catalog.prices, name="operator_prices"),
]
