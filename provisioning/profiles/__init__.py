"""What recurring workloads have shown of themselves, and the sizes that are chosen from it."""
