"""The conformance cases on every other engine give the results that the support table shows."""

import zlib
from collections import Counter

import pytest

from tests.conformance import carry, comparisons, warehouses

pytestmark = [pytest.mark.conformance, pytest.mark.slow]

RECORD = "If the change is meant, run `make conformance ARGS='ENGINE --record'`."


def _one_in_eight(case):
    return zlib.crc32(case.id.encode()) % 8 == 0


@pytest.mark.parametrize("name", warehouses.names())
def test_results_are_as_recorded(name):
    try:
        module = warehouses.module(name)
        is_costly = getattr(module, "COSTLY", False)
        with module.local() as warehouse:
            cases = (carry.covering if is_costly else carry.cases)(warehouse.flavor)
            chosen = {case.id for case in cases[:: getattr(module, "STRIDE", 1)]}
            results = list(
                carry.results(name, warehouse, lambda case: case.id in chosen, in_dbt=_one_in_eight)
            )
            comparisons.check(warehouse)  # here, since a server takes longer to start than these to run
    except warehouses.Missing as missing:
        pytest.skip(str(missing))

    wrong = [f"{result.case.id}: {result.why}" for result in results if result.kind == carry.WRONG]
    assert not wrong, "\n".join(wrong)
    found, recorded = carry.summary(name, results), carry.recorded(name)
    for promise, counts in found["promises"].items():
        assert Counter(counts) <= Counter(recorded["promises"].get(promise)), f"{promise}: {RECORD}"
    assert is_costly or found == recorded, RECORD
