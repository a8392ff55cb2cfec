import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleet", "0002_scheduling_rules"),
        ("tenants", "0004_quotas_by_type_and_user"),
    ]

    operations = [
        migrations.CreateModel(
            name="Agenda",
            fields=[
                (
                    "pool",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="fleet.pool",
                    ),
                ),
                ("promised", models.JSONField(default=list)),
                ("wake_at", models.DateTimeField(null=True)),
                ("sampled_at", models.DateTimeField(null=True)),
                ("capacity_milli", models.PositiveBigIntegerField(default=0)),
                ("free_milli", models.PositiveBigIntegerField(default=0)),
                ("lent_milli", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Count",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField()),
                ("vector", models.BinaryField()),
                ("taught_at", models.DateTimeField()),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("pool", "key"), name="count_once")],
            },
        ),
        migrations.CreateModel(
            name="ShareSample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("span", models.CharField()),
                ("at", models.DateTimeField()),
                ("beats", models.PositiveIntegerField(default=0)),
                ("sums_milli", models.JSONField(default=dict)),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("pool", "span", "at"), name="share_sample_once")],
            },
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("recent_milli", models.JSONField(default=dict)),
                ("share", models.JSONField(default=dict)),
                ("queue", models.JSONField(default=list)),
                ("waiting_count", models.PositiveIntegerField(default=0)),
                (
                    "pool",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("tenant", "pool"), name="standing_once")],
            },
        ),
    ]
