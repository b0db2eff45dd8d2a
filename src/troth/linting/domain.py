"""Holding contracts to the domain model and the ontology. They own meaning, so they win each disagreement."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from troth.base.errors import TrothError
from troth.base.findings import Finding, Span, did_you_mean
from troth.base.textfile import read_text
from troth.contract.model import Column, Contract, Logical, dates_cover_times
from troth.contract.nodes import Map
from troth.contract.references import match_name
from troth.drafting.init import ONTOLOGY_KEY
from troth.linting import ossie
from troth.linting.fix import Edit
from troth.linting.linter import entries, found
from troth.linting.relations import Relation
from troth.linting.survey import Claim, Survey
from troth.sql.types import COMMON_TYPES, Kind, parse_type

_ZONED = {"DateTime": "false", "DateTimeTz": "true"}
_FIX = "`troth lint --fix` sets it."


_SHORTHAND = re.compile(r"(?:urn:)?(?:ontology|ossie):/*(.*)", re.IGNORECASE | re.DOTALL)
_POINTER = re.compile(r"^/?(?:(?:ontology|concepts?)/)?")
_DOCUMENTS = (".yaml", ".yml", ".json")


@dataclass
class DomainFindings:
    """The disagreements with the domain model, and the edits that would settle them."""

    findings: list[Finding] = field(default_factory=list)
    edits: dict[Finding, Edit] = field(default_factory=dict)

    def add(self, finding: Finding, edit: Edit) -> None:
        self.findings.append(finding)
        self.edits[finding] = edit


def check_domain(survey: Survey, is_whole: bool) -> DomainFindings:
    """Compare contracts with the domain model. Only for a whole project can it say what has none."""
    reader = ossie.OssieReader()
    datasets = _datasets(survey, reader)
    agreement = DomainFindings(list(reader.faults))
    claims = survey.claims if datasets else ()
    for claim in claims:
        own = [dataset for dataset in datasets if _describes(dataset, _names(claim), claim.aliases)]
        declared: dict[Column, list[ossie.Field]] = {}
        for dataset in own:
            for each in dataset.fields:
                if each.datatype and (column := _column_for(each, dataset, claim)):
                    declared.setdefault(column, []).append(each)
            if survey.gold & {*claim.aliases, _schema(dataset)}:
                agreement.findings += _missing_gold_fields(dataset, claim)
        for column in claim.table.walk():
            if column in declared:
                _check_type(declared[column], column, claim.contract, agreement)
            elif not reader.faults:  # or the model's silence may be a slip
                _from_physical(column, claim.contract, agreement)
    if is_whole:
        agreement.findings += [*_unmatched(datasets, survey), *_unknown_gold(datasets, survey)]
    return agreement


def _datasets(survey: Survey, reader: ossie.OssieReader) -> list[ossie.Dataset]:
    datasets = []
    for stated in survey.project.domain.models:
        names = sorted(glob.glob(stated.text, root_dir=survey.project.root, recursive=True)) or [stated.text]  # noqa: PTH207
        for name in names:
            datasets += reader.datasets(survey.project.root / name, stated.span)
    return datasets


def _names(claim: Claim) -> set[str]:
    return {name.casefold() for name in (claim.name, claim.relation.name if claim.relation else claim.name)}


def _schema(dataset: ossie.Dataset) -> str:
    source = dataset.source or ()
    return source[-2].casefold() if len(source) > 1 else ""


def _describes(dataset: ossie.Dataset, names: set[str], schemas: frozenset[str]) -> bool:
    """Whether a dataset is a table. The database is not compared, since it differs by environment."""
    if not dataset.source or dataset.source[-1].casefold() not in names:
        return False
    return not (_schema(dataset) and schemas) or _schema(dataset) in schemas


def _column(name: ossie.Name, dataset: ossie.Dataset, claim: Claim) -> Column | None:
    qualifiers = {dataset.name.casefold(), *_names(claim)}
    path = ".".join(name[1:] if len(name) > 1 and name[0].casefold() in qualifiers else name)
    columns = ((str(column.field), column) for column in claim.table.walk() if not column.is_measure)
    return next(iter(match_name(path, columns)), None)


def _column_for(each: ossie.Field, dataset: ossie.Dataset, claim: Claim) -> Column | None:
    """The property that is a field: the column that it names, else one with the field's own name."""
    if each.column and (column := _column(each.column, dataset, claim)):
        return column
    named = next(iter(match_name(each.name, ((column.name, column) for column in claim.table.columns))), None)
    if named and not each.column:  # in `day: cast(day as date)`, the field's type is not the column's
        read = (_column(name, dataset, claim) for name in ossie.columns_read(each) or ())
        return None if named in read else named
    return named


def _missing_gold_fields(dataset: ossie.Dataset, claim: Claim) -> Iterator[Finding]:
    """The fields that a gold table's contract lacks. For a computed one, its inputs are enough."""
    for each in dataset.fields:
        if _column_for(each, dataset, claim):
            continue
        needed = [each.column] if each.column else ossie.columns_read(each)
        if needed is None:
            message = (
                f"The expression of `{each.name}` cannot be read, so lint cannot tell which columns it needs."
            )
            yield found("unchecked-structure", message, each.span, "Give it in ANSI_SQL too.")
        for name in (name for name in needed or () if not _column(name, dataset, claim)):
            why = "declares" if each.column else f"needs for `{each.name}`"
            message = f"`{claim.table.label}` lacks `{name[-1]}`, which the model {why} at {each.span}."
            hint = "Declare the property, or take the field out of the model."
            yield found("missing-gold-field", message, claim.table.node.span_of("properties"), hint)


def _check_type(
    fields: Sequence[ossie.Field], column: Column, contract: Contract, into: DomainFindings
) -> None:
    """Hold a column's logical type to that of the model's fields."""
    typed = [(logical, each) for each in fields if (logical := ossie.LOGICAL_TYPES[each.datatype or ""])]
    if not typed:
        _from_physical(column, contract, into)
        return
    (logical, first), node = typed[0], column.node
    if other := next((each for type, each in typed if type is not logical), None):
        message = f"`{column.label}` is {other.datatype} here, and {first.datatype} at {first.span}."
        into.findings.append(found("invalid-domain", message, other.span, "Make them agree."))
        return
    said = f"the model says {first.datatype} at {first.span}"
    wanted, stated = _spelling(logical, contract), column.logical_type
    if (stated or "").lower() != wanted:
        now = f"is {stated}" if stated else "has no logical type"
        message = f"`{column.label}` {now}, but {said}, which is {wanted}."
        finding = found("model-type-mismatch", message, node.span_of("logicalType"), _FIX)
        into.add(finding, Edit(contract, node, "logicalType", wanted))
    options, zoned = column.options, _ZONED.get(first.datatype or "")
    if zoned and (options.text("timezone") or zoned).lower() != zoned:
        message = f"`{column.label}` has `timezone: {options.text('timezone')}`, but {said}."
        finding = found("model-type-mismatch", message, options.span_of("timezone"), _FIX)
        into.add(finding, Edit(contract, options, "timezone", zoned == "true"))


def _from_physical(column: Column, contract: Contract, into: DomainFindings) -> None:
    """Suggest the logical type that a column's physical type gives, if it has none."""
    physical = parse_type(column.field.physical or "", COMMON_TYPES)
    is_plain = physical.kind not in (Kind.ARRAY, Kind.MAP, Kind.STRUCT)  # those need their insides declared
    if not column.field.logical and not column.node.get("logicalType") and physical.logical and is_plain:
        wanted = _spelling(physical.logical, contract)
        message = f"`{column.label}` has no logical type. Its physical type makes it {wanted}."
        finding = found("missing-logical-type", message, column.node.span_of("physicalType"), _FIX)
        into.add(finding, Edit(contract, column.node, "logicalType", wanted))


def _spelling(logical: Logical, contract: Contract) -> str:
    """The word for a logical type in a contract. Before ODCS 3.1, `date` was the only one for a time."""
    is_old = dates_cover_times(contract.api_version)
    return "date" if is_old and logical in (Logical.TIMESTAMP, Logical.TIME) else logical.value


def _unmatched(datasets: Sequence[ossie.Dataset], survey: Survey) -> Iterator[Finding]:
    known = [(_names(claim), claim.aliases) for claim in survey.claims]
    known += [({relation.name.casefold()}, relation.aliases) for relation in survey.relations]
    spelt = sorted(f"{schema}.{name}" for names, schemas in known for name in names for schema in schemas)
    for dataset in datasets:
        if not dataset.source or any(_describes(dataset, *each) for each in known):
            continue
        source = ".".join(dataset.source[-2:])
        message = f"The dataset `{dataset.name}` is {source}, which no contract describes."
        hint = did_you_mean(source, spelt) or "Correct its `source`, or write the contract as a draft."
        rule = "missing-contract" if _schema(dataset) in survey.gold else "unmatched-dataset"
        yield found(rule, message, dataset.span, hint)


def _unknown_gold(datasets: Sequence[ossie.Dataset], survey: Survey) -> Iterator[Finding]:
    """The faults in the setting `gold`. A misspelt schema would switch its rules off."""
    holders: list[Claim | Relation] = [*survey.claims, *survey.relations]
    known = sorted({*(schema for each in holders for schema in each.aliases), *map(_schema, datasets)})
    for schema in survey.project.domain.gold:
        if schema.text.casefold() not in known:
            message = f"No relation, contract or dataset is in a schema `{schema.text}`."
            yield found("unknown-gold-schema", message, schema.span, did_you_mean(schema.text, known))
    if survey.gold and not survey.project.domain.models:
        message = "`gold` has no effect without a domain model."
        yield found("invalid-domain", message, survey.project.domain.gold[0].span, "List one under `models`.")


def check_links(survey: Survey) -> list[Finding]:
    """The faults in the ontology, and in the contracts' links to its concepts."""
    stated = survey.project.domain.ontology
    links = _Links(survey.project.root, survey.project.root / stated.text if stated else None)
    if stated and links.own:
        links.read[links.own.resolve()] = links.reader.ontology(links.own, stated.span)
    findings = [
        finding
        for contract in survey.contracts
        for key, parent, _ in entries(contract.node)
        if key == "authoritativeDefinitions"
        for link in parent.listed(key)
        if (finding := links.follow(link, contract))
    ]
    return [*links.reader.faults, *findings]


@dataclass
class _Links:
    """The ontologies that links lead to, each read once."""

    root: Path
    own: Path | None
    """The project's ontology."""
    reader: ossie.OssieReader = field(default_factory=ossie.OssieReader)
    read: dict[Path, ossie.Ontology | None] = field(default_factory=dict)

    def follow(self, link: Map, contract: Contract) -> Finding | None:
        url, span = (link.text("url") or "").strip(), link.span_of("url")
        place, _, fragment = map(unquote, url.partition("#"))
        says_so = (link.text("type") or "").lower() in ("ontology", "concept")
        if shorthand := _SHORTHAND.fullmatch(url):
            return self._in_own(unquote(shorthand[1]).rpartition("#")[2], span)
        if "://" in place:
            if self.own and PurePosixPath(place.partition("?")[0]).name in (self.own.name, self.own.stem):
                return self._in_own(fragment, span)  # its address in the repository's web view
            message = "The concept is behind a URL, and troth fetches none."
            return found("unchecked-structure", message, span, "Link to a file.") if says_so else None
        if place.lower().endswith(_DOCUMENTS):
            return self._in_file(place, fragment, contract, span, says_so)
        return self._in_own(fragment or place, span) if says_so else None

    def _in_file(
        self, place: str, name: str, contract: Contract, span: Span, says_so: bool
    ) -> Finding | None:
        files = (Path(os.path.normpath(folder / place)) for folder in (contract.path.parent, self.root))
        file = next(filter(os.path.isfile, files), None)
        if not file:
            if not (says_so or name or (self.own and PurePosixPath(place).name == self.own.name)):
                return None
            right = Path(os.path.relpath(self.own, contract.path.parent)).as_posix() if self.own else None
            return found(
                "dangling-concept", f"There is no file {place}.", span, right and f"The ontology is {right}."
            )
        if file.resolve() not in self.read:  # any other document may be linked to, and is no fault
            reader = self.reader if says_so or _looks_like_ontology(file) else ossie.OssieReader()
            self.read[file.resolve()] = reader.ontology(file, span)
        return _look_up(name, self.read[file.resolve()], span)

    def _in_own(self, name: str, span: Span) -> Finding | None:
        if not self.own:
            hint = "Name it with `ontology` under [domain] in troth.toml."
            return found("dangling-concept", "The project has no ontology.", span, hint)
        return _look_up(name, self.read[self.own.resolve()], span)


def _looks_like_ontology(file: Path) -> bool:
    """Whether a file is an ontology, told from its text so that one that no longer parses counts too."""
    try:
        return bool(ONTOLOGY_KEY.search(read_text(file)))
    except TrothError:
        return False


def _look_up(name: str, ontology: ossie.Ontology | None, span: Span) -> Finding | None:
    """The fault, if any, in a link to `Concept` or `Concept.relationship`. No name means the whole."""
    name = _POINTER.sub("", name)
    if ontology is None or not name or name in ontology:
        return None
    concept, _, relationship = name.replace("/relationships/", ".").replace("/", ".").partition(".")
    if concept not in ontology:
        message = f"The ontology has no concept `{concept}`."
        return found("dangling-concept", message, span, did_you_mean(concept, ontology))
    if relationship not in ontology[concept]:
        message = f"The concept `{concept}` has no relationship `{relationship}`."
        return found("dangling-concept", message, span, did_you_mean(relationship, sorted(ontology[concept])))
    return None
