"""The workspace that every command starts from: the project, the environment and the contracts."""

import io
import logging
import os
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from troth.base import inputs, limits
from troth.base.errors import Mistake, TrothError
from troth.base.textfile import read_text
from troth.contract.document import parse
from troth.contract.nodes import Map, Node, Scalar
from troth.contract.reader import Library
from troth.contract.variables import VARIABLE, Environment, Origin, Values, VariableFile
from troth.project.settings import Project, find_project_file, load_project

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Workspace:
    """The project's settings, and the library that reads its contracts."""

    project: Project
    library: Library
    _config_file: StrPath | None = None

    @property
    def variables(self) -> Values:
        """Every value that was taken from the environment so far, and so must not be shown."""
        from troth.sql.translations import translations

        respelt = dict(pair for contract in self.library.contracts for pair in translations(contract))
        return Values({**self.project.variables, **self.library.variables}, respelt)

    @classmethod
    def here(cls, config_file: StrPath | None = None) -> "Workspace":
        """The workspace of the working directory. A public function loads it, and passes it down."""
        file = find_project_file()
        environment = _load_environment(file and file.parent, Path(config_file) if config_file else None)
        project = load_project(file, environment)
        for server in project.servers:
            server.add_to_inputs()
        if database := environment.get("DATACONTRACT_DUCKDB_DATABASE"):
            inputs.add(Path(database))
        return cls(project, Library(environment), config_file)

    def reloaded(self) -> "Workspace":
        """The workspace as it is now, after its files may have changed."""
        return self.here(self._config_file)


def _load_environment(project_folder: Path | None, config_file: Path | None) -> Environment:
    """The real environment, over `.env`, over datacontract-cli's file. `os.environ` is left alone."""
    project = project_folder or Path()
    files = [read_dotenv(path) for path in dotenv_files(project) if path.is_file()]
    defaults = (Path("datacontract-config.yaml"), Path("~/.datacontract/config.yaml").expanduser())
    if path := config_file or next(filter(Path.is_file, defaults), None):
        files.insert(0, _read_config(path, Environment(os.environ, tuple(files))))
    return Environment(os.environ, files, project)


def dotenv_files(project_folder: Path) -> list[Path]:
    """The places of `.env`. The later one wins."""
    return list(dict.fromkeys(folder / ".env" for folder in (project_folder, Path())))


def read_dotenv(path: Path, warns: bool = True, text: str | None = None) -> VariableFile:
    """The variables in a file, or in the `text` that it once had."""
    from dotenv.parser import parse_stream
    from dotenv.variables import Variable, parse_variables

    values: dict[str, str] = {}
    borrowed: dict[str, frozenset[Origin]] = {}
    real = Environment(os.environ)
    known, characters = ChainMap(values, os.environ), 0
    for key, value, original, is_faulty in parse_stream(
        io.StringIO(read_text(path) if text is None else text)
    ):
        line = original.line + original.string.count("\n", 0, -len(original.string.lstrip()))
        if is_faulty and warns:  # other programs read it too, so it is not refused. The line may be a secret
            logging.getLogger("troth").warning("%s:%d is not NAME=value, and is left out.", path, line)
        elif key and value is not None:
            atoms = list(parse_variables(value))
            parts = [atom.resolve(known) for atom in atoms]
            characters += sum(map(len, parts))
            if characters > limits.CHARACTERS:
                limit = f"the limit of {limits.CHARACTERS:,} characters"
                raise TrothError(f"{path}:{line}: Its variables expand to more than {limit}.")
            names = [atom.name for atom in atoms if isinstance(atom, Variable)]
            borrowed[key] = frozenset().union(*(borrowed.get(name, real.origins(name)) for name in names))
            values[key] = "".join(parts)
    return VariableFile(path, values, borrowed)


def _read_config(path: Path, environment: Environment) -> VariableFile:
    """The variables of datacontract-cli's configuration file.

    `postgres: {username: x}` stands for DATACONTRACT_POSTGRES_USERNAME.
    """

    def flatten(node: Node, name: str) -> Iterator[tuple[str, Scalar]]:
        if isinstance(node, Map):
            for key, value in node.entries.items():
                yield from flatten(value, f"{name}_{key.upper()}")
        elif isinstance(node, Scalar) and node.value is not None and not node.unset:
            yield name.replace("DATACONTRACT_ENTROPY_", "ENTROPY_"), node

    try:
        root = parse(read_text(path), path.as_posix(), environment).root
    except Mistake as mistake:
        raise TrothError(f"{mistake.finding.span}: {mistake.message}", mistake.hint) from None
    if not isinstance(root, Map) and not (isinstance(root, Scalar) and root.value is None):
        raise TrothError(f"{path} must hold a mapping, such as `postgres: {{username: me}}`.")
    scalars = dict(flatten(root, "DATACONTRACT"))
    borrowed = {
        name: frozenset().union(*(environment.origins(used) for used, _ in VARIABLE.findall(node.written)))
        for name, node in scalars.items()
    }
    return VariableFile(path, {name: node.text for name, node in scalars.items()}, borrowed)
