"""The audit's rules about rented nodes."""

RULES = {
    "Only preemptible work runs on spot nodes.": """
        SELECT format('%s ran on the spot node %s', w.id, n.name)
        FROM fleet_node n JOIN workloads_rank k ON k.node_id = n.id
            JOIN workloads_run r ON r.id = k.run_id JOIN workloads_workload w ON w.id = r.workload_id
        WHERE n.spot AND NOT w.preemptible""",
    "Every rented node in the fleet has a rental that is not being ended.": """
        SELECT format('Node %s has none', n.name) FROM fleet_node n
        WHERE n.rented_micros_per_hour IS NOT NULL AND NOT n.removed AND NOT EXISTS (
            SELECT FROM fleet_jointoken t JOIN clouds_rental r ON r.join_token_digest = t.token_digest
            WHERE t.used_by_id = n.id AND r.state IN ('launching', 'booting', 'serving'))""",
}
