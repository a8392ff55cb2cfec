"""Card payments, through Stripe."""
