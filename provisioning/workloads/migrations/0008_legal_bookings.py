from importlib import import_module

from django.db import migrations

FORWARD = """
CREATE OR REPLACE FUNCTION refuse_overbooking() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    device fleet_device;
    booked record;
    layout jsonb;
    fault text;
BEGIN
    -- The lock makes a rival booking wait for this one's commit, after which its sums include it.
    SELECT * INTO device FROM fleet_device WHERE id = NEW.device_id FOR NO KEY UPDATE;
    SELECT sum(gpu_milli) AS milli, sum(memory_mib) AS mib, count(DISTINCT tenant_id) AS tenants,
           count(DISTINCT (sharing, closed_for)) AS circles,
           count(*) FILTER (WHERE mig_start < NEW.mig_start + NEW.mig_size AND NEW.mig_start < mig_start + mig_size)
               AS in_its_place
        INTO booked FROM workloads_booking WHERE device_id = device.id;
    layout := device.mig_profiles -> NEW.mig_profile;
    IF booked.milli > 1000 OR booked.mib > device.memory_mib THEN
        fault := 'be overbooked';
    ELSIF booked.circles > 1 OR device.mig_on <> (NEW.sharing = 'mig') THEN
        fault := 'be shared in two ways';
    ELSIF NEW.sharing = 'mig' THEN
        IF (booked.in_its_place = 1 AND layout -> 'starts' @> to_jsonb(NEW.mig_start)
            AND layout -> 'size' = to_jsonb(NEW.mig_size)) IS NOT TRUE THEN
            fault := 'have an illegal MIG layout';
        END IF;
    ELSIF booked.tenants > 1 THEN
        IF NOT (SELECT p.trusted FROM fleet_node n JOIN fleet_pool p ON p.id = n.pool_id WHERE n.id = device.node_id)
        THEN
            fault := 'have two tenants';
        END IF;
    END IF;
    IF fault IS NOT NULL THEN
        RAISE EXCEPTION 'GPU % would %', device.uuid, fault USING ERRCODE = 'check_violation';
    END IF;
    RETURN NULL;
END $$;
"""
BEFORE = import_module("provisioning.workloads.migrations.0002_no_overbooking").FORWARD


class Migration(migrations.Migration):
    dependencies = [("workloads", "0007_sharing"), ("fleet", "0005_sharing")]
    operations = [migrations.RunSQL([FORWARD], ["DROP FUNCTION refuse_overbooking CASCADE", BEFORE])]
