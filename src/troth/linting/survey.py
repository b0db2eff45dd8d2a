"""A project as the rules of structure see it: its relations, and the contracts that claim them."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from troth.base.errors import Mistake, TrothError
from troth.base.findings import Coverage, Span
from troth.contract.model import Contract, Server, Table
from troth.dbt.layout import Layout, Node
from troth.dbt.manifest import read_manifest
from troth.dbt.profile import read_profile
from troth.dbt.sync.resolve import Resolver
from troth.linting.relations import UNKNOWN_SCHEMA, DbtRelations, Relation
from troth.project.exemptions import Exemptions
from troth.project.settings import Project


@dataclass(frozen=True, eq=False)
class Claim:
    """One table of a contract, which claims to describe a relation."""

    contract: Contract
    table: Table
    servers: tuple[Server, ...]
    """The contract's own servers, or else the project's."""
    relation: Relation | None = None
    doubt: str | None = None
    """A hint on what to do, where there is a relation that it might have meant."""

    @property
    def name(self) -> str:
        return self.table.physical_name.split(".")[-1]

    @property
    def dlt_source(self) -> str | None:
        return self.table.custom("dltSource") or self.contract.custom("dltSource") or None

    @property
    def schemas(self) -> list[str]:
        """The schemas that the contract states for it."""
        known = [schema for server in self.servers if (schema := server.known_schema) is not None]
        return self.table.physical_name.split(".")[-2:-1] or known

    @property
    def aliases(self) -> frozenset[str]:
        own = frozenset(map(str.casefold, self.schemas))
        return own | self.relation.aliases if self.relation else own


@dataclass(frozen=True)
class Survey:
    """A project's relations and contracts, and the claims that join them."""

    project: Project
    contracts: Sequence[Contract]
    claims: Sequence[Claim]
    relations: Sequence[Relation] = ()
    dbt_file: Span | None = None
    """The place of dbt_project.yml. Without one, nothing says which relations there are."""
    adapters: Sequence[str] = ()
    profile_fault: str | None = None
    node_files: Sequence[Path] = ()
    """The files that define dbt's nodes, also those that are disabled or another name for a relation."""

    @cached_property
    def contracted(self) -> set[Relation]:
        return {claim.relation for claim in self.claims if claim.relation}

    @cached_property
    def gold(self) -> frozenset[str]:
        return frozenset(schema.text.casefold() for schema in self.project.domain.gold)

    @cached_property
    def exemptions(self) -> Exemptions:
        return Exemptions(self.project)

    def needs_contract(self, relation: Relation) -> bool:
        return not (
            relation.is_ephemeral or relation.is_switched_off or self.exemptions.covers(relation.span.path)
        )

    def coverage(self) -> tuple[Coverage, ...]:
        states = list(self._states()) if self.relations else []
        return tuple(
            Coverage(
                schema,
                *(states.count((schema, state)) for state in ("contracted", "exempt", "missing", "pending")),
            )
            for schema in sorted({schema for schema, _ in states})
        )

    def _states(self) -> Iterator[tuple[str, str]]:
        for relation in (each for each in self.relations if not each.is_ephemeral):
            schema = relation.schema or UNKNOWN_SCHEMA
            if relation in self.contracted:
                yield schema, "contracted"
            elif not relation.is_switched_off:
                yield schema, "exempt" if self.exemptions.covers(relation.span.path) else "missing"
        for claim in self.claims:
            if not claim.relation and claim.contract.is_draft:
                yield next(iter(claim.schemas), UNKNOWN_SCHEMA), "pending"


def take_survey(project: Project, contracts: Sequence[Contract], layout: Layout | None) -> Survey:
    """Find a project's relations, and the one that each table is. A retired contract claims none."""
    live = [each for each in contracts if not each.is_retired]
    claims = [Claim(each, table, each.servers or project.servers) for each in live for table in each.tables]
    if not layout:
        return _with_loaded(Survey(project, live, claims))
    profile, fault, manifest = None, None, None
    try:
        profile = read_profile(layout.project)
    except TrothError as error:
        fault = error.message
    with suppress(TrothError):
        manifest = read_manifest(layout.project)
    target = profile.targets.get(profile.default or "") if profile else None
    relations = DbtRelations(layout, target, manifest).relations()
    matcher = _Matcher(Resolver(layout, by_physical_name=False), relations)
    adapters = profile.adapters if profile else ()
    return _with_loaded(
        Survey(
            project,
            live,
            [matcher.place(claim) for claim in claims],
            list(dict.fromkeys(relations.values())),
            Span(layout.project.file.as_posix()),
            adapters or ([manifest.adapter] if manifest and manifest.adapter else []),
            fault,
            list(layout.code.values()),
        )
    )


@dataclass(frozen=True)
class _Matcher:
    """The way from claims to a dbt project's relations."""

    resolver: Resolver
    relations: dict[Node, Relation]

    def place(self, claim: Claim) -> Claim:
        """The claim with its relation: the node that sync writes to, unless that is plainly another table."""
        try:
            node = self.resolver.existing(claim.table, claim.contract)
        except Mistake as mistake:
            return replace(claim, doubt=str(mistake))
        if node and node.version:
            code = self.resolver.code(node)
            node = Node("model", code.stem) if code else None
        if not node or (claim.dlt_source and not node.source):
            return claim
        if not (relation := self.relations.get(node)):
            return replace(claim, doubt=f"The {node} is disabled.")
        is_named = claim.table.custom("dbtSource")
        is_elsewhere = claim.aliases and relation.aliases and not claim.aliases & relation.aliases
        if node.source and is_elsewhere and not is_named:
            hint = "If it is that table, give it the custom property `dbtSource`."
            return replace(claim, doubt=f"The {node} is in another schema, {relation.schema}. {hint}")
        return replace(claim, relation=relation)


def _with_loaded(found: Survey) -> Survey:
    """The survey with the tables that dlt loads, which are relations even if dbt never reads them."""
    loaded: dict[Hashable, Relation] = {}

    def placed(claim: Claim) -> Claim:
        if claim.relation or not (source := claim.dlt_source):
            return claim
        schema, label = next(iter(claim.schemas), source), f"dlt table {source}.{claim.name}"
        relation = Relation(label, "dlt", claim.name, schema, claim.aliases, claim.table.node.span)
        return replace(
            claim, relation=loaded.setdefault((schema.casefold(), claim.name.casefold()), relation)
        )

    claims = [placed(claim) for claim in found.claims]
    return replace(found, claims=claims, relations=[*found.relations, *loaded.values()])
