from enum import StrEnum

from django.db import models

from gpuaas.common import clock
from gpuaas.common.encrypted import EncryptedJSONField
from gpuaas.common.ids import id_field
from tenants.models import TenantOwned, User


class Webhook(TenantOwned):
    id = id_field("hook")
    url = EncryptedJSONField()  # chat services put their token in it
    description = models.CharField()
    topics = models.JSONField()
    signing_secret = EncryptedJSONField()
    created_at = models.DateTimeField(default=clock.now)


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class Delivery(TenantOwned):
    """Written in the transaction of the change that it tells of. Its id stays the same over all attempts."""

    id = id_field("msg")
    # No constraint: a webhook that is deleted at that moment must not fail the change. The stray row is never sent.
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="+", db_constraint=False)
    topic = models.CharField()
    body = models.TextField()
    state = models.CharField(default=DeliveryState.PENDING)
    attempts = models.PositiveIntegerField(default=0)
    outcome = models.CharField(default="")
    due_at = models.DateTimeField(default=clock.now)
    created_at = models.DateTimeField(default=clock.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=models.Q(state="pending"), name="delivery_due")]


class EmailChoice(TenantOwned):
    """A member who has none gets every topic."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    topics = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="email_choice_once")]


class WatchedArray(TenantOwned):
    """An array whose owner gets one email when all its jobs have ended, and none about each."""

    array_id = models.CharField(primary_key=True)
