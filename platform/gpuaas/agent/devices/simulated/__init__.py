"""Made-up GPUs for the demo."""
