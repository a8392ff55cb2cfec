"""Making and naming tenants, and the install's choices about them."""

import secrets

from django.db import IntegrityError, transaction
from django.utils.text import slugify

from gpuaas.common.errors import Conflict, Forbidden
from gpuaas.protocol.tenants import OptionsChange, Role, TenantDraft
from tenants import audit, queries
from tenants.access import Actor
from tenants.models import Member, Options, Tenant

# Every new tenant brings a fresh limit, so one person cannot make them without end.
_MOST_TENANTS_PER_PERSON = 20


@transaction.atomic
def create_tenant(draft: TenantDraft, *, actor: Actor) -> Tenant:
    """A tenant with no members yet: the operator invites its first admin."""
    slug = draft.slug or _free_slug(draft.name)
    try:
        with transaction.atomic():
            limit_milli = queries.options().new_tenant_limit_milli
            tenant = Tenant.objects.create(slug=slug, name=draft.name, limit_milli=limit_milli)
    except IntegrityError:
        taken = f"The slug '{slug}' is taken. Choose another."
        raise Conflict(taken, code="already_exists", fields={"slug": taken}) from None
    audit.record(actor, "tenant.create", slug, tenant=tenant)
    return tenant


@transaction.atomic
def found_tenant(draft: TenantDraft, *, actor: Actor) -> Tenant:
    """A tenant of one's own, with oneself as its admin."""
    if not actor.user.is_operator:
        if not queries.signup_is_open():
            raise Forbidden("Sign-up is closed. Ask the operator for a tenant.", code="signup_closed")
        if len(queries.memberships(actor.user)) >= _MOST_TENANTS_PER_PERSON:
            raise Forbidden(f"You are in {_MOST_TENANTS_PER_PERSON} tenants already. Ask the operator for another.")
    tenant = create_tenant(draft, actor=actor)
    Member.objects.create(tenant=tenant, user=actor.user, role=Role.ADMIN)
    return tenant


@transaction.atomic
def rename_tenant(name: str, *, actor: Actor) -> Tenant:
    tenant = actor.tenant
    tenant.name = name
    tenant.save(update_fields=["name"])
    audit.record(actor, "tenant.rename", tenant.slug, name=name)
    return tenant


@transaction.atomic
def change_options(change: OptionsChange, *, actor: Actor) -> Options:
    options = Options.objects.select_for_update().get(pk=queries.options().pk)
    if change.signup_open is not None:
        options.signup_open = change.signup_open
    if change.new_tenant_limit_gpus is not None:
        options.new_tenant_limit_milli = round(change.new_tenant_limit_gpus * 1000)
    options.save()
    audit.record(actor, "options.change", "options", **change.model_dump(exclude_none=True))
    return options


def _free_slug(name: str) -> str:
    slug = slugify(name).replace("_", "-")[:50].strip("-") or "tenant"
    return f"{slug}-{secrets.token_hex(2)}" if Tenant.objects.filter(slug=slug).exists() else slug
