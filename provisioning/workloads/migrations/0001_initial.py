import functools

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import gpuaas.common.clock
import gpuaas.common.encrypted
import gpuaas.common.ids
import gpuaas.protocol.workloads


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
        ("fleet", "0001_initial"),
        ("tenants", "0002_append_only"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Workload",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_collation="C",
                        default=functools.partial(gpuaas.common.ids.new_id, *("wl",)),
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField()),
                ("kind", models.CharField()),
                ("template", models.CharField(null=True)),
                ("image", models.CharField()),
                ("command", models.JSONField()),
                ("env", gpuaas.common.encrypted.EncryptedJSONField()),
                ("env_names", models.JSONField()),
                ("labels", models.JSONField()),
                ("grace_s", models.PositiveIntegerField()),
                ("nodes", models.PositiveIntegerField()),
                ("gpus", models.PositiveIntegerField()),
                ("gpu_milli", models.PositiveIntegerField()),
                ("cpu_milli", models.PositiveBigIntegerField()),
                ("memory_mib", models.PositiveBigIntegerField()),
                ("disk_mib", models.PositiveBigIntegerField()),
                ("price_micros_per_hour", models.PositiveBigIntegerField()),
                ("priced_at", models.DateTimeField()),
                ("state", models.CharField(default=gpuaas.protocol.workloads.State["QUEUED"])),
                ("reason", models.CharField()),
                ("wait", models.JSONField(null=True)),
                ("exit_code", models.IntegerField(null=True)),
                ("simulated", models.BooleanField(default=False)),
                ("run_count", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=gpuaas.common.clock.now)),
                ("queued_at", models.DateTimeField(default=gpuaas.common.clock.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "api_key",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.apikey",
                    ),
                ),
                (
                    "gpu_type",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="catalog.gputype",
                    ),
                ),
                (
                    "offer",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="catalog.offer",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=gpuaas.common.clock.now)),
                ("state", models.CharField()),
                ("reason", models.CharField()),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
                (
                    "workload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workloads.workload"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rank",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_collation="C",
                        default=functools.partial(gpuaas.common.ids.new_id, *("rank",)),
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("index", models.PositiveIntegerField()),
                ("gpu_uuids", models.JSONField()),
                ("cpu_milli", models.PositiveIntegerField()),
                ("memory_mib", models.PositiveIntegerField()),
                ("disk_mib", models.PositiveIntegerField()),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("exit_code", models.IntegerField(null=True)),
                ("released", models.BooleanField(default=False)),
                (
                    "node",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.node"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
            ],
            options={
                "ordering": ["index"],
            },
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("gpu_milli", models.PositiveIntegerField()),
                ("memory_mib", models.PositiveIntegerField()),
                (
                    "device",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.device"),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
                (
                    "rank",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workloads.rank"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_collation="C",
                        default=functools.partial(gpuaas.common.ids.new_id, *("run",)),
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("gpu_milli", models.PositiveIntegerField()),
                ("limit_milli", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=gpuaas.common.clock.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("stop_asked_at", models.DateTimeField(null=True)),
                ("stop_by", models.DateTimeField(null=True)),
                ("stop_state", models.CharField(default="")),
                ("stop_reason", models.CharField(default="")),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
                (
                    "workload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workloads.workload"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="rank",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="ranks", to="workloads.run"
            ),
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rank_index", models.PositiveIntegerField()),
                (
                    "node",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.node"),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
                (
                    "workload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workloads.workload"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="History",
            fields=[
                (
                    "workload",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="workloads.workload",
                    ),
                ),
                ("step_ms", models.PositiveBigIntegerField(default=1000)),
                ("buckets", models.JSONField(default=list)),
                ("until_ms", models.BigIntegerField(default=0)),
                ("throughput_unit", models.CharField(default="")),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tenants.tenant"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="workload",
            index=models.Index(fields=["tenant", "-id"], name="workload_list_of_tenant"),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=models.Index(
                condition=models.Q(
                    (
                        "state__in",
                        [
                            gpuaas.protocol.workloads.State["FAILED"],
                            gpuaas.protocol.workloads.State["SUCCEEDED"],
                            gpuaas.protocol.workloads.State["TERMINATED"],
                        ],
                    ),
                    _negated=True,
                ),
                fields=["tenant", "-id"],
                name="workload_active_list",
            ),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=models.Index(
                condition=models.Q(("state", gpuaas.protocol.workloads.State["QUEUED"])),
                fields=["pool", "queued_at"],
                name="workload_queue_of_pool",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["tenant", "-id"], name="event_latest_of_tenant"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("ended_at", None)), fields=["tenant"], name="run_behind_used_gpus"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None)), fields=("workload",), name="run_one_at_a_time"
            ),
        ),
        migrations.AddIndex(
            model_name="rank",
            index=models.Index(condition=models.Q(("released", False)), fields=["node"], name="rank_held_on_node"),
        ),
        migrations.AddConstraint(
            model_name="workspace",
            constraint=models.UniqueConstraint(fields=("workload", "node"), name="workspace_once"),
        ),
    ]
