import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0004_quotas_by_type_and_user"),
        ("workloads", "0002_no_overbooking"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="evicted_for",
            field=models.CharField(default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="out_of_time_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="workload",
            name="deadline",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="workload",
            name="forecast",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="workload",
            name="max_run_s",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="workload",
            name="preemptible",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="workload",
            name="preemptions",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="workload",
            name="priority",
            field=models.CharField(default="normal"),
        ),
        migrations.AddField(
            model_name="workload",
            name="ran_ms",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="workload",
            name="requeued",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="workload",
            name="resumable",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="workload",
            name="signature",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="workload",
            name="waited_ms",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="workspace",
            name="left_behind",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Lesson",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ran_ms", models.PositiveBigIntegerField()),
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
            options={
                "abstract": False,
            },
        ),
    ]
