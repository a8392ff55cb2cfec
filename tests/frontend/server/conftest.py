"""A small cloud to render: one node, one offer, and a funded tenant."""

import pytest
from django.core.cache import cache
from django.test import Client

from billing.operations.funds import grant_credit
from gpuaas.protocol.billing import Grant
from gpuaas.protocol.catalog import OfferChange
from gpuaas.protocol.node import Gpu, Inventory, Join
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.tenants import Scope, TenantDraft
from provisioning.catalog.operations import change_offer
from provisioning.fleet.models import Pool
from provisioning.fleet.operations.joining import create_join_token, join
from provisioning.workloads.operations.lifecycle import launch_workload
from tenants.access import Actor, all_tenants
from tenants.models import Member, User
from tenants.operations.tenants import create_tenant


class Site:
    def __init__(self):
        Pool.objects.get_or_create(pk="default")
        self.operator = Actor(User.objects.create(email="operator@example.com", is_operator=True))
        with all_tenants():
            self.tenant = create_tenant(TenantDraft(name="Lab"), actor=self.operator)
        self.admin = self.member("admin")

    def member(self, role):
        user = User.objects.create(email=f"{role}@example.com")
        return Actor(user, Member.objects.create(tenant=self.tenant, user=user, role=role))

    def add_node(self):
        gpus = [Gpu(uuid=f"GPU-{index}", index=index, model="NVIDIA L4", memory_mib=23_034) for index in range(2)]
        sizes = {"cpu_milli": 8000, "memory_mib": 65_536, "disk_mib": 512_000}
        inventory = Inventory(
            hostname="rack-1", agent_version="1", runtime="container", simulated=False, gpus=gpus, **sizes
        )
        with all_tenants():
            token = create_join_token("default", actor=self.operator).token
            return join(Join(token=token, credential="c" * 32, inventory=inventory))

    def open_for_business(self):
        self.add_node()
        with all_tenants():
            change_offer("l4", OfferChange(price_micros_per_hour=805_500, published=True), actor=self.operator)
            grant_credit(self.tenant, Grant(amount_micros=50_000_000), actor=self.operator)

    def launch(self, actor=None, **spec):
        actor = actor or self.admin
        with actor.reach(Scope.WORKLOADS_WRITE):
            return launch_workload(WorkloadSpec(offer="l4", **spec), actor=actor)

    def browser_of(self, actor):
        client = Client()
        client.force_login(actor.user)
        return client


@pytest.fixture
def site(db):
    cache.clear()  # django-allauth counts attempts there
    return Site()
