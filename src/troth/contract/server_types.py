"""The types of server, with one row of facts for each engine.

An engine is its row here, its adapter in `engines/` and its flavor in `sql/flavors/`. Every other module
learns of it from this table. It lies this low because even reading a contract needs it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean


class ServerKeys(NamedTuple):
    """The standard's keys by which an entry of `servers` says where its data is, from the outside in."""

    address: str | None = "host"
    database: str | None = "database"
    schema: str = "schema"
    port: int | None = None
    """The usual port, where the standard requires it to be stated."""

    @property
    def levels(self) -> tuple[str, ...]:
        """The keys that it has. The first two are a URL's host and path."""
        return tuple(filter(None, (self.address, self.database, self.schema)))

    @property
    def place(self) -> tuple[str, ...]:
        """The keys that lead to the database."""
        return tuple(filter(None, (self.address, "port" if self.port else None, self.database)))


class Service(NamedTuple):
    """What troth sends secrets to: the variables that hold them, and those that name its host."""

    prefixes: tuple[str, ...]
    host_variables: tuple[str, ...]
    vendor: str | None = None
    """A pattern for the hosts that only its maker can run."""


class ServerType(NamedTuple):
    """A type of server that troth can test. dbt's adapter for it has the same name."""

    adapter: str
    """A module in `engines/`, with `address(server, settings)`."""
    flavor: str
    """A flavor in `sql/flavors/`, by the type of server that it is named after."""
    same_as: str | None = None
    """The type that this is another name for, whose row has the rest of the facts."""
    extra: tuple[str, tuple[str, ...]] | None = None
    """The extra that it needs and the modules in it, if the adapter does not import one of its own name."""
    keys: ServerKeys | None = None
    """The keys that say where its data is, for a database that is reached over a network."""
    service: Service | None = None
    import_help: tuple[str, str] | None = None
    """Its name in words and an example of --source, if it takes the usual options of `troth import`."""
    dbt_servers: tuple[str, ...] = ()
    """The other types of server that its dbt adapter builds on."""
    dbt_adapters: tuple[str, ...] = ()
    """The other dbt adapters that may build on it."""
    dbt_setting: tuple[str, str, str | None] | None = None
    """A setting that the standard lacks: its key in a dbt profile, its custom property, and its default."""
    dbt_login: Mapping[str, str] = {}
    """A dbt profile's keys for signing in, and the `DATACONTRACT_<ENGINE>_*` variables that mean the same."""
    openmetadata: tuple[str, ...] = ()
    """OpenMetadata's other types of service that it serves."""


_IN = r"(?:[a-z0-9_-]+\.)+"
_PASSWORD = {"password": "PASSWORD", "pass": "PASSWORD"}
ENGINES = {
    "duckdb": ServerType("duckdb", "duckdb", dbt_adapters=("postgres",)),
    "postgres": ServerType(
        adapter="postgres",
        flavor="postgres",
        keys=ServerKeys(port=5432),
        service=Service(
            ("DATACONTRACT_POSTGRES_", "PGPASSWORD", "PGUSER", "PGDATABASE", "PGHOST"),
            ("DATACONTRACT_POSTGRES_HOST", "PGHOST"),
            r"/.*",  # the folder of a socket on this machine
        ),
        dbt_servers=("postgresql", "cloudsql"),
        dbt_adapters=("duckdb",),
        dbt_login=_PASSWORD,
        openmetadata=("timescale",),
    ),
    "postgresql": ServerType("postgres", "postgres", same_as="postgres"),
    "redshift": ServerType(
        adapter="redshift",
        flavor="redshift",
        keys=ServerKeys(),
        service=Service(
            ("DATACONTRACT_REDSHIFT_",),
            ("DATACONTRACT_REDSHIFT_HOST",),
            rf"{_IN}redshift(?:-serverless)?\.amazonaws\.com(?:\.cn)?",
        ),
        import_help=("Redshift", "redshift.example.com --database shop --schema sales"),
        dbt_setting=("port", "port", "5439"),
        dbt_login={
            **_PASSWORD,
            "sslmode": "SSLMODE",
            "region": "REGION",
            "cluster_id": "CLUSTER_IDENTIFIER",
            "serverless_work_group": "WORKGROUP",
        },
    ),
    "snowflake": ServerType(
        adapter="snowflake",
        flavor="snowflake",
        keys=ServerKeys("account"),
        service=Service(
            ("DATACONTRACT_SNOWFLAKE_",),
            ("DATACONTRACT_SNOWFLAKE_HOST", "DATACONTRACT_SNOWFLAKE_AUTHENTICATOR"),
            rf"{_IN}snowflakecomputing\.(?:com|cn)",
        ),
        import_help=("Snowflake", "acme-prod --database shop --schema sales"),
        dbt_login={
            **_PASSWORD,
            "token": "TOKEN",
            "authenticator": "AUTHENTICATOR",
            "private_key": "PRIVATE_KEY",
            "private_key_path": "PRIVATE_KEY_FILE",
            "private_key_passphrase": "PRIVATE_KEY_FILE_PWD",
            "role": "ROLE",
            "protocol": "PROTOCOL",
        },
    ),
    "bigquery": ServerType(
        adapter="bigquery",
        flavor="bigquery",
        keys=ServerKeys(None, "project", "dataset"),
        service=Service(
            ("DATACONTRACT_BIGQUERY_",), ("DATACONTRACT_BIGQUERY_API_ENDPOINT",), rf"{_IN}googleapis\.com"
        ),
        import_help=("BigQuery", "acme-prod --dataset sales"),
        dbt_login={
            "keyfile": "ACCOUNT_INFO_JSON_PATH",
            "impersonate_service_account": "IMPERSONATION_ACCOUNT",
            "execution_project": "BILLING_PROJECT",
        },
    ),
    "databricks": ServerType(
        adapter="databricks",
        flavor="databricks",
        keys=ServerKeys(database="catalog"),
        service=Service(
            ("DATACONTRACT_DATABRICKS_",),
            ("DATACONTRACT_DATABRICKS_SERVER_HOSTNAME", "DATACONTRACT_DATABRICKS_HOST"),
            rf"{_IN}(?:(?:cloud|gcp)\.databricks\.com|cloud\.databricks\.us|azuredatabricks\.net"
            r"|databricks\.azure\.(?:us|cn))",
        ),
        import_help=("Databricks", "acme.cloud.databricks.com --catalog shop --schema sales"),
        dbt_adapters=("spark",),
        dbt_setting=("http_path", "httpPath", None),
        dbt_login={"token": "TOKEN", "client_id": "CLIENT_ID", "client_secret": "CLIENT_SECRET"},
        openmetadata=("unitycatalog",),
    ),
    "trino": ServerType(
        adapter="trino",
        flavor="trino",
        keys=ServerKeys(database="catalog", port=8080),
        service=Service(("DATACONTRACT_TRINO_",), ("DATACONTRACT_TRINO_HOST",)),
        import_help=("Trino", "localhost --port 8080 --catalog lake --schema sales"),
        dbt_servers=("presto",),
        dbt_login={**_PASSWORD, "jwt_token": "JWT_TOKEN"},
    ),
    "mysql": ServerType(
        adapter="mysql",
        flavor="mysql",
        keys=ServerKeys(database=None, schema="database", port=3306),
        service=Service(("DATACONTRACT_MYSQL_", "MYSQL_PWD"), ("DATACONTRACT_MYSQL_HOST", "MYSQL_HOST")),
        import_help=("MySQL or MariaDB", "localhost --database shop"),
        dbt_servers=("mariadb",),
        dbt_adapters=("mariadb",),
    ),
    "mariadb": ServerType("mysql", "mariadb", same_as="mysql", dbt_servers=("mysql",)),
    "spark": ServerType(
        adapter="spark",
        flavor="spark",
        service=Service(("SPARK_REMOTE", "SPARK_CONNECT_"), ("SPARK_REMOTE",)),
        dbt_servers=("databricks", "hive", "glue", "custom"),
    ),
    "dataframe": ServerType("spark", "spark"),
    "local": ServerType("files", "duckdb"),
    "s3": ServerType(
        adapter="files",
        flavor="duckdb",
        extra=("s3", ("botocore", "fsspec")),
        service=Service(
            ("DATACONTRACT_S3_",),
            ("DATACONTRACT_S3_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
            r"s3(?:-fips)?(?:\.dualstack)?(?:[.-][a-z]{2}(?:-[a-z]+)+-\d)?\.amazonaws\.com(?:\.cn)?",
        ),
    ),
    "gcs": ServerType(
        adapter="files",
        flavor="duckdb",
        extra=("s3", ("botocore", "fsspec")),
        service=Service(
            ("DATACONTRACT_GCS_",), ("DATACONTRACT_GCS_ENDPOINT_URL",), r"storage\.googleapis\.com"
        ),
    ),
}

_OTHER_DIALECTS = {
    **{name: name for name in ("athena", "clickhouse", "hive", "materialize", "oracle", "presto")},
    **{name: name for name in ("sqlite", "starrocks", "teradata", "tsql")},
    **dict.fromkeys(("sqlserver", "synapse", "fabric"), "tsql"),
    "azure": "duckdb",
    "cloudsql": "postgres",
    "glue": "spark",  # Athena reads its tables too, but troth tests them on Spark, and dbt-glue builds there
    "impala": "hive",
    "kafka": "spark",
}
"""SQLGlot's dialect for each type of server or dbt adapter that has no flavor of the same name."""

DATABASE_KEYS = {type: row.keys for type, row in ENGINES.items() if row.keys}
"""The keys of each database that is reached over a network."""
PATH_KEYS = {"duckdb": "database", "local": "path"}
"""The key that holds the path, for each type of server that lies on this disk."""
READING_KEYS = ("format", "encoding", "delimiter", "quoted", "decimalSeparator")
"""The settings that say how a file's text is read."""
HOLD_FILES = tuple(type for type, row in ENGINES.items() if row.adapter == "files")


def standard_type(type: str) -> str:
    """The one name for types that are the same, such as `postgres` for `postgresql`."""
    return (ENGINES[type].same_as if type in ENGINES else None) or type


def server_keys(type: str) -> ServerKeys:
    return DATABASE_KEYS.get(standard_type(type), ServerKeys())


def dialect_of(type: str | None) -> str | None:
    """SQLGlot's dialect for a type of server or a dbt adapter. None stands for SQL in general."""
    type = (type or "").lower()
    return _OTHER_DIALECTS.get(type) or (standard_type(ENGINES[type].flavor) if type in ENGINES else None)


def dialect_named(name: str) -> str:
    """The dialect that `--dialect` asks for."""
    if dialect := dialect_of(name):
        return dialect
    known = sorted(set(filter(None, map(dialect_of, (*ENGINES, *_OTHER_DIALECTS)))))
    hint = did_you_mean(name, known) or f"Use one of {', '.join(known)}."
    raise TrothError(f"--dialect does not know `{name}`.", hint)
