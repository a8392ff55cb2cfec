import functools

import django.db.models.deletion
from django.db import migrations, models

import gpuaas.common.clock
import gpuaas.common.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="UsageRecord",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_collation="C",
                        default=functools.partial(gpuaas.common.ids.new_id, *("use",)),
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("reference", models.CharField(db_index=True)),
                ("workload_id", models.CharField(db_index=True)),
                ("workload_name", models.CharField()),
                ("member", models.CharField()),
                ("api_key_id", models.CharField(null=True)),
                ("labels", models.JSONField(default=dict)),
                ("sku", models.CharField()),
                ("gpu_type", models.CharField()),
                ("gpu_milli", models.PositiveIntegerField()),
                ("units", models.PositiveIntegerField()),
                ("price_micros_per_hour", models.PositiveBigIntegerField()),
                ("started_at", models.DateTimeField()),
                ("billable_until", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("posted_until", models.DateTimeField()),
                ("posted_micros", models.BigIntegerField(default=0)),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Transfer",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_collation="C",
                        default=functools.partial(gpuaas.common.ids.new_id, *("txn",)),
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("at", models.DateTimeField(default=gpuaas.common.clock.now)),
                ("kind", models.CharField()),
                ("debit", models.CharField()),
                ("credit", models.CharField()),
                ("amount_micros", models.BigIntegerField()),
                ("memo", models.CharField(default="")),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
                (
                    "usage",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.usagerecord",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("book", models.CharField()),
                ("balance_micros", models.DecimalField(decimal_places=0, max_digits=38)),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("tenant", "book"), name="account_once")],
            },
        ),
        migrations.AddIndex(
            model_name="usagerecord",
            index=models.Index(condition=models.Q(("ended_at", None)), fields=["tenant"], name="usage_behind_balance"),
        ),
        migrations.AddIndex(
            model_name="usagerecord",
            index=models.Index(fields=["tenant", "-id"], name="usage_list_of_tenant"),
        ),
        migrations.AddConstraint(
            model_name="usagerecord",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None)), fields=("reference",), name="usage_open_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="usagerecord",
            constraint=models.CheckConstraint(
                condition=models.Q(("ended_at__gte", models.F("started_at"))), name="usage_ends_after_start"
            ),
        ),
        migrations.AddIndex(
            model_name="transfer",
            index=models.Index(fields=["tenant", "-id"], name="ledger_of_tenant"),
        ),
        migrations.AddConstraint(
            model_name="transfer",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount_micros__gt", 0), models.Q(("debit", models.F("credit")), _negated=True)),
                name="transfer_moves_money",
            ),
        ),
    ]
