"""What every Django app needs."""
