"""Who may enter a workload through the gateway: SSH keys, tickets, and the feed that the gateway follows."""
