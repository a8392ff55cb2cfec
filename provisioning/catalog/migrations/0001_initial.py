import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="GpuType",
            fields=[
                ("id", models.CharField(primary_key=True, serialize=False)),
                ("name", models.CharField()),
                ("model", models.CharField(unique=True)),
                ("memory_mib", models.PositiveIntegerField()),
            ],
            options={
                "verbose_name": "GPU type",
            },
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                ("id", models.CharField(primary_key=True, serialize=False)),
                ("name", models.CharField()),
                ("description", models.CharField()),
                ("kind", models.CharField()),
                ("image", models.CharField()),
                ("command", models.JSONField(default=list)),
                ("env", models.JSONField(default=dict)),
                ("position", models.PositiveIntegerField(default=100)),
            ],
        ),
        migrations.CreateModel(
            name="Offer",
            fields=[
                ("id", models.CharField(primary_key=True, serialize=False)),
                ("name", models.CharField()),
                ("isolation", models.CharField(default="whole")),
                ("gpu_milli", models.PositiveIntegerField(default=1000)),
                ("cpu_milli", models.PositiveIntegerField()),
                ("memory_mib", models.PositiveIntegerField()),
                ("disk_mib", models.PositiveIntegerField()),
                ("price_micros_per_hour", models.PositiveBigIntegerField(null=True)),
                ("state", models.CharField()),
                (
                    "gpu_type",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="catalog.gputype"
                    ),
                ),
            ],
        ),
    ]
