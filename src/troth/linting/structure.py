"""The rules of structure: one contract for each relation, on the right platform, and with an owner."""

import re
from collections.abc import Hashable, Iterator, Sequence
from datetime import date
from pathlib import Path

from troth.base.findings import Finding, Spellings, did_you_mean
from troth.contract.model import Contract
from troth.contract.server_types import ENGINES, HOLD_FILES, PATH_KEYS
from troth.linting.linter import found
from troth.linting.relations import Relation
from troth.linting.survey import Claim, Survey

_SERVER_TYPES = {
    **{
        name: (name,)
        for name in ("clickhouse", "hive", "impala", "oracle", "sqlserver", "synapse", "vertica")
    },
    "fabric": ("sqlserver", "synapse", "custom"),
    "athena": ("athena", "glue"),
    **{name: (name, *row.dbt_servers) for name, row in ENGINES.items()},
}
"""The types of ODCS server that each dbt adapter builds on. Any other has its own name, or `custom`."""
_FILE_SERVERS = (*HOLD_FILES, "azure")
_MART = re.compile(r"(^|[_/])(marts?|gold)([_/]|$)", re.IGNORECASE)
_STAGING = re.compile(r"(^|[_/])(stg|staging|int|intermediate|base|bronze|silver)([_/]|$)", re.IGNORECASE)


def check_structure(survey: Survey, today: date) -> Iterator[Finding]:
    yield from _missing(survey)
    yield from _orphans(survey)
    yield from _duplicates(survey)
    yield from _platforms(survey)
    yield from _marts(survey)
    yield from _unused_exemptions(survey)
    for contract in survey.contracts:
        yield from _owners(contract, today, is_dbt=bool(survey.dbt_file))


def migrating(survey: Survey) -> list[Claim]:
    """The claims that share a relation as two major versions of one contract."""
    return [claim for rivals in _rivals(survey) if _is_migration(rivals) for claim in rivals]


def _missing(survey: Survey) -> Iterator[Finding]:
    for relation in survey.relations:
        if relation in survey.contracted or relation.is_ephemeral:
            continue
        if relation.is_switched_off:
            message = f"The {relation.label} has no contract, and a variable or the target disables it here."
            hint = "If another run builds it, run `troth dbt pull` with that run's target and variables."
            yield found("unchecked-structure", message, relation.span, hint)
        else:
            hint = "Run `troth dbt pull` to write it, or list the path under `exempt` in troth.toml."
            yield found("missing-contract", f"The {relation.label} has no contract.", relation.span, hint)


def _orphans(survey: Survey) -> Iterator[Finding]:
    if not survey.dbt_file:
        return
    for contract in survey.contracts:
        if not (contract.tables or contract.is_draft or "schema" in contract.node):
            hint = "List one under `schema`, or set `status: draft`."
            yield found("orphan-contract", "The contract describes no table.", contract.node.span, hint)
    free = Spellings(relation.name for relation in survey.relations if relation not in survey.contracted)
    for claim in survey.claims:
        label, span = claim.table.label, claim.table.node.span
        if claim.relation:
            continue
        if claim.contract.is_draft:
            yield found("pending-contract", f"`{label}` is pending: its code is not written yet.", span)
            continue
        hint = (
            "If it was deleted, `troth dbt pull` retires the contract. "
            "If not, set `status: draft` until its code is written, or name a `dltSource`."
        )
        message = f"`{label}` is no model, seed, snapshot or source of the dbt project."
        guess = claim.doubt or did_you_mean(claim.name, free.near(claim.name))
        yield found("orphan-contract", message, span, guess or hint)


def _duplicates(survey: Survey) -> Iterator[Finding]:
    hint = "Keep one. Only two major versions with the same `id` may stand side by side."
    for first, *others in (rivals for rivals in _rivals(survey) if not _is_migration(rivals)):
        # The finding goes to both sides, so that exempting one of them does not hide it.
        for claim, other in ((first, others[0]), *((claim, first) for claim in others)):
            message = f"`{claim.table.label}` also has a contract in {other.table.node.span}."
            yield found("duplicate-contract", message, claim.table.node.span, hint)


def _rivals(survey: Survey) -> list[list[Claim]]:
    groups: dict[Hashable, list[Claim]] = {}
    for claim in survey.claims:
        groups.setdefault(claim.relation or _address(claim, survey), []).append(claim)
    return [claims for claims in groups.values() if len(claims) > 1]


def _address(claim: Claim, survey: Survey) -> Hashable:
    """The address of a table that dbt does not know, on the default server or else the first."""
    servers = sorted(claim.servers, key=lambda server: server.name != survey.project.server)
    if not servers:
        return claim.table.physical_name.casefold()
    server = servers[0]
    keys = ("host", "account", "project", "catalog", "database", "path", "location")
    place = [server.written(key) for key in keys]
    if server.written_type in PATH_KEYS:
        place = [part and str((server.folder / part).absolute().resolve()) for part in place]
    return (*place, *map(str.casefold, (*claim.schemas[:1], claim.name)))


def _is_migration(claims: Sequence[Claim]) -> bool:
    majors = {claim.contract.major for claim in claims}
    return len(claims) == len(majors - {""}) == 2 and claims[0].contract.id == claims[1].contract.id


def _platforms(survey: Survey) -> Iterator[Finding]:
    if not survey.dbt_file:
        return
    # A contract with no server is wherever dbt's target puts it.
    claims = [
        each for each in survey.claims if each.servers and each.relation and each.relation.kind != "dlt"
    ]
    adapters = " or ".join(survey.adapters)
    if claims and not adapters:
        message = "There is no profile and no manifest, so platforms were not compared with dbt's adapter."
        hint = " ".join(filter(None, (survey.profile_fault, "Set DBT_PROFILES_DIR, or run `dbt parse`.")))
        yield found("unchecked-structure", message, survey.dbt_file, hint)
    for claim in claims:
        types = [server.written_type for server in claim.servers]
        if adapters and not set(types) & _platforms_of(claim, survey.adapters):
            message = f"The contract is for {', '.join(dict.fromkeys(types))}, but dbt builds on {adapters}."
            hint = "Correct the server's `type`, or add a server."
            yield found("platform-mismatch", message, claim.servers[0].node.span_of("type"), hint)


def _platforms_of(claim: Claim, adapters: Sequence[str]) -> set[str]:
    types = {type for adapter in adapters for type in _SERVER_TYPES.get(adapter, (adapter, "custom"))}
    kind = claim.relation.kind if claim.relation else None
    is_file = kind == "seed" or (kind == "source" and "duckdb" in adapters)
    return types.union(_FILE_SERVERS) if is_file else types


def _owners(contract: Contract, today: date, is_dbt: bool) -> Iterator[Finding]:
    team = contract.team
    owners = team.owners()
    if not owners and not team.name:
        hint = "Give `team` a `name`, or a member with `role: owner`."
        if is_dbt:
            hint = "`troth dbt pull --owner NAME` gives one to each contract that has none."
        yield found("no-owner", "The contract has no owner.", contract.node.span_of("team"), hint)
    elif owners and all(owner.has_left(today) for owner in owners):
        last = max(owners, key=lambda owner: owner.date_out)
        message = f"The owner {last.username or last.name} left on {last.date_out}."
        yield found("owner-left", message, last.node.span_of("dateOut"), "Add a member with `role: owner`.")


def _marts(survey: Survey) -> Iterator[Finding]:
    read = {parent for relation in survey.relations for parent in relation.parents}
    for claim in survey.claims:
        relation = claim.relation
        if not (
            relation and relation.kind == "model" and _is_mart(claim, relation, survey, relation in read)
        ):
            continue
        ancestors = relation.ancestors()
        if ancestors & survey.contracted:
            continue
        lacking = [each for each in ancestors if survey.needs_contract(each)]
        if lacking:
            first = max(lacking, key=lambda each: (not each.parents or each in relation.parents, each.label))
            message = f"`{claim.table.label}` makes promises, and nothing that it is built from does."
            hint = f"Start with the {first.label}."
            yield found("no-upstream-contract", message, claim.table.node.span, hint)


def _is_mart(claim: Claim, relation: Relation, survey: Survey, is_read: bool) -> bool:
    """Whether a model is a mart: by its schema or folder, or as the end of a chain that is not staging."""
    file = Path(relation.span.path).with_suffix("").as_posix()
    if claim.aliases & survey.gold or any(map(_MART.search, (file, *claim.aliases))):
        return True
    return not is_read and not _STAGING.search(file)


def _unused_exemptions(survey: Survey) -> Iterator[Finding]:
    for entry in survey.exemptions.unused({*survey.node_files, *(each.path for each in survey.contracts)}):
        message = f"`{entry.text}` matches no relation and no contract."
        hint = "Remove it, or correct it. Paths start at troth.toml's folder."
        yield found("unused-exemption", message, entry.span, hint)
