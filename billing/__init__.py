"""Usage, the ledger and balances. It knows stretches of use at a price, not workloads."""
