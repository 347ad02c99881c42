import os

import pytest
from rig.demo import record_demo

PLUGINS = ("_pytest.", "xdist.")


@pytest.fixture(scope="module")
def demo_trace(tmp_path_factory):
    """A recording that ends in a crash, about which rig.demo knows the answer."""
    return record_demo(tmp_path_factory.mktemp("demo"))[0]


def shares_a_fixture(item):
    """Whether the test uses a fixture of ours that outlives it."""
    return any(
        definition.scope != "function" and not definition.func.__module__.startswith(PLUGINS)
        for definitions in item._fixtureinfo.name2fixturedefs.values()
        for definition in definitions
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests that share fixtures go to one worker, so that each is made once."""
    for item in items:
        if shares_a_fixture(item) and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def fail_if_skipped_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but this one was not: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))
