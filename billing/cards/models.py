"""Whoever changes a tenant's rows here holds its customer's lock."""

from enum import StrEnum

from django.db import models
from django.db.models import Q

from billing.models import Document, Payment
from gpuaas.common import clock
from gpuaas.common.ids import id_field
from tenants.models import Tenant, TenantOwned


class State(StrEnum):
    PENDING = "pending"  # Stripe has not said yet
    OPEN = "open"  # Checkout waits for the payer
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    EXPIRED = "expired"


class Purpose(StrEnum):
    TOP_UP = "top_up"
    INVOICE = "invoice"
    AUTO_RECHARGE = "auto_recharge"
    SAVE_CARD = "save_card"


class Followed(models.Model):
    """Something that the sweep takes up at `check_at`, until that is null."""

    created_at = models.DateTimeField(default=clock.now)
    check_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        abstract = True


class Payer(TenantOwned):
    """A tenant as Stripe knows it."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="+")
    stripe_customer = models.CharField()


class Card(Followed, TenantOwned):
    """A removed card keeps its row, so no late webhook brings it back. It is followed until it is detached."""

    payment_method = models.CharField(unique=True)
    stripe_customer = models.CharField()
    brand = models.CharField()
    last4 = models.CharField()
    exp_month = models.PositiveSmallIntegerField()
    exp_year = models.PositiveSmallIntegerField()
    saved_at = models.DateTimeField()  # by Stripe's clock
    removed = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], condition=Q(removed=False), name="one_saved_card")]


class AutoRecharge(TenantOwned):
    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="+")
    enabled = models.BooleanField()
    threshold_micros = models.PositiveBigIntegerField()
    amount_micros = models.PositiveBigIntegerField()
    monthly_cap_micros = models.PositiveBigIntegerField()
    consent = models.CharField()
    consented_by = models.CharField()
    consented_at = models.DateTimeField()
    declines = models.PositiveIntegerField(default=0)  # in a row
    rests_until = models.DateTimeField(null=True)
    off_because = models.CharField(default="")


class Attempt(Followed, TenantOwned):
    """Stored before Stripe is called: its id is the call's idempotency key, and marks what Stripe makes as ours."""

    id = id_field("att")
    purpose = models.CharField()
    card = models.ForeignKey(Card, models.PROTECT, null=True, related_name="+")  # null: through Checkout
    save_card = models.BooleanField(default=False)
    amount_micros = models.PositiveBigIntegerField()
    currency = models.CharField()
    invoice = models.ForeignKey(Document, models.PROTECT, null=True, related_name="+")
    state = models.CharField(default=State.PENDING)
    session = models.CharField(default="")
    session_url = models.CharField(default="")
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="+")
    failure_code = models.CharField(default="")
    failure = models.CharField(default="")

    class Meta:
        verbose_name = "card attempt"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant"], condition=Q(state="pending", card__isnull=False), name="one_charge_in_flight"
            )
        ]

    @property
    def pay_with(self) -> str:
        return "saved_card" if self.card_id else "checkout"

    @property
    def is_unfinished(self) -> bool:
        return self.state in (State.PENDING, State.OPEN)

    @property
    def checkout_url(self) -> str | None:
        return self.session_url if self.state == State.OPEN else None


class Refund(Followed, TenantOwned):
    """Its money leaves the tenant's funds when the row is made, and returns if it fails."""

    id = id_field("rfd")
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="+")
    amount_micros = models.PositiveBigIntegerField()
    reason = models.CharField()
    state = models.CharField(default=State.PENDING)
    reference = models.CharField(default="")  # Stripe's id
    failure = models.CharField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reference"], condition=~Q(reference=""), name="refund_once")]


class Dispute(TenantOwned):
    id = id_field("dsp")
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="+")
    reference = models.CharField(unique=True)  # Stripe's id
    amount_micros = models.PositiveBigIntegerField()
    status = models.CharField()
    reason = models.CharField()
    created_at = models.DateTimeField(default=clock.now)


class Event(Followed):
    """The inbox. An event only says what to read from Stripe again, so its payload is not kept."""

    id = models.CharField(primary_key=True)
    type = models.CharField()
    subject = models.CharField()  # a Checkout Session, a PaymentIntent or a PaymentMethod


class Sweep(models.Model):
    """The install's one row about the sweep."""

    busy_until = models.DateTimeField(default=clock.now)
    list_events_at = models.DateTimeField(default=clock.now)
    events_listed_until = models.DateTimeField(null=True)
