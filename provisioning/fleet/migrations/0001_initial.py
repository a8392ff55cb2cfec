import functools

import django.db.models.deletion
from django.db import migrations, models

import gpuaas.common.clock
import gpuaas.common.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Pool",
            fields=[
                ("id", models.CharField(primary_key=True, serialize=False)),
                ("default_image", models.CharField(default="nvidia/cuda:12.8.1-base-ubuntu24.04")),
                ("max_grace_s", models.PositiveIntegerField(default=300)),
            ],
        ),
        migrations.CreateModel(
            name="Uptime",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_collation="C",
                        default=functools.partial(gpuaas.common.ids.new_id, *("node",)),
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField()),
                ("hostname", models.CharField()),
                ("credential_digest", models.CharField(unique=True)),
                ("runtime", models.CharField()),
                ("simulated", models.BooleanField()),
                ("agent_version", models.CharField()),
                ("driver_version", models.CharField()),
                ("cpu_milli", models.PositiveIntegerField()),
                ("memory_mib", models.PositiveIntegerField()),
                ("disk_mib", models.PositiveIntegerField()),
                ("warnings", models.JSONField(default=list)),
                ("last_seen_at", models.DateTimeField(default=gpuaas.common.clock.now)),
                ("lost", models.BooleanField(default=False)),
                ("cordoned", models.BooleanField(default=False)),
                ("drain_by", models.DateTimeField(null=True)),
                ("drain_reason", models.CharField(default="")),
                ("removed", models.BooleanField(default=False)),
                (
                    "pool",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JoinToken",
            fields=[
                ("token_digest", models.CharField(primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
                (
                    "used_by",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.node"
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Device",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.CharField()),
                ("index", models.PositiveIntegerField()),
                ("memory_mib", models.PositiveIntegerField()),
                ("present", models.BooleanField(default=True)),
                (
                    "gpu_type",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="catalog.gputype"
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="devices", to="fleet.node"
                    ),
                ),
            ],
            options={
                "ordering": ["index"],
                "constraints": [
                    models.UniqueConstraint(fields=("node", "uuid"), name="device_once_per_node"),
                    models.UniqueConstraint(
                        condition=models.Q(("present", True)), fields=("uuid",), name="device_in_one_node"
                    ),
                ],
            },
        ),
    ]
