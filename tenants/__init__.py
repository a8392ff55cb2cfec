"""Users, tenants, roles, API keys, quotas and the audit log."""
