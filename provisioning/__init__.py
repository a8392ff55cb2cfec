"""From what is on offer to what is running: catalog, fleet, workloads, scheduling, and the link to agents."""
