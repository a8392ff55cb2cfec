"""A stand-in for Stripe, with state, behind the real SDK. The demo and the tests share it. It imports no Django."""
