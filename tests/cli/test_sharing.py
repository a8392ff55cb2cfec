"""Against a scripted server: slices, fractions, choices and profiles."""

import json

import pytest

from gpuaas.protocol.catalog import Offer
from gpuaas.protocol.sizing import Measure, Sizing
from gpuaas.protocol.workloads import Quote
from tests.client.scripted import least, page, reply, workload

FRACTION = least(Offer) | {"id": "quarter", "isolation": "shared", "sharing": "mps", "gpu_memory_mib": 20_480}
FRACTION |= {"isolation_note": "A fault can end the others.", "price_micros_per_hour": 800_000}
WHOLE = least(Offer) | {"id": "h100", "isolation": "whole", "price_micros_per_hour": 3_000_000}
QUOTE = least(Quote) | {"offer": "quarter", "currency": "USD", "total_micros_per_hour": 800_000}
CHOICES = [
    {"offer": "quarter", "total_micros_per_hour": 800_000, "speed": 0.4, "measured": True},
    {"offer": "h100", "total_micros_per_hour": 3_000_000, "speed": 1, "measured": False},
]
SIZING = least(Sizing) | {"prefer": "cheapest", "choices": CHOICES, "reason": "It needs 20 GiB."}


@pytest.fixture(autouse=True)
def in_dollars(monkeypatch):
    for command in ("prices", "profile", "status"):
        monkeypatch.setattr(f"gpuaas.cli.commands.{command}.currency_of", lambda cloud: "USD")


def test_whole_gpus_are_listed_first_and_each_isolation_is_explained(gpuaas, server):
    server.script += [page(FRACTION, WHOLE)]
    result = gpuaas("offers")
    _, whole, fraction = result.out.splitlines()
    assert whole.startswith("h100")
    assert "shared (mps)  20 GiB" in fraction
    assert "A fault can end the others." in result.err


@pytest.mark.parametrize(
    ("gpus", "micros", "told"),
    [
        (0.75, 2_400_000, ["$2.40 an hour more, for the 75% of its card", "adds $3.20 an hour to your bill now"]),
        (0.5, -800_000, ["$0.80 an hour less", "adds $0.00 an hour to your bill now"]),
    ],
)
def test_the_unfilled_part_is_told_before_the_question(gpuaas, server, gpus, micros, told):
    unfilled = {"gpus": gpus, "micros_per_hour": micros, "most_micros_per_hour": 2_400_000}
    server.script += [reply(QUOTE | {"unfilled": unfilled}), page(FRACTION)]
    result = gpuaas("launch", "--offer", "quarter")
    assert result.status == 2
    for words in [*told, "at most $3.20", "1 GPU more in use", "A fault can end the others."]:
        assert words in result.err


def test_a_choice_that_was_asked_for_is_shown_and_left_open(gpuaas, server):
    server.script += [reply(QUOTE | {"sizing": SIZING | {"gpu_memory": "20GiB"}}), page(), reply(workload())]
    told = gpuaas("launch", "-y", "-d", "--gpu-memory", "20GiB").err
    assert json.loads(server.requests[2].body) == {"gpu_memory": "20GiB"}
    assert "Choice 1   quarter: up to $0.80 an hour, at 40% of the best speed (measured)" in told
    assert "Choice 2   h100: up to $3.00 an hour, at 100% of the best speed (estimated)" in told


def test_a_long_list_of_choices_keeps_the_one_that_is_held_and_the_highest_price(gpuaas, server):
    choices = [CHOICES[0] | {"offer": f"o{n}", "total_micros_per_hour": n * 1_000_000} for n in range(1, 10)]
    server.script += [reply(QUOTE | {"offer": "o7", "sizing": SIZING | {"choices": choices}}), page()]
    told = gpuaas("launch", "--prefer", "cheapest").err
    assert "* Choice 7   o7" in told
    assert "o6" not in told
    assert "3 more, at up to $9.00 an hour" in told


def test_a_fraction_is_described_as_one(gpuaas, server):
    shared = workload(isolation="shared", gpu_memory_mib=20_480, closes_card=True, sizing=SIZING)
    server.script += [reply(shared), page({"id": 1, "at": shared["created_at"], "state": "queued", "reason": ""})]
    shown = gpuaas("show", shared["id"]).out
    for words in ("20 GiB fraction", "plus the unfilled part", "It needs 20 GiB."):
        assert words in shown


def test_a_profile_labels_what_is_simulated_or_unknown_and_suggests(gpuaas, server):
    measure = least(Measure) | {"offer": "h100", "simulated": True, "peak_memory_mib": 6000, "utilization_percent": 12}
    cheaper = {"offer": "slice", "total_micros_per_hour": 450_000, "saving_percent": 85, "reason": "It is small."}
    server.script += [reply(workload()), reply({"measures": [measure], "suggestion": cheaper})]
    _, row, _, advice = gpuaas("profile", workload()["id"]).out.splitlines()
    assert row.split() == ["h100", "(simulated)", "1", "12%", "unknown", "5.9", "GiB"]
    assert advice.endswith("--offer slice, at $0.45 an hour, saves 85%. It is small.")


def test_a_ceiling_in_a_spec_file_is_not_taken_for_whole_units(gpuaas):
    result = gpuaas("apply", "--check", "-f", "-", stdin="gpu_memory: auto\nmax_price_micros_per_hour: 2.0\n")
    assert "<stdin>:2: max_price_micros_per_hour: It is in millionths. For 2.0, write 2000000." in result.err
