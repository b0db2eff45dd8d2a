"""`troth dbt test`: the verdicts of the tests that sync manages, as dbt ran them.

A test counts only if it is the test that the contract asks for.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.text import plural
from troth.checks.judge import ON_A_BOUND, broken
from troth.checks.measures import Newest, RowsIn
from troth.checks.model import NONE, Check
from troth.checks.results import Outcome, Run, Status
from troth.checks.timeliness import ONLY_DATES, TOO_EARLY
from troth.dbt.build import Build, Result, last_build
from troth.dbt.command import open_dbt
from troth.dbt.generic import spelt, tested_by
from troth.dbt.manifest import MANIFEST, Json, Manifest, Resource
from troth.dbt.profile import read_profile
from troth.dbt.project import DbtProject
from troth.dbt.staleness import Staleness
from troth.dbt.sync import inherited, markers, ownership
from troth.dbt.sync.enforce import CHECKED
from troth.dbt.sync.plan import singular_path
from troth.dbt.sync.render import RenderedTable, Rendering
from troth.dbt.sync.scope import DbtScope, Plan
from troth.dbt.sync.sync import Resolution
from troth.dbt.sync.wanted import Authored, AuthoredFile, Generic, Singular, Test
from troth.project.contracts import require_table
from troth.project.workspace import StrPath, Workspace
from troth.run.finishing import concealed, unless_all_pending, with_waivers
from troth.testing.last_build import with_stale_tables
from troth.testing.remarks import with_upstream_failures
from troth.testing.report import TestReport

_ENFORCED: tuple[Status, str] = ("skipped", "dbt checks columns and types when it builds the model.")
_NOT_ENFORCED: tuple[Status, str] = ("error", "dbt does not see this model's contract as enforced.")
_ABSENT = "dbt does not have this test. It, or something that it reads, is disabled or not written."
_NOTHING = "Nothing was checked: the contract has no promise that dbt can test. Use `troth test`."
_REFUSED = "dbt warned and counted no failure, as dbt 2 does when the database refuses a test."
_NO_VALUE = "dbt does not report the value that it found. `troth test` shows it."
_STALE = "The dbt project's tests are not those of the contract. `troth dbt sync --check` shows how."


def dbt_test(
    *paths: StrPath,
    project_dir: StrPath | None = None,
    schema_name: str | None = None,
    model_resolution: Resolution | None = None,
    server: str | None = None,
    target: str | None = None,
    profiles_dir: StrPath | None = None,
    config_file: StrPath | None = None,
) -> TestReport:
    """Run the tests that `dbt_sync` manages for these contracts, with the `dbt` on PATH.

    Raises `TrothError` if dbt is missing or cannot read the project.
    """
    scope = DbtScope(paths, project_dir, Workspace.here(config_file))
    if not scope.chosen:
        raise TrothError(f"There is no *.odcs.yaml file in or below {scope.folder.resolve()}.", "Name one.")
    if table := None if schema_name == "all" else schema_name:
        require_table(table, scope.chosen)
    plans = _as_synced(scope, table, model_resolution, server, explains=True)
    runs = {
        each.run.path: _before_dbt(plans[each.run.path].run_of(each), plans[each.run.path], table)
        for each in scope.chosen
    }
    ready = {
        path: plans[path].renderings[path] for path, run in runs.items() if run and run.result != "error"
    }

    environment, managed = scope.workspace.library.environment, None
    if ready:
        with open_dbt(scope.folder, target, Path(profiles_dir) if profiles_dir else None, environment) as dbt:
            managed = _ManagedTests(dbt.parse(), plans[next(iter(ready))])
            selected, excluded = managed.selection(list(ready.values()))
            results = dbt.test(managed.manifest, selected, excluded).results if selected else {}
        runs |= {
            path: managed.fill_in(replace(run, gaps=tuple(ready[path].gaps)), ready[path], results)
            for path, run in runs.items()
            if run and path in ready
        }

    secrets = _secrets(scope)
    finished = (
        replace(run, server=server or _only_server(run, plans) or target, finished=datetime.now(UTC))
        for run in runs.values()
        if run
    )
    waivers = scope.workspace.project.waivers
    judged = [with_waivers(run, waivers) for run in finished]
    if managed:
        built_on = target or _default_target(scope, profiles_dir)
        judged = _with_last_build(judged, ready, scope, managed.manifest, built_on)
    reported = unless_all_pending([concealed(run, secrets) for run in judged])
    return TestReport(tuple(with_upstream_failures(reported, scope.workspace, scope.folder)))


def _default_target(scope: DbtScope, profiles_dir: StrPath | None) -> str | None:
    folder, environment = Path(profiles_dir) if profiles_dir else None, scope.workspace.library.environment
    with suppress(TrothError):  # only dbt can read its profile
        return read_profile(DbtProject(scope.folder), folder, environment).default
    return None


def _with_last_build(
    runs: list[Run],
    renderings: Mapping[str, Rendering],
    scope: DbtScope,
    parsed: Manifest,
    target: str | None,
) -> list[Run]:
    """The runs, in which a table that the last build failed on, or left behind, is unchecked."""
    project = DbtProject(scope.folder)
    if not (project.target / MANIFEST).exists():
        return runs
    build = last_build(project)
    staleness = Staleness(project, build, lambda: parsed, target)

    def judged(run: Run, rendering: Rendering) -> Run:
        ids = {each.table: each.node.unique_id(project.name) for each in rendering.tables}
        stale = {table: staleness.of([id]) for table, id in ids.items() if id in build.manifest.nodes}
        return with_stale_tables(run, rendering.contract, stale, scope.workspace.project.waivers)

    return [judged(run, renderings[run.path]) if run.path in renderings else run for run in runs]


def with_build_verdicts(runs: Sequence[Run], build: Build, scope: DbtScope) -> list[Run]:
    """The runs, in which each rule for dbt has the verdict of this build. No verdict is an error."""
    by_path, secrets = _managed_in(build, scope), _secrets(scope)

    def settled(run: Run) -> Run:
        if not (managed := by_path.get(run.path)):
            return run
        rendering = managed.plan.renderings[run.path]
        in_dbt = managed.fill_in(run, rendering, build.results).outcomes
        if run.contract_id in managed.plan.stale or rendering.has_mistakes:
            in_dbt = tuple(Outcome(each.promise, "error", each.expected, cause=_STALE) for each in in_dbt)
        kinds = {gap.promise.key: gap.kind for gap in run.gaps if gap.promise.category == "custom"}
        taken = {
            each.promise.key: each
            for each in in_dbt
            if (kind := kinds.get(each.promise.key)) and (kind, each.status) != ("waived", "error")
        }
        gaps = tuple(gap for gap in run.gaps if gap.promise.key not in taken)
        return concealed(replace(run, outcomes=(*run.outcomes, *taken.values()), gaps=gaps), secrets)

    return [run if run.is_pending else settled(run) for run in runs]


def broken_in(build: Build, scope: DbtScope) -> dict[str, Outcome]:
    """The outcome of each promise whose test found failures, by the test's id."""
    found: dict[str, Outcome] = {}
    for path, managed in _managed_in(build, scope).items():
        if (rendering := managed.plan.renderings[path]).contract.id not in managed.plan.stale:
            found |= managed.broken(rendering, build.results)
    return found


def _managed_in(build: Build, scope: DbtScope) -> dict[str, "_ManagedTests"]:
    """A build's managed tests, by the path of each contract that can be synced. Most share one plan."""
    plans = _as_synced(scope, None, None, None, explains=False)
    distinct = {id(plan): plan for plan in plans.values()}
    managed = {key: _ManagedTests(build.manifest, plan) for key, plan in distinct.items()}
    return {path: managed[id(plan)] for path, plan in plans.items() if path in plan.renderings}


def service_level_tests(scope: DbtScope) -> list[str]:
    """The names of the project's tests that sync has written for service levels."""
    names = []
    for path, plan in _as_synced(scope, None, None, None, explains=False).items():
        for table in (rendering := plan.renderings[path]).tables if path in plan.renderings else ():
            for test in (each for each in table.tests if isinstance(each, Singular)):
                file = singular_path(plan.layout, rendering, table, test, plan.is_plain)
                if test.checks[0].promise.depends_on_the_clock and file.name in plan.layout.singular_tests:
                    names.append(file.stem)
    return names


def _secrets(scope: DbtScope) -> dict[str, str]:
    """The values that dbt puts in the place of the contracts' variables."""
    environment = scope.workspace.library.environment
    return {name: environment[name] for name, _ in scope.variables.stand_ins if environment.get(name)}


def _as_synced(
    scope: DbtScope, table: str | None, resolution: Resolution | None, server: str | None, explains: bool
) -> dict[str, Plan]:
    """For each contract, a plan that finds its tests current, whichever flags it was synced with."""
    usual = replace(scope.options({"model-resolution": resolution}), table=table, explains=explains)
    attempts = [
        replace(usual, server=each, warn_only=warns, by_physical_name=physical, enforce=None)
        for each in dict.fromkeys([usual.server, server or usual.server])
        for physical in dict.fromkeys([usual.by_physical_name, usual.by_physical_name or not resolution])
        for warns in (usual.warn_only, not usual.warn_only)
    ]
    plans: dict[str, Plan] = {}
    waiting = list(scope.chosen)
    for options in attempts:
        plan = scope.plan(options)
        current = [each for each in waiting if each.run.contract_id not in plan.stale]
        plans = {each.run.path: plan for each in waiting} | plans | {each.run.path: plan for each in current}
        if not (waiting := [each for each in waiting if each.run.contract_id in plan.stale]):
            break
    return plans


def _before_dbt(run: Run, plan: Plan, table: str | None) -> Run | None:
    """The run as it stands before dbt starts, or None for a contract that has no part in it."""
    if run.result == "error":
        return run
    rendering = plan.renderings[run.path]
    if not rendering.tables and (table or rendering.contract.is_retired):
        return None
    return replace(run, error=_STALE) if run.contract_id in plan.stale else run


def _only_server(run: Run, plans: dict[str, Plan]) -> str | None:
    rendering = plans[run.path].renderings.get(run.path)
    servers = rendering.contract.servers if rendering else ()
    return servers[0].name if len(servers) == 1 else None


@dataclass(frozen=True)
class _Expected:
    """A test that a contract asks for, and what dbt knows of it."""

    test: Test
    node: Resource | None
    problem: str | None
    """Why running it would prove nothing."""


class _ManagedTests:
    """The tests in a manifest that sync owns, by their markers or by the lock."""

    def __init__(self, manifest: Manifest, plan: Plan) -> None:
        self.manifest, self.layout, self.plan = manifest, plan.layout, plan
        self.tests = [node for node in manifest.nodes.values() if node.is_test]
        self._generic: dict[tuple[str, str], list[Resource]] = {}
        for test in self.tests:
            if test.test_metadata and (tested := tested_by(test, manifest)):
                for key in self._keys_of(test, tested):
                    self._generic.setdefault((tested.id, key), []).append(test)
        singular = (node for node in self.tests if not node.test_metadata and manifest.owns(node))
        self._by_file = {Path(node.path).stem: node for node in singular}

    def _keys_of(self, node: Resource, tested: Resource) -> list[str]:
        """The keys of the promises that a generic test stands for."""
        if not self.plan.is_plain:
            marker = markers.read(dict(node.entry))
            return list(marker.get("checks") or [marker.get("check", "")])
        name, column, arguments = spelt(node)
        place = ownership.column_key(column) if column else ()
        keys = [ownership.test_key(place, name, arguments, own) for own in (node.name, None)]
        # A version of a model also runs the tests of the model's own entry.
        subjects = (tested.id, tested.id.removesuffix(f".v{tested.version}"))
        lines = (self.plan.lock.subjects.get(subject, {}).get(key) for key in keys for subject in subjects)
        found = next(filter(None, lines), {}).get("for") or []
        return found if isinstance(found, list) else [found]

    def _expect(self, rendering: Rendering, table: RenderedTable) -> Iterator[_Expected]:
        subject = table.node.unique_id(self.layout.project.name)
        exact = {check.promise for test in table.tests if isinstance(test, Singular) for check in test.checks}
        for test in table.tests:
            if not isinstance(test, Singular) and test.checks[0].promise in exact:
                continue  # an adopted test, whose verdict depends on the column's collation
            if isinstance(test, Singular | AuthoredFile):
                path = (
                    singular_path(self.layout, rendering, table, test, self.plan.is_plain)
                    if isinstance(test, Singular)
                    else test.path
                )
                found = [self._by_file[path.stem]] if path.stem in self._by_file else []
            else:
                found = self._generic.get((subject, test.key), [])
            if not found:
                yield _Expected(test, None, _ABSENT)
            elif isinstance(test, AuthoredFile) or (isinstance(test, Authored) and test.is_rule):
                yield _Expected(test, found[0], self._overruled(test, found[0]))
            else:
                yield _Expected(test, found[0], _loosened(test, found[0].config))

    def _overruled(self, test: Authored | AuthoredFile, node: Resource) -> str | None:
        """How the project overrules a rule's test, if it does. The rule and a package may set anything."""
        if isinstance(test, AuthoredFile):
            own, suspects = re.findall(r"\w+", test.sql), list(inherited.DEFAULTS)
        else:
            own, suspects = [*test.settings, *test.implied], list(self.layout.test_macros.settings(test.name))
        for key in (key for key in inherited.loosening(node.config) if key not in own):
            if key in suspects or self.layout.project.test_setting(node.fqn[1:], key) is not None:
                return f"The project sets `{key}` on this test, which changes what it checks."
        return None

    def selection(self, renderings: Sequence[Rendering]) -> tuple[list[str], list[str]]:
        """What dbt is to select, and to exclude. It names the fewer, as a command line has a limit."""
        expected = (
            each
            for rendering in renderings
            for table in rendering.tables
            for each in self._expect(rendering, table)
        )
        chosen = {each.node.id: each.node.name for each in expected if each.node and not each.problem}
        names = dict.fromkeys(chosen.values())
        others = dict.fromkeys(node.name for node in self.tests if node.name not in names)
        if len(names) <= len(others):
            return [f"fqn:{name}" for name in names], []
        return ["resource_type:test"], [f"fqn:{name}" for name in others]

    def broken(self, rendering: Rendering, results: Mapping[str, Result]) -> Iterator[tuple[str, Outcome]]:
        for each in (each for table in rendering.tables for each in self._expect(rendering, table)):
            if each.node and not each.problem and (result := results.get(each.node.id)) and result.failures:
                yield each.node.id, _outcome(each.test.checks[0], each.test, result)

    def fill_in(self, run: Run, rendering: Rendering, results: Mapping[str, Result]) -> Run:
        outcomes: list[Outcome] = []
        for table in rendering.tables:
            if not table.code and rendering.contract.is_draft:
                cause = f"The {table.node} is not written yet."
                checks = (*(check for test in table.tests for check in test.checks), *table.enforced)
                outcomes += [
                    Outcome(check.promise, "warning", check.expected, cause=cause, pending=True)
                    for check in checks
                ]
                continue
            outcomes += [
                outcome for each in self._expect(rendering, table) for outcome in _outcomes(each, results)
            ]
            node = self.manifest.nodes.get(table.node.unique_id(self.layout.project.name))
            is_enforced = node and node.has_contract and node.materialized in CHECKED
            status, cause = _ENFORCED if is_enforced else _NOT_ENFORCED
            outcomes += [
                Outcome(check.promise, status, check.expected, cause=cause) for check in table.enforced
            ]
        # Among others that were tested, it is no error that all of its promises are gaps, or the build's.
        ran = any(each.status != "skipped" for each in outcomes) or bool(results and (outcomes or run.gaps))
        return replace(run, outcomes=tuple(outcomes), error=None if ran else _NOTHING)


def _outcomes(expected: _Expected, results: Mapping[str, Result]) -> Iterator[Outcome]:
    result = results.get(expected.node.id) if expected.node else None
    for check in expected.test.checks:
        if expected.problem or not result or result.status == "skipped":
            yield Outcome(
                check.promise, "error", check.expected, cause=expected.problem or "dbt did not run this test."
            )
        else:
            yield _outcome(check, expected.test, result)


def _loosened(test: Test, config: Json) -> str | None:
    """How dbt_project.yml changes what a generated test means, if it does."""
    if str(config.get("severity")).lower() not in (test.severity, test.promised_severity):
        return "The project changes the severity of this test."
    wanted = inherited.GRADED if isinstance(test, Singular) and test.graded else inherited.DEFAULTS
    key = next(iter(inherited.loosening(config, wanted)), None)
    return key and f"The project sets `{key}` on this test, which changes what it checks."


def _in_doubt(check: Check) -> Outcome:
    """What a graded test means by its lower level."""
    if isinstance(check.measure, Newest):
        status: Status = "error" if check.severity == "error" else "warning"
        return Outcome(check.promise, status, check.expected, cause=ONLY_DATES[0], hint=ONLY_DATES[1])
    found, hint = TOO_EARLY if isinstance(check.measure, RowsIn) else ("a value on a bound", ON_A_BOUND)
    return Outcome(check.promise, "warning", check.expected, found, hint=hint)


def _outcome(check: Check, test: Test, result: Result) -> Outcome:
    sql = re.sub(r"\A(\s|--.*)*", "", result.compiled_code or "").strip() or None
    if result.status not in ("pass", "warn", "fail"):
        lines = [line.strip() for line in str(result.message).splitlines() if line.strip()]
        return Outcome(check.promise, "error", check.expected, cause=" ".join(lines[1:2] or lines), sql=sql)
    failures = result.failures or 0
    if result.status == "warn" and not failures and isinstance(test, Generic | Singular):
        return Outcome(check.promise, "error", check.expected, cause=_REFUSED, sql=sql)
    if result.status == "pass":
        return Outcome(check.promise, "passed", check.expected, "no failure in dbt", sql=sql)
    if isinstance(test, Singular) and test.graded and (result.status, failures) == ("warn", 1):
        return replace(_in_doubt(check), sql=sql)
    status: Status = broken(check) if result.status == "fail" else "warning"
    if isinstance(test, Authored | AuthoredFile):  # what these count, and when they only warn, is their own
        return Outcome(
            check.promise, status, check.expected, f"{plural(failures, 'failure')} in dbt", sql=sql
        )
    hint = (
        "It only warns, as the project was synced with --severity warn." if status != broken(check) else None
    )
    if isinstance(test, Generic) and test.name in ("unique", "accepted_values"):
        found = plural(failures, "bad value")  # these count values, not rows
    elif check.thresholds == NONE and not (isinstance(test, Singular) and "_measured" in test.sql):
        found = plural(failures, "bad row")
    else:
        found, hint = "that it is not so", hint or _NO_VALUE
    return Outcome(check.promise, status, check.expected, found, hint=hint, sql=sql)
