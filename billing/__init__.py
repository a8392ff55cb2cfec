"""Prices, metering, the ledger, budgets, payments and invoices. It knows stretches of use at a price, not workloads."""
