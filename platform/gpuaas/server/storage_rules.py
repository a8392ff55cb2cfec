"""The audit's rules about volumes and mounts."""

# Each rank that has not been asked to stop, with its workload and its node.
_AT_WORK = """
    workloads_run r JOIN workloads_workload w ON w.id = r.workload_id AND r.ended_at IS NULL AND r.stop_by IS NULL
    JOIN workloads_rank k ON k.run_id = r.id"""

RULES = {
    "A node's volumes fit its room for them.": """
        SELECT format('Node %s has %s MiB, and volumes of %s', n.name, n.volume_mib, sum(v.size_gib) * 1024)
        FROM storage_volume v JOIN fleet_node n ON n.id = v.node_id
        GROUP BY n.id HAVING sum(v.size_gib) * 1024 > n.volume_mib""",
    "A volume is lost exactly when its node is gone, and is never on a spot node.": """
        SELECT format('%s is %s, on node %s', v.id, v.state, n.name)
        FROM storage_volume v LEFT JOIN fleet_node n ON n.id = v.node_id
        WHERE (v.state = 'lost') <> coalesce(n.removed, false) OR n.spot""",
    "A workload runs where its volumes are.": f"""
        SELECT format('%s runs on %s without its volume %s', w.id, k.node_id, named.name)
        FROM {_AT_WORK}, jsonb_object_keys(w.volumes) AS named (name)
        WHERE NOT EXISTS (
            SELECT FROM storage_volume v JOIN storage_volumetype t ON t.id = v.type_id
            WHERE (v.tenant_id, v.name, v.state) = (w.tenant_id, named.name, 'ready') AND v.placed
              AND (t.source IS NOT NULL OR v.node_id = k.node_id))""",
    "A workload has only the mounts that are granted to its tenant.": f"""
        SELECT format('%s runs with the mount %s', w.id, named.name)
        FROM {_AT_WORK}, jsonb_object_keys(w.mounts) AS named (name)
        WHERE NOT EXISTS (SELECT FROM storage_mountgrant WHERE (tenant_id, mount_id) = (w.tenant_id, named.name))""",
    "A volume is billed for its size from its creation, without gaps, until it is deleted or lost.": """
        SELECT format('%s is %s, and is billed for %s GiB from %s',
                      coalesce(v.id, u.reference), coalesce(v.state, 'gone'), coalesce(u.gib, 0), u.first)
        FROM storage_volume v FULL JOIN (
            SELECT reference, min(started_at) AS first, sum(ended_at - started_at) AS length,
                   max(coalesce(ended_at, started_at)) AS last, max(units) FILTER (WHERE ended_at IS NULL) AS gib,
                   max(price_micros_per_hour) FILTER (WHERE ended_at IS NULL) AS price
            FROM billing_usagerecord WHERE meter = 'storage' GROUP BY reference
        ) u ON u.reference = v.id
        WHERE u.length <> u.last - u.first OR (v.id IS NOT NULL AND u.first IS DISTINCT FROM v.created_at)
           OR CASE WHEN v.state = 'ready' THEN (u.gib, u.price) IS DISTINCT FROM (v.size_gib, v.price_micros_per_hour)
                   ELSE u.gib IS NOT NULL END""",
}
