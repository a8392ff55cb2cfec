"""The rest of a closed card is billed as a line of its own, to the oldest fraction on it."""

from datetime import timedelta

import pytest
from django.db.models.signals import post_init

from billing.models import UsageRecord
from tests.billing.exports.reading import body, micros, rows, total, workbook
from tests.billing.test_printing import assert_says, pages
from tests.rigs.books import APRIL, MARCH, MAY, UNIT, add_customer, close_march, lines
from tests.rigs.cloud import at_once
from tests.rigs.focus import validate
from tests.rigs.sharing import add_fraction_offer, add_sharing_node, add_slice_offer

HOUR_MS = 3_600_000
# A card's worth of quarters costs 4 an hour, and of halves 6.
QUARTER, HALF = "time-slicing-20000", "time-slicing-40000"


def open_shared_shop(cloud, gpus=1, **cards):
    cloud.travel_to(MARCH)
    node = add_sharing_node(cloud, gpus, memory_mib=80_000, **cards)
    add_fraction_offer(cloud, 20_000, price=UNIT), add_fraction_offer(cloud, 40_000, price=3 * UNIT)
    return node


@pytest.fixture
def node(cloud):
    return open_shared_shop(cloud)


@pytest.fixture
def acme(cloud, node):
    return add_customer(cloud)


def job(cloud, api, offer=QUARTER, **spec):
    return cloud.run(api, kind="job", command=["train"], offer=offer, **spec)


def unfilled(api):
    """Oldest first: who answered, for how much of the card, for how many hours, and at what cost."""
    found = sorted(api.list("usage"), key=lambda each: each["started_at"])
    return [
        (each["workload_id"], each["gpus"], each["elapsed_ms"] / HOUR_MS, each["cost_micros"] / UNIT)
        for each in found
        if each["meter"] == "unfilled" and each["elapsed_ms"]
    ]


def burn(api):
    return api.get("balance")["burn_micros_per_hour"] / UNIT


def test_the_oldest_fraction_answers_for_the_rest_as_others_come_and_go(cloud, node, acme):
    member = cloud.add_member("acme", "member")
    budget = acme.post("budgets", name="Theirs", amount_micros=100 * UNIT, member=member.user.email)["id"]
    first = job(cloud, acme)
    assert burn(acme) == 4
    cloud.pass_time(hours=1)
    second = job(cloud, member, HALF, cost_centre="vision")
    assert burn(acme) == 1 + 3 + 1
    cloud.pass_time(hours=1)
    third = job(cloud, acme)
    assert burn(acme) == 1 + 3 + 1
    cloud.pass_time(hours=1)
    node.exit(first), node.exit(third)
    assert burn(acme) == 6
    cloud.pass_time(hours=1)

    assert unfilled(acme) == [(first, 0.75, 1, 3), (first, 0.25, 1, 1), (second, 0.5, 1, 3)]
    assert [acme.workload(first)[name] for name in ("cost_micros", "billed_ms")] == [7 * UNIT, 3 * HOUR_MS]
    [theirs] = (each for each in acme.list("budgets") if each["id"] == budget)
    assert (theirs["spent_micros"], theirs["burn_micros_per_hour"]) == (12 * UNIT, 6 * UNIT)
    assert acme.get("costs?cost_centre=vision")["total_micros"] == 12 * UNIT
    node.exit(second)
    assert (burn(acme), acme.get("balance")["balance_micros"]) == (0, -20 * UNIT)


def test_nothing_is_unfilled_in_a_pool_of_trust_or_beside_a_slice(cloud):
    cloud.operator.patch("operator/pools/default", trusted=True)
    cloud.travel_to(MARCH)
    add_sharing_node(cloud, 2, mig=1)
    acme = add_customer(cloud)
    job(cloud, acme, add_fraction_offer(cloud, 20_390, price=UNIT))
    job(cloud, acme, add_slice_offer(cloud, "1g.10gb", price=UNIT))
    cloud.pass_time(hours=8)
    found = {each["unit"]: (each["gpus"], each["cost_micros"]) for each in acme.list("usage")}
    assert found == {"Fraction": (0.25, 8 * UNIT), "Slice": (0.125, 8 * UNIT)}
    assert acme.get("costs")["gpu_ms"] == 3 * HOUR_MS


def test_a_fraction_that_is_still_starting_fills_nothing(cloud, node, acme):
    first = job(cloud, acme)
    second = acme.submit(offer=HALF)
    cloud.schedule()
    cloud.pass_time(minutes=15)
    assert burn(acme) == 4
    node.exit(second, None)
    assert unfilled(acme) == [(first, 0.75, 0.25, 0.75)]


def test_late_reports_move_what_was_posted_already(cloud, node, acme):
    first = job(cloud, acme)
    cloud.pass_time(hours=1)
    second = job(cloud, acme, HALF)
    cloud.pass_time(hours=4)
    node.exit(second, age_ms=2 * HOUR_MS)
    assert unfilled(acme) == [(first, 0.75, 1, 3), (first, 0.25, 2, 2), (first, 0.75, 2, 6)]
    cloud.pass_time(hours=2)
    node.exit(first, age_ms=5 * HOUR_MS)
    assert unfilled(acme) == [(first, 0.75, 1, 3), (first, 0.25, 1, 1), (second, 0.5, 1, 3)]
    assert acme.get("balance")["balance_micros"] == -15 * UNIT


def test_what_was_posted_and_proves_untrue_is_on_no_invoice(cloud, node, acme):
    first, second = job(cloud, acme), acme.submit(offer=HALF)
    cloud.schedule()
    cloud.pass_time(hours=2)
    assert "Unfilled beside" in acme.list("ledger")[0]["memo"] + acme.list("ledger")[1]["memo"]
    node.start(second, age_ms=2 * HOUR_MS)
    node.exit(first), node.exit(second)
    assert [amount / UNIT for _, amount in lines(close_march(cloud, acme))] == [2, 6, 2]


def test_the_next_oldest_takes_over_when_a_grace_period_ends(cloud, node, acme):
    first, second = job(cloud, acme, grace_s=36), job(cloud, acme, HALF)
    acme.delete(f"workloads/{first}")
    assert (burn(acme), len(acme.list("usage"))) == (5, 3)
    cloud.clock.advance(seconds=72)
    assert (burn(acme), unfilled(acme)) == (6, [(first, 0.25, 0.01, 0.01), (second, 0.5, 0.01, 0.03)])
    node.exit(first, 137)
    assert (burn(acme), unfilled(acme)) == (6, [(first, 0.25, 0.01, 0.01), (second, 0.5, 0.01, 0.03)])


def test_a_lost_nodes_card_is_billed_to_its_last_report_until_it_returns(cloud, node, acme):
    first, _ = job(cloud, acme), job(cloud, acme)
    cloud.pass_time(hours=1)
    node.silent = True
    cloud.pass_time(hours=3)
    assert (burn(acme), unfilled(acme)) == (0, [(first, 0.5, 1, 2)])
    node.report()
    assert (burn(acme), unfilled(acme)) == (4, [(first, 0.5, 4, 8)])


def test_a_renewed_price_keeps_the_oldest_in_its_place(cloud, node, acme):
    first = job(cloud, acme)
    cloud.pass_time(hours=1)
    job(cloud, acme, HALF)
    for offer in (QUARTER, HALF):
        cloud.operator.patch(f"operator/offers/{offer}", price_micros_per_hour=2 * UNIT)
    cloud.pass_time(days=30, hours=2)
    assert unfilled(acme) == [(first, 0.75, 1, 3), (first, 0.25, 719, 719), (first, 0.25, 3, 6)]


def test_a_committed_gpu_covers_a_closed_card_whole(cloud, node, acme):
    term = {"gpus": 1, "price_micros_per_hour": UNIT, "ends_at": MAY.isoformat()}
    cloud.operator.post("operator/tenants/acme/commitments", gpu_type="h100", **term)
    first = job(cloud, acme)
    cloud.pass_time(hours=1)
    second = job(cloud, acme, HALF)
    cloud.pass_time(hours=3)
    node.exit(first, age_ms=2 * HOUR_MS)
    assert (burn(acme), [acme.workload(each)["cost_micros"] for each in (first, second)]) == (1, [0, 0])
    focus = rows(acme, "usage?format=focus")
    used = [row for row in focus if row["CommitmentDiscountStatus"] == "Used"]
    assert total(used, "EffectiveCost") == total(focus, "BilledCost") == 4 * UNIT
    assert f"{HALF}, 50% of a shared card left unfilled, covered by a commitment" in {
        row["ChargeDescription"] for row in used
    }


def test_funds_must_carry_each_fraction_alone_on_a_card(cloud, node):
    api = cloud.add_tenant("thin", credit_micros=UNIT // 10)
    api.submit(offer=QUARTER)
    refusal = api.refusal("POST", "workloads", {"offer": QUARTER})
    assert "takes $0.13 for 60 seconds" in refusal["detail"]


def test_it_is_a_line_of_its_own_on_every_document(cloud, node, acme):
    first = job(cloud, acme)
    cloud.pass_time(hours=1)
    second = job(cloud, acme)
    cloud.pass_time(hours=2)
    node.exit(first), node.exit(second)
    invoice = close_march(cloud, acme)
    half, most = (f"{QUARTER}, {percent}% of a shared card left unfilled" for percent in (50, 75))
    assert lines(invoice) == [(f"{QUARTER}, on demand", 5 * UNIT), (half, 4 * UNIT), (most, 3 * UNIT)]
    [entry] = acme.list(f"invoices/{invoice['id']}/lines/2")
    assert (entry["workload_id"], entry["exact_micros"]) == (first, 4 * UNIT)
    assert_says(" ".join(pages(acme, invoice)), half, "In hours of one fraction of a GPU 5.0000 $1.00 $5.00")

    groups = acme.get("costs?group_by=offer&starts_on=2031-03-01")["groups"]
    assert [(each["name"], each["total_micros"], each["gpu_ms"] / HOUR_MS) for each in groups] == [
        (f"Unfilled beside {QUARTER}", 7 * UNIT, 1.75),
        (QUARTER, 5 * UNIT, 1.25),
    ]
    assert acme.get(f"costs?offer={groups[0]['key']}&starts_on=2031-03-01")["total_micros"] == 7 * UNIT
    charges = [row for row in rows(acme, "export?dataset=charges") if row["meter"] == "unfilled"]
    assert (total(charges, "cost"), total(charges, "gpu_hours")) == (7 * UNIT, 1.75 * UNIT)
    heads, *cells = workbook(body(acme.request("GET", "usage?format=xlsx"))).active.values
    assert sorted(row[heads.index("gpus")] for row in cells if "unfilled" in row) == [0.5, 0.75]
    focus = {row["ChargeDescription"]: row for row in rows(acme, "usage?format=focus")}
    assert (micros(focus[half]["BilledCost"]), focus[half]["PricingUnit"]) == (4 * UNIT, "Card-Hours")
    failed = validate(body(acme.request("GET", "usage?format=focus"))).failed
    assert {rule.partition("-")[0] for rule in failed} <= {"InvoiceId"}


def test_a_report_after_the_close_is_settled_on_the_next_invoice(cloud, node, acme):
    cloud.travel_to(APRIL - timedelta(hours=2))
    first, second = job(cloud, acme), job(cloud, acme, HALF)
    assert close_march(cloud, acme)["net_micros"] == 10 * UNIT
    node.exit(first, age_ms=HOUR_MS), node.exit(second)
    cloud.travel_to(MAY)
    cloud.close_month("2031-04")
    april = acme.list("invoices")[0]
    assert [amount / UNIT for _, amount in lines(april)] == [-1, -1, 3]
    assert lines(april)[2][0] == f"{HALF}, 50% of a shared card left unfilled (late, for March 2031)"


def test_fractions_that_end_at_once_leave_nothing_open(committing_cloud):
    cloud = committing_cloud
    node, acme = open_shared_shop(cloud), add_customer(cloud)
    jobs = [job(cloud, acme) for _ in range(4)]
    cloud.pass_time(hours=5)
    at_once(cloud.sweep, *(lambda n=n: node.exit(jobs[n], age_ms=(4 - n) * HOUR_MS) for n in range(4)))
    assert unfilled(acme) == [(jobs[1], 0.25, 1, 1), (jobs[2], 0.5, 1, 2), (jobs[3], 0.75, 1, 3)]
    assert (burn(acme), acme.get("balance")["balance_micros"]) == (0, -16 * UNIT)


def test_the_records_read_do_not_grow_with_the_fractions_that_came_and_went(cloud, node, acme):
    def records_read():
        read = []
        post_init.connect(note := lambda instance, **_: read.append(instance), sender=UsageRecord)
        cloud.clock.advance(minutes=3)
        node.report()
        neighbour = job(cloud, acme, HALF)
        cloud.clock.advance(minutes=3)
        node.exit(neighbour)
        cost_micros = acme.workload(first)["cost_micros"]
        post_init.disconnect(note, sender=UsageRecord)
        return len(read), cost_micros

    first = job(cloud, acme)
    counts, costs = zip(*(records_read() for _ in range(5)), strict=True)
    assert len(set(counts[1:])) == 1
    assert costs == tuple(number * (4 + 2) * UNIT // 20 for number in range(1, 6))
