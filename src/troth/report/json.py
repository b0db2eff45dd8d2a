"""Runs as JSON, with datacontract-cli's fields and ours beside them, and as the body of `--publish`."""

import hashlib
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from troth.base.errors import TrothError
from troth.base.findings import Span
from troth.base.version import __version__
from troth.checks.memory import Reading
from troth.checks.model import Gap, Promise
from troth.checks.results import Outcome, Run
from troth.report.findings import finding_as_json
from troth.report.terminal import remedy

FORMAT_VERSION = 1
_PLATFORM = "https://api.entropy-data.com"
_TIMEOUT = 30

Json = dict[str, Any]


def runs(runs: Sequence[Run]) -> Json | list[Json]:
    return run(runs[0]) if len(runs) == 1 else [run(each) for each in runs]


def run(run: Run) -> Json:
    id = _uuid(run.path, run.server, run.started.isoformat())
    logs = [
        ("ERROR", run.error),
        *(("WARN", f.message) for f in run.findings),
        *(("INFO", note) for note in run.notes),
    ]
    return {
        "formatVersion": FORMAT_VERSION,
        "trothVersion": __version__,
        "runId": id,
        "dataContractId": run.contract_id,
        "dataContractVersion": run.contract_version,
        "location": run.path,
        "server": run.server,
        "filters": dict(run.filters) or None,
        "asOf": run.as_of.isoformat(),
        "timestampStart": run.started.isoformat(),
        "timestampEnd": run.finished.isoformat(),
        "result": run.result,
        "dryRun": run.dry_run,
        "error": run.error,
        "rowsRead": run.rows_read,
        "tables": list(map(_reading, run.readings)),
        "counts": dict(run.counts) | {"deselected": run.deselected},
        "checks": [_check(outcome, id) for outcome in run.outcomes],
        "gaps": [gap(each) for each in run.gaps],
        "findings": [finding_as_json(finding) for finding in run.findings],
        "upstreamFailures": [
            {
                "model": each.table,
                "upstreamModel": each.upstream_table,
                "dataContractId": each.contract_id,
                "location": each.path,
            }
            for each in run.upstream_failures
        ],
        "queries": list(run.queries),
        "logs": [
            {"level": level, "message": message, "timestamp": run.finished.isoformat()}
            for level, message in logs
            if message
        ],
    }


def _reading(reading: Reading) -> Json:
    whole = reading.read_whole
    return {
        "model": reading.table,
        "rows": reading.rows,
        "rowsRead": reading.rows_read,
        "lastFullRead": None if whole is None else datetime.fromtimestamp(whole, UTC).isoformat(),
    }


def _check(outcome: Outcome, run_id: str) -> Json:
    promise = outcome.promise
    share = outcome.bad_rows / outcome.rows if outcome.bad_rows is not None and outcome.rows else None
    diagnostics = {
        "expected": outcome.expected,
        "actual": outcome.found,
        "value": _number(outcome.observed),
        "row_count": outcome.rows,
        "failed_rows": outcome.bad_rows,
        "failed_fraction": share,
    }
    return {
        "id": _uuid(run_id, promise.key),
        **_promise(promise),
        "name": promise.description or f"{promise.subject or 'The contract'}: expects {outcome.expected}",
        "engine": "troth",
        "language": "sql" if outcome.sql else None,
        "implementation": outcome.sql,
        "result": outcome.status,
        "reason": outcome.reason,
        "hint": outcome.hint,
        "diagnostics": {name: value for name, value in diagnostics.items() if value is not None},
        "failedSamples": [dict(row) for row in outcome.samples] or None,
    }


def gap(gap: Gap) -> Json:
    return {
        **_promise(gap.promise),
        "kind": gap.kind,
        "reason": gap.reason,
        "blocks": gap.blocks,
        "hint": remedy(gap),
        "rule": gap.rule,
    }


def _promise(promise: Promise) -> Json:
    return {
        "key": promise.key,
        "category": promise.category,
        "type": promise.type,
        "model": promise.table,
        "field": promise.column,
        "qualityId": promise.quality_id,
        "tags": list(promise.tags) or None,
        "dimension": promise.dimension,
        "location": _location(promise.span),
    }


def _location(span: Span) -> Json:
    return {"path": span.path, "line": span.line, "column": span.column}


def _number(value: Decimal | None) -> int | float | None:
    if value is None or not value.is_finite():
        return None
    return int(value) if value == value.to_integral_value() else float(value)


def _uuid(*parts: str | None) -> str:
    """An id that is derived, so that every report of one run gives it the same."""
    return str(uuid.UUID(bytes=hashlib.sha256(repr(parts).encode()).digest()[:16], version=4))


def publish(finished: Run, url: str, verify: bool, environment: Mapping[str, str]) -> None:
    """Post a run as datacontract-cli does. The platform's key goes to the platform alone."""
    import httpx

    body = _without_nulls(run(finished))
    body["id"] = body["runId"]
    body["checks"] = [_with_totals(check) for check in body["checks"] if check["result"] != "skipped"]
    try:
        target = httpx.URL(url)
        platform = httpx.URL(environment.get("ENTROPY_DATA_HOST") or _PLATFORM)
        key = environment.get("ENTROPY_DATA_API_KEY")
        trusted = (target.scheme, target.host, target.port) == (platform.scheme, platform.host, platform.port)
        headers = {"x-api-key": key} if key and trusted else {}
        response = httpx.post(target, json=body, headers=headers, verify=verify, timeout=_TIMEOUT)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise TrothError("--publish needs a URL that starts with https:// or http://.") from None
    except (httpx.HTTPError, UnicodeError) as error:
        # Only the host is named, since the rest of a webhook's address is often its secret.
        reason = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
        raise TrothError(f"Cannot publish to {target.host}: {reason}.") from None
    if not response.is_success:
        hint = (
            "Set ENTROPY_DATA_API_KEY, and ENTROPY_DATA_HOST if self-hosted."
            if response.status_code in (401, 403)
            else None
        )
        raise TrothError(
            f"Cannot publish to {target.host}: it answered {response.status_code} {response.reason_phrase}.",
            hint,
        )


def _with_totals(check: dict[str, Any]) -> dict[str, Any]:
    totals = {
        "failedNumber": check["diagnostics"].get("failed_rows"),
        "totalNumber": check["diagnostics"].get("row_count"),
    }
    return check | {name: total for name, total in totals.items() if total is not None}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
