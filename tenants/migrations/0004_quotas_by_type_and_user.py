from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0003_invitation_sender"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="guarantee",
            name="guarantee_once",
        ),
        migrations.AddField(
            model_name="guarantee",
            name="gpu_type",
            field=models.CharField(default=""),
        ),
        migrations.AddField(
            model_name="tenant",
            name="default_run_s",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="max_run_s",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="preemptible_by_default",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="type_limits_milli",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="tenant",
            name="user_limit_milli",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddConstraint(
            model_name="guarantee",
            constraint=models.UniqueConstraint(fields=("tenant", "pool", "gpu_type"), name="guarantee_once"),
        ),
    ]
