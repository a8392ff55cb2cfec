"""The pages of the platform's finance staff."""
