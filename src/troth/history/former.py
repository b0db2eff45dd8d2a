"""The series that no longer speak for their contract: of a server that it has dropped, or of stray data."""

from collections.abc import Collection, Sequence

from troth.checks.results import DATA
from troth.contract.model import Contract
from troth.history.reader import HistoryReader, Series
from troth.project.settings import Project


def former_series(
    history: HistoryReader, own: Sequence[Series], contract: Contract, project: Project
) -> dict[Series, str]:
    """Those of one contract's series that no longer count, each with the reason."""
    names = {server.name for server in (*contract.servers, *project.servers)}
    former = {
        each: "the contract no longer names this server" for each in own if _is_dropped(each, own, names)
    }
    others = [each for each in own if each.server != DATA and each.standing and each not in former]
    for each in own:
        is_stray = each.server == DATA and DATA not in names and bool(others)
        if is_stray and (_is_outlived(each, others) or len(history.runs(each, limit=2)) == 1):
            former[each] = "it was a run with --data, and the contract is tested elsewhere"
    return former


def _is_dropped(series: Series, own: Sequence[Series], names: Collection[str]) -> bool:
    """A dbt target was never named. Where that is not known, a series counts for as long as it is tested."""
    if series.server in (DATA, *names):
        return False
    if series.was_named is None:
        return _is_outlived(series, [each for each in own if each.server in names])
    return series.was_named


def _is_outlived(series: Series, others: Sequence[Series]) -> bool:
    return any(each.judged and (not series.judged or each.judged > series.judged) for each in others)
