"""The demo, left to itself, runs slices and fractions and defragments a MIG card."""

from tests.rigs.stack import Stack


def test_the_demo_shows_slices_fractions_and_a_defragmentation():
    with Stack() as stack:
        operator = stack.client(stack.demo["operator_key"])
        research, product = (stack.client(stack.demo["tenants"][slug]) for slug in ("research", "product"))
        offers = research.get("offers").json()["results"]
        assert {each["isolation"] for each in offers} == {"whole", "mig", "shared"}

        def all_three():
            running = {job["name"]: job for job in operator.get("operator/workloads?state=running").json()["results"]}
            return "distil" in running and "wake-word" in running and "diarise" in running and running

        running = stack.wait_for(all_three, "a whole card's job to run beside the slices that made way", timeout_s=400)
        assert running["wake-word"]["preemptions"] or running["diarise"]["preemptions"]

        spec = {"kind": "job", "offer": "a100-40-1g.5gb", "command": ["sleep", "600"]}
        for api in (research, product):
            job = api.post("workloads", json=spec).raise_for_status().json()["id"]
            stack.wait_for(lambda api=api, job=job: api.get(f"workloads/{job}").json()["state"] == "running", "a slice")
        cards = [card for node in operator.get("operator/nodes").json()["results"] for card in node["devices"]]
        assert max(len({each["tenant"] for each in card["bookings"]}) for card in cards if card["mig_on"]) > 1
        assert stack.audit().returncode == 0
