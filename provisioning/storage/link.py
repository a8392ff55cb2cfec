"""Tells open pages that a tenant's storage has changed."""

from gpuaas.common import hints, live


def announce(tenant_id: str) -> None:
    hints.push(live.news(live.tenant_group(tenant_id), "volume"), live.news(live.OPERATORS, "volume"))
