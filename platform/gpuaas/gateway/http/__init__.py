"""The HTTP port, which serves a hostname for each port that a workload declares."""
