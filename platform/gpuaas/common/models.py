from django.db import models

from gpuaas.common import clock
from gpuaas.common.encrypted import EncryptedJSONField


class StoredReply(models.Model):
    """The answer to a POST that carried an `Idempotency-Key`."""

    key_digest = models.CharField(primary_key=True)  # of caller, route and key together
    body_digest = models.CharField()
    reply = models.TextField(default="")
    created_at = models.DateTimeField(default=clock.now, db_index=True)


class Fact(models.Model):
    """Something that a lower layer recorded and a higher one has yet to act on."""

    kind = models.CharField()
    subject_id = models.CharField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "subject_id"], name="fact_pending_once")]


class OutgoingMail(models.Model):
    recipient = models.CharField()
    subject = models.CharField()
    body = EncryptedJSONField()  # it may hold an invitation's link
    attachment = models.CharField(default="")  # a path in the file store
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=clock.now)
