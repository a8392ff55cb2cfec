from django.urls import path

from frontend.pages.billing import account, budgets, costs, invoices, waste

urlpatterns = [
    path("t/<id:slug>/billing", account.billing, name="billing"),
    path("t/<id:slug>/billing/invoices", invoices.invoices, name="invoices"),
    path("t/<id:slug>/billing/invoices/<id:invoice_id>", invoices.invoice, name="invoice"),
    path("t/<id:slug>/billing/invoices/<id:invoice_id>/lines/<id:line>", invoices.invoice_line, name="invoice_line"),
    path("t/<id:slug>/billing/budgets", budgets.budgets, name="budgets"),
    path("t/<id:slug>/costs", costs.costs, name="costs"),
    path("t/<id:slug>/costs/waste", waste.waste, name="waste"),
]
