"""PostgreSQL, made to pass for Redshift: its catalog views and functions, behind a proxy for its driver.

A schema named `shared*` stands for one of a datashare, and the database `datashare` is this one again.
This shows that troth's SQL is right if Redshift's functions do what their reference says, and no more.
"""

import re
import select
import socket
import socketserver
import ssl
import struct
from contextlib import contextmanager, suppress
from threading import Thread

from tests.support.servers.loopback import HOST

PASSWORD = "minted"
SETUP = r"""
CREATE COLLATION case_insensitive (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE VIEW svv_tables AS
SELECT *, NULL::text AS remarks FROM information_schema.tables WHERE table_schema NOT LIKE 'shared%';
CREATE VIEW svv_columns AS
SELECT n.nspname::text AS table_schema, c.relname::text AS table_name, attname::text AS column_name,
  attnum AS ordinal_position, CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END AS is_nullable,
  col_description(attrelid, attnum) AS remarks, format_type(atttypid, NULL) AS data_type,
  information_schema._pg_char_max_length(atttypid, atttypmod) AS character_maximum_length,
  information_schema._pg_numeric_precision(atttypid, atttypmod) AS numeric_precision,
  information_schema._pg_numeric_scale(atttypid, atttypmod) AS numeric_scale
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE attnum > 0 AND relkind IN ('r', 'v');
CREATE VIEW svv_all_tables AS
SELECT table_catalog AS database_name, table_schema AS schema_name, *, NULL::text AS remarks FROM information_schema.tables;
CREATE VIEW svv_all_columns AS SELECT current_database() AS database_name, table_schema AS schema_name, * FROM svv_columns;
GRANT SELECT ON svv_tables, svv_columns, svv_all_tables, svv_all_columns TO PUBLIC;
CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql SET row_security = off AS $$
BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query;
EXCEPTION WHEN insufficient_privilege THEN RETURN NEXT '  ->  XN RLS SecureScan t  (cost=0.00..0.14 rows=2 width=4)'; END $$;

CREATE TYPE super AS (v jsonb);
CREATE FUNCTION json_parse(t text) RETURNS super STRICT RETURN ROW(t::jsonb)::super;
CREATE FUNCTION json_serialize(s super) RETURNS varchar RETURN (s).v::text;
CREATE FUNCTION json_typeof(s super) RETURNS varchar RETURN jsonb_typeof((s).v);
CREATE FUNCTION get_array_length(s super) RETURNS int
  RETURN CASE WHEN jsonb_typeof((s).v) = 'array' THEN jsonb_array_length((s).v) END;
CREATE FUNCTION super_member(s super, k text) RETURNS super RETURN ROW((s).v -> k)::super;
CREATE FUNCTION super_text(s super) RETURNS varchar
  RETURN CASE WHEN jsonb_typeof((s).v) = 'string' THEN (s).v #>> '{}' END;
CREATE CAST (super AS varchar) WITH FUNCTION super_text;
DO $$ DECLARE t text; BEGIN
FOREACH t IN ARRAY '{bool,int2,int4,int8,numeric,float4,float8,text,varchar}'::text[] LOOP
  EXECUTE format('CREATE FUNCTION to_super(x %1$s) RETURNS super STRICT RETURN ROW(to_jsonb(x))::super;'
    'CREATE CAST (%1$s AS super) WITH FUNCTION to_super(%1$s)', t);
END LOOP; END $$;
CREATE FUNCTION no_text(bool) RETURNS varchar LANGUAGE plpgsql
  AS $$ BEGIN RAISE 'cannot cast type boolean to character varying'; END $$;
UPDATE pg_cast SET castfunc = 'no_text'::regproc
  WHERE castsource = 'bool'::regtype AND casttarget = 'varchar'::regtype;

CREATE FUNCTION try_cast(t text, type text, INOUT result anyelement) LANGUAGE plpgsql AS $$
BEGIN EXECUTE format('SELECT CAST($1 AS %s)', type) INTO result USING t;
EXCEPTION WHEN data_exception THEN result := NULL; END $$;
CREATE FUNCTION can_json_parse(t text) RETURNS boolean RETURN try_cast(t, 'jsonb', NULL::jsonb) IS NOT NULL;
CREATE FUNCTION plain(t text, how text) RETURNS text RETURN t;
CREATE FUNCTION pcre_instr(t text, p text, start int, nth int, option int, flags text) RETURNS int
  RETURN CASE WHEN t = '' THEN 0 ELSE regexp_instr(t COLLATE "C", p, start, nth, option) END;
CREATE FUNCTION pcre_replace(t text, p text, r text, start int, flags text) RETURNS text
  RETURN regexp_replace(t COLLATE "C", p, r, 'g');
CREATE FUNCTION getdate() RETURNS timestamp RETURN localtimestamp(0);
CREATE FUNCTION dateadd(unit text, n int, t timestamp) RETURNS timestamp RETURN t + (n || unit)::interval;
"""
_TOKENS = re.compile(r"""'(?:[^'\\]|''|\\.)*'|(?:"(?:[^"]|"")*"\.?)+|--[^\n]*|\w+\(?|\s+|.""", re.DOTALL)
_FUNCTIONS = {"COLLATE(": "(plain(", "REGEXP_INSTR(": "pcre_instr(", "REGEXP_REPLACE(": "pcre_replace("}
_SETTINGS = {
    "SET query_group": "SET redshift.query_group",
    "SET enable_case_sensitive_identifier": "SET redshift.enable_case_sensitive_identifier",
}
_VERSION = re.compile(rb"S\0\0\0.server_version\0[^\0]*\0", re.DOTALL)
_REDSHIFTS_VERSION = b"S\0\0\0\x19server_version\08.0.2\0"
_SSL_REQUEST = struct.pack("!ii", 8, 80877103)


def translate(sql):
    """Only the syntax that PostgreSQL does not have."""
    for theirs, ours in _SETTINGS.items():
        sql = sql.replace(theirs, ours)
    if sql.startswith("SET search_path"):
        return f"{sql}, public"
    if sql.startswith("EXPLAIN "):
        return f"SELECT public.plan_of($plan${translate(sql.removeprefix('EXPLAIN '))}$plan$)"
    sql = sql.replace('"datashare".', "")
    sql = sql.replace("LOWER('datashare')", "current_database()")
    out, opened = [], []
    for token in _TOKENS.findall(sql):
        if token.endswith("(") and token[0] not in "'\"-":
            opened.append((token, len(out)))
        elif token == ")" and opened:
            function, start = opened.pop()
            if function == "TRY_CAST(":
                value, _, type = "".join(out[start + 1 :]).rpartition(" AS ")
                out[start + 1 :] = [f"{value}, '{type}', NULL::{type}"]
            token = ') COLLATE "C")' if function == "COLLATE(" else token
        elif token[0] == "'" and opened and opened[-1][0].startswith("REGEXP_"):
            token = re.sub(r"\\\\(?:\\\\|z|x\{(\w+)\})", _escape, token)
        elif token[0] == '"' and "".join(out[-2:]).strip().upper() not in (
            "FROM",
            "JOIN",
            "INTO",
            "TABLE",
            "VIEW",
            ".",
        ):
            column, *keys = re.findall(r'"(?:[^"]|"")*"', token)
            if keys and not token.endswith("."):
                token = "super_member(" * len(keys) + column + "".join(f", '{key[1:-1]}')" for key in keys)
        out.append(_FUNCTIONS.get(token, token))
    return "".join(out)


def _escape(found):
    """PCRE's, in a string literal, as PostgreSQL spells it."""
    return rf"\\U{int(found[1], 16):08X}" if found[1] else found[0].replace("z", "Z")


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError, struct.error),
            socket.create_connection((HOST, self.server.behind)) as postgres,
        ):
            client = self._start(postgres)
            for each in (client, postgres):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay(client, postgres)

    def _start(self, postgres):
        """PostgreSQL refuses the driver's own start-up parameters."""
        client = self.request
        if (head := _read(client, 8)) == _SSL_REQUEST:
            client.sendall(b"S")
            client = self.server.tls.wrap_socket(client, server_side=True)
            head = _read(client, 8)
        words = _read(client, struct.unpack("!i", head[:4])[0] - 8).split(b"\0")
        given = dict(zip(words[::2], words[1::2], strict=False))
        if given[b"user"] != b"postgres":
            _ask_for_password(client)
        options = b"-c standard_conforming_strings=off -c escape_string_warning=off -c jit=off -c role="
        kept = {b"user": b"postgres", b"database": given[b"database"], b"options": options + given[b"user"]}
        body = head[4:] + b"".join(b"%s\0%s\0" % pair for pair in kept.items()) + b"\0"
        postgres.sendall(struct.pack("!i", len(body) + 4) + body)
        return client

    def _relay(self, client, postgres):
        while True:
            is_buffered = isinstance(client, ssl.SSLSocket) and client.pending()
            if not is_buffered and postgres in select.select([client, postgres], [], [])[0]:
                if not (answer := postgres.recv(65536)):
                    return
                client.sendall(_VERSION.sub(_REDSHIFTS_VERSION, answer))
                continue
            kind, size = struct.unpack("!ci", _read(client, 5))
            body = _read(client, size - 4)
            if kind == b"P":
                name, sql, rest = body.split(b"\0", 2)
                if b"hang_up" in sql:
                    return
                self.server.statements.append(sql.decode())
                body = b"\0".join([name, translate(sql.decode()).encode(), rest])
            postgres.sendall(kind + struct.pack("!i", len(body) + 4) + body)


def _ask_for_password(client):
    """Here, since the driver cannot do PostgreSQL's SCRAM."""
    client.sendall(struct.pack("!cii", b"R", 8, 3))
    _, size = struct.unpack("!ci", _read(client, 5))
    if _read(client, size - 4) != PASSWORD.encode() + b"\0":
        refusal = b"SFATAL\0C28000\0Mpassword authentication failed\0\0"
        client.sendall(struct.pack("!ci", b"E", len(refusal) + 4) + refusal)
        raise PermissionError


def _read(connection, size):
    data = b""
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    return data


@contextmanager
def running(cluster, database):
    """The proxy. It keeps its `statements`, and hangs up on one that says `hang_up`. Set `tls` for TLS."""
    with cluster.connect() as connection:
        connection.execute(f"CREATE DATABASE {database}")
    with cluster.connect(dbname=database) as connection:
        connection.execute(SETUP)
    with socketserver.ThreadingTCPServer((HOST, 0), _Session) as proxy:
        proxy.daemon_threads, proxy.behind, proxy.statements = True, cluster.port, []
        Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        yield proxy
        proxy.shutdown()
    with cluster.connect() as connection:
        connection.execute(f"DROP DATABASE {database} WITH (FORCE)")
