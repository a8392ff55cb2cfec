from django.db import migrations

FORWARD = """
CREATE FUNCTION refuse_overbooking() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    device fleet_device;
BEGIN
    -- The lock makes a rival booking wait for this one's commit, after which its sums include it.
    SELECT * INTO device FROM fleet_device WHERE id = NEW.device_id FOR NO KEY UPDATE;
    IF (SELECT sum(gpu_milli) > 1000 OR sum(memory_mib) > device.memory_mib
        FROM workloads_booking WHERE device_id = device.id) THEN
        RAISE EXCEPTION 'GPU % would be overbooked', device.uuid USING ERRCODE = 'check_violation';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER no_overbooking AFTER INSERT OR UPDATE ON workloads_booking
    FOR EACH ROW EXECUTE FUNCTION refuse_overbooking();
"""


class Migration(migrations.Migration):
    dependencies = [("workloads", "0001_initial")]
    operations = [migrations.RunSQL([FORWARD], "DROP FUNCTION refuse_overbooking CASCADE")]
