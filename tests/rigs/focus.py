"""The FinOps Foundation's validator. It needs Python 3.12 and an old NumPy, so it has an environment of its own:

    .venv/bin/python -m gpuaas.server.launcher.conda .venv/focus python=3.12 pip
    .venv/focus/bin/python -m pip install focus-validator==2.2.1 'pyarrow<22'

It is looked for in the folder named by GPUAAS_TEST_FOCUS_PREFIX, else in `.venv/focus`.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

_PREFIX = Path(os.environ.get("GPUAAS_TEST_FOCUS_PREFIX") or Path(__file__).parents[2] / ".venv/focus").absolute()
_PATIENCE_S = 300  # for a loaded machine; no test measures time with it
_VERDICT = re.compile(r"^\S+ (\S+): (PASS|FAIL)\b(.*)$", re.MULTILINE)
_ONLY_SUMS_UP = re.compile(
    r"AND failed - failed child rules|OR failed - all child rules failed: \[model_rule_reference"
)


@dataclass(frozen=True)
class Report:
    passed: set[str]
    failed: set[str]  # without the rules that fail only because one of these does


def validate(data: bytes, features: Sequence[str] = ()) -> Report:
    """Skips the test where there is no validator. Each of `features` turns on the rules that depend on it."""
    program = _PREFIX / "bin/focus-validator"
    if not program.exists():
        pytest.skip(f"The FOCUS validator is not installed: {program} is missing (see tests/rigs/focus.py)")
    criteria = ["--applicability-criteria", ",".join(features)] if features else []
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "focus.csv")).write_bytes(data)
        # It opens its list of currencies relative to the working directory.
        Path(folder, "focus_validator").symlink_to(next(_PREFIX.glob("lib/*/site-packages/focus_validator")))
        command = [program, "--data-file", path, "--validate-version", "1.2", "--block-download", *criteria]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_PATIENCE_S)
    # It exits 0 when rules fail, so only its report counts.
    counts = re.search(r"Pass: (\d+) \| Fail: (\d+)", done.stdout)
    assert counts, done.stdout + done.stderr
    verdicts = _VERDICT.findall(done.stdout)
    assert len(verdicts) == int(counts[1]) + int(counts[2]), done.stdout
    return Report(
        passed={rule for rule, verdict, _ in verdicts if verdict == "PASS"},
        failed={rule for rule, verdict, why in verdicts if verdict == "FAIL" and not _ONLY_SUMS_UP.search(why)},
    )
