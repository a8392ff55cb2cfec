"""The audit's rules for what may be on one GPU."""

RULES = {
    "No GPU is overbooked.": """
        SELECT format('GPU %s is booked for %s thousandths and %s MiB', d.uuid, sum(b.gpu_milli), sum(b.memory_mib))
        FROM workloads_booking b JOIN fleet_device d ON d.id = b.device_id
        GROUP BY d.id HAVING sum(b.gpu_milli) > 1000 OR sum(b.memory_mib) > d.memory_mib""",
    "No two tenants share a GPU, except through MIG or in a pool of mutual trust.": """
        SELECT format('GPU %s has %s tenants', d.uuid, count(DISTINCT b.tenant_id))
        FROM workloads_booking b JOIN fleet_device d ON d.id = b.device_id
            JOIN fleet_node n ON n.id = d.node_id JOIN fleet_pool p ON p.id = n.pool_id
        GROUP BY d.id, p.id
        HAVING count(DISTINCT b.tenant_id) > 1 AND NOT p.trusted AND bool_or(b.sharing <> 'mig')""",
    "Each MIG slice is in a place that its card allows, and has it to itself.": """
        SELECT format('GPU %s has a %s at %s', d.uuid, b.mig_profile, b.mig_start)
        FROM workloads_booking b JOIN fleet_device d ON d.id = b.device_id
        WHERE b.sharing = 'mig' AND (
            (d.mig_profiles -> b.mig_profile -> 'starts' @> to_jsonb(b.mig_start)) IS NOT TRUE
            OR EXISTS (
                SELECT FROM workloads_booking o WHERE o.device_id = d.id AND o.id <> b.id AND (o.sharing <> 'mig'
                    OR int4range(o.mig_start, o.mig_start + o.mig_size)
                        && int4range(b.mig_start, b.mig_start + b.mig_size))))""",
    "A rank that has RDMA devices has its node to itself.": """
        SELECT format('%s shares its node with %s', k.id, o.id)
        FROM workloads_rank k JOIN workloads_rank o ON o.node_id = k.node_id AND o.tenant_id <> k.tenant_id
        WHERE k.rdma AND NOT k.released AND NOT o.released""",
}
