from django.db import migrations, models

import gpuaas.common.clock
import gpuaas.common.encrypted


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="OutgoingMail",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("recipient", models.CharField()),
                ("subject", models.CharField()),
                ("body", gpuaas.common.encrypted.EncryptedJSONField()),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=gpuaas.common.clock.now)),
            ],
        ),
        migrations.CreateModel(
            name="StoredReply",
            fields=[
                ("key_digest", models.CharField(primary_key=True, serialize=False)),
                ("body_digest", models.CharField()),
                ("reply", models.TextField(default="")),
                ("created_at", models.DateTimeField(db_index=True, default=gpuaas.common.clock.now)),
            ],
        ),
        migrations.CreateModel(
            name="Fact",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField()),
                ("subject_id", models.CharField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("kind", "subject_id"), name="fact_pending_once")],
            },
        ),
    ]
