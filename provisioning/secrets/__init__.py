"""What a tenant stores for its workloads and never reads back: secrets, and logins to image registries."""
