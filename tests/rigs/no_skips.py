"""With GPUAAS_TEST_NO_SKIPS=1 a skip is a failure: where every tool is installed, a skip hides a broken set-up."""

import os

import pytest


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("GPUAAS_TEST_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"GPUAAS_TEST_NO_SKIPS=1 forbids this skip. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
