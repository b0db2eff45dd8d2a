"""Pushing a contract's tables, test cases and verdict. Only what differs in the catalog is written."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from troth.base.text import first_few
from troth.checks.model import Gap, gap
from troth.contract.model import Table
from troth.history.file import HistoryFile
from troth.history.records import TrackRecord, read_records
from troth.openmetadata import columns, document, marks
from troth.openmetadata.cases import Case, CaseSpec, TableCases
from troth.openmetadata.catalog import CASES, CONTRACTS
from troth.openmetadata.client import Session, named
from troth.openmetadata.columns import table_type
from troth.openmetadata.model import CatalogTable, Json, LeftOut, milliseconds
from troth.openmetadata.plan import Job, Plan
from troth.report.terminal import VERDICTS
from troth.sql.assumed import type_of
from troth.sql.flavors.postgres import POSTGRES

CASE_RESULTS = f"{CASES}/testCaseResults"

_STATUSES = {"passed": "Success", "warning": "PartialSuccess", "failed": "Failed", "error": "Aborted"}
_QUEUED = "Queued"


@dataclass(frozen=True)
class PushedTable:
    """A table whose test cases and contract are now in the catalog."""

    job: Job
    table: CatalogTable
    cases: Sequence[Case]
    contract: Json


@dataclass
class ContractPusher:
    """The contracts' part of a push, which keeps what it has pushed and what it left out."""

    plan: Plan
    pushed: list[PushedTable] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def session(self) -> Session:
        return self.plan.catalog.session

    def create_tables(self, job: Job) -> None:
        """Create the missing tables. All contracts do so first, as a test case may read another's."""
        assert job.server
        catalog, flavor = self.plan.catalog, self.plan.placement.flavor(job.server)
        for table, place in job.places.items():
            if not (catalog.find(place) or self.plan.why_optional(job) or self.plan.why_unplaced(job, table)):
                described = [
                    # An engine without a flavor still has the standard's names for types.
                    columns.described(
                        columns.unquoted(str(c.field), flavor),
                        type_of(c, flavor or POSTGRES),
                        c.description,
                    )
                    for c in columns.stored_columns(table)
                ]
                kind = table_type(table.physical_type)
                catalog.create(place, kind, described, table.description)

    def push(self, job: Job) -> None:
        found_tables: list[tuple[Table, CatalogTable, TableCases]] = []
        for table, place in job.places.items():
            if listed := self.plan.catalog.find(place):
                table_cases = self.plan.table_cases(job, table, listed)
                found_tables.append((table, listed, table_cases))
                job.add([gap(check.promise, error) for check, error in table_cases.blocked])
            else:
                reason = self.plan.why_optional(job) or self.plan.why_unplaced(job, table) or ""
                job.add([Gap(check.promise, "unchecked", reason) for check in job.checks(table)])
        if job.is_sound:  # a rule's SQL may have proved a mistake
            for table, listed, table_cases in found_tables:
                self._table(job, table, listed, table_cases.cases)

    def _table(self, job: Job, table: Table, listed: CatalogTable, cases: Sequence[Case]) -> None:
        """Push one table, in an order that leaves no link to a deleted case, wherever it is cut short."""
        catalog, compiled = self.plan.catalog, job.compiled
        wanted = document.document_of(compiled.contract, table, compiled.checks, listed, catalog.keeps_rules)
        self.left_out += wanted.left_out
        stored = catalog.cases(listed)
        own = {
            (each["name"], each["entityLink"]): each for each in stored if marks.is_case_name(each["name"])
        }
        contract = catalog.contract(listed)
        theirs = self._their_links(contract or {}, stored)
        specs = {key: CaseSpec.of(each) for key, each in own.items()}
        if contract and any(specs.get((case.name, case.spec.link)) != case.spec for case in cases):
            contract = self._withdraw_pass(contract, listed)
        if cases:
            catalog.ensure_suite(listed)
        ids = [self._case(case, own.pop((case.name, case.spec.link), None), listed) for case in cases]

        # The catalog fails a contract for any linked test, and a warning does not break it.
        links = [id for id, case in zip(ids, cases, strict=True) if not case.only_warns]
        contract = self._contract(wanted, contract, [*links, *theirs], listed, job)
        for stale in own.values():
            delete_case(self.session, stale)
        self.pushed.append(PushedTable(job, listed, cases, contract))

    def _withdraw_pass(self, contract: Json, table: CatalogTable) -> Json:
        """Mark a contract that has passed as queued, so that the pass does not stand for new promises."""
        latest = contract.get("latestResult") or {}
        if latest.get("status") not in (_STATUSES["passed"], _STATUSES["warning"]):
            return contract
        timestamp = latest["timestamp"] + 1
        words = "troth: The contract has changed, and has not been run since."
        self._result(contract, table, timestamp, _QUEUED, result=words)
        return {**contract, "latestResult": {"timestamp": timestamp, "status": _QUEUED}}

    def _case(self, case: Case, stored: Json | None, table: CatalogTable) -> str:
        """Create or update a test case, and return its id."""
        subject = f"{table.place}: {case.checks[0].promise.key}"
        if not stored or CaseSpec.of(stored) != case.spec:
            if stored and (last := stored.get("testCaseResult")) and last.get("testCaseStatus") != _QUEUED:
                # A pass of the old check must not stand for the new one.
                body = {
                    "timestamp": last["timestamp"] + 1,
                    "testCaseStatus": _QUEUED,
                    "testResultValue": [],
                    "result": "The promise has changed, and has not been run since.",
                }
                path = named(CASE_RESULTS, stored["fullyQualifiedName"])
                self.session.write("result", subject, "POST", path, body)
            reply = self.session.write("test case", subject, "PUT", CASES, case.body)
            stored = stored or reply
        # A bot's PUT leaves the words as they are.
        stale = {
            f"/{key}": text
            for key, text in case.texts.items()
            if marks.plain_text(stored.get(key)) != marks.plain_text(text)
        }
        self.session.patch("test case", subject, f"{CASES}/{stored['id']}", stale)
        return str(stored["id"])

    def _their_links(self, contract: Json, cases: Sequence[Json]) -> list[str]:
        """The contract's links to people's own test cases. The server refuses a link to a deleted one."""
        names = {each["id"]: each["name"] for each in cases}
        return [
            id
            for id in document.links(contract)
            if (not marks.is_case_name(names[id]) if id in names else self.session.get(f"{CASES}/{id}"))
        ]

    def _contract(
        self,
        wanted: document.Document,
        stored: Json | None,
        links: Sequence[str],
        table: CatalogTable,
        job: Job,
    ) -> Json:
        """Create or update the contract in one request, so that no push can leave it half changed."""
        subject, members = str(table.place), {}
        if wanted.difference(stored or {}):
            owners = filter(None, map(self.plan.catalog.owner, wanted.owners))
            unique = list({owner["id"]: owner for owner in owners}.values())
            members = wanted.changes_to(stored or {}) | ({"owners": unique} if unique else {})
        if set(links) != set(document.links(stored or {})):
            members["qualityExpectations"] = [{"id": id, "type": "testCase"} for id in links]
        if not stored:
            body = {"name": wanted.name, "entity": {"id": table.id, "type": "table"}, **members}
            reply = self.session.write("contract", subject, "PUT", CONTRACTS, body)
            return {"fullyQualifiedName": f"{subject}.dataContract_{wanted.name}", **reply}
        former = marks.pushed_from(stored.get("description"))
        if former not in (None, marks.contract_label(job.compiled.contract.id)):
            self.plan.notes.append(f"{subject} had the contract {former}, and now has {job.run.path}.")
        changes = {f"/{key}": value for key, value in members.items()}
        self.session.patch("contract", subject, f"{CONTRACTS}/{stored['id']}", changes)
        return stored

    def publish_verdicts(self, history: HistoryFile) -> None:
        """Give each contract the result of its last recorded run on the service's server."""
        jobs = {each.job.path: each.job.prepared for each in self.pushed}
        records = read_records(history, jobs, self.plan.workspace.project) if history.path.exists() else {}
        lacking = set()
        for each in self.pushed:
            job = each.job
            record = next((r for r in records.get(job.path, ()) if r.server == job.run.server), None)
            # A run on a developer's DuckDB says nothing of the service's table.
            if record and not record.is_outdated and job.server and self.plan.placement.belongs(job.server):
                with job.attempt():
                    self._verdict(each, record)
            else:
                lacking.add(job.path)
        if lacking:
            which = first_few(sorted(path.as_posix() for path in lacking), 1)
            self.plan.notes.append(
                f"No verdict is pushed for {which}: no run of it as it now is, on the service, is recorded. "
                "`troth test --record` and `troth monitor` record one."
            )

    def _verdict(self, pushed: PushedTable, record: TrackRecord) -> None:
        contract, timestamp = pushed.contract, milliseconds(record.last.started)
        latest = contract.get("latestResult") or {}
        if latest.get("status") == _QUEUED:
            timestamp = max(timestamp, latest["timestamp"] + 1)
        elif latest.get("timestamp", 0) >= timestamp:
            if latest.get("status") != _STATUSES[record.standing]:
                later = f"The contract of {pushed.table.place} shows {latest.get('status')}, from a later run"
                self.plan.notes.append(f"{later} than troth's, which said: {VERDICTS[record.standing][0]}.")
            return
        statuses = [verdict.status for verdict in record.verdicts.values() if verdict.status != "unchecked"]
        passed, total = statuses.count("passed"), len(statuses)
        failures = (f"{each.subject}: {each.reason}" for each in record.failures[:10])
        self._result(
            contract,
            pushed.table,
            timestamp,
            _STATUSES[record.standing],
            result=" ".join([f"troth: {VERDICTS[record.standing][0]}.", *failures]),
            qualityValidation={
                "passed": passed,
                "failed": statuses.count("failed"),
                "total": total,
                "qualityScore": round(100 * passed / max(total, 1), 2),
            },
        )

    def _result(
        self, contract: Json, table: CatalogTable, timestamp: int, status: str, **details: object
    ) -> None:
        body = {
            "id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{contract['id']}/{timestamp}")),
            "dataContractFQN": contract["fullyQualifiedName"],
            "timestamp": timestamp,
            "contractExecutionStatus": status,
        }
        path = f"{CONTRACTS}/{contract['id']}/results"
        self.session.write("verdict", str(table.place), "PUT", path, body | details)


def delete_case(session: Session, case: Json) -> None:
    name = case["fullyQualifiedName"]
    session.write(
        "test case", name, "DELETE", named(f"{CASES}/name", name), hardDelete="true", recursive="true"
    )
