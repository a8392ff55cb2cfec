"""What tenants ask for, and each attempt to run it."""
