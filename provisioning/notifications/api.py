from django.db.models import QuerySet

from gpuaas.common.errors import find
from gpuaas.protocol import notifications as wire
from gpuaas.protocol.tenants import Scope
from provisioning.notifications import operations, queries
from provisioning.notifications.models import Delivery, Webhook
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Notifications")


@route.paged("GET webhooks", Scope.WEBHOOKS_WRITE, wire.Webhook)
def list_webhooks(actor: Actor) -> QuerySet[Webhook]:
    """List the tenant's webhooks."""
    return queries.webhooks()


@route("POST webhooks", Scope.WEBHOOKS_WRITE, wire.Webhook, status=201)
def create_webhook(actor: Actor, body: wire.WebhookDraft) -> wire.Webhook:
    """Add a webhook.

    Deliveries are signed as in the Standard Webhooks specification, and tried again until it answers 2xx.
    """
    return operations.create_webhook(body, actor=actor)


@route("DELETE webhooks/{webhook_id}", Scope.WEBHOOKS_WRITE)
def delete_webhook(actor: Actor, webhook_id: str) -> None:
    """Delete a webhook, with whatever it has not been sent yet."""
    operations.delete_webhook(webhook_id, actor=actor)


@route.paged("GET webhooks/{webhook_id}/deliveries", Scope.WEBHOOKS_WRITE, wire.Delivery)
def list_deliveries(actor: Actor, webhook_id: str) -> QuerySet[Delivery]:
    """List a webhook's deliveries of the last 7 days, newest first."""
    return queries.deliveries(find(queries.webhooks(), pk=webhook_id))


@route("POST webhooks/{webhook_id}/pings", Scope.WEBHOOKS_WRITE, wire.Delivery, status=201)
def ping_webhook(actor: Actor, webhook_id: str) -> Delivery:
    """Send a test delivery, of the type `ping`. It is tried once."""
    return operations.ping_webhook(webhook_id)


@route("GET email-topics", Scope.WORKLOADS_READ, wire.EmailChoice)
def read_email_topics(actor: Actor) -> wire.EmailChoice:
    """Read what you are emailed about."""
    return wire.EmailChoice(topics=queries.email_topics(actor.tenant.pk, actor.user.pk))


@route("PATCH email-topics", Scope.WORKLOADS_WRITE, wire.EmailChoice)
def choose_email_topics(actor: Actor, body: wire.EmailChange) -> wire.EmailChoice:
    """Choose what you are emailed about."""
    operations.choose_emails(body, actor=actor)
    return read_email_topics(actor)
