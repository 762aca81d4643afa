"""SQLite files that hold nothing the log does not, and so are thrown away rather than repaired."""

import logging
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import orjson
from sqlite_utils import Database

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = (128, 32, 8, 2, 1)  # few sizes, so that the statements stay prepared

# Without these, sqlite3 searches for an adapter whenever it binds such a value: a microsecond each.
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), {None: None}.get)


def open_disposable(path: Path, schema: str, version: int, cache_mib: int) -> sqlite3.Connection:
    """Open `path` for writing; start it afresh if it is missing, unreadable or of another version."""
    try:
        return _open(path, schema, version, cache_mib)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        log.warning("starting a derived file afresh", extra={"file": path.name, "cause": str(error)})
    remove_database(path)
    return _open(path, schema, version, cache_mib)


def is_damage(error: BaseException) -> bool:
    """Whether the file's content is at fault, and not a lock, a full disk or a statement."""
    return type(error) is sqlite3.DatabaseError


def remove_database(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def short(digest: str) -> str:
    """SQL for the 12 hex digits by which a digest column is indexed.

    Digests arrive in random order, so each touches its own index page. Short keys keep the index a
    quarter of the size. They may collide: a match on them is always confirmed on the whole digest.
    """
    return f"substr({digest}, 8, 12)"


def is_digest(column: str, value: str = "?1") -> str:
    """SQL for `column = value` that uses the column's short index.

    Without the plus sign, SQLite would put the value in the column's place and then find no index.
    """
    return f"({short(column)} = {short(value)} AND +{column} = {value})"


def rows_with_digests(table: str, column: str) -> str:
    """SQL for the rows of `table` whose `column` is in the `json_list` bound as ?1, which has no repeats.

    A join needs no temporary table, as IN would, which matters where the list is short.
    """
    return f"(SELECT value AS wanted FROM json_each(?1)) CROSS JOIN {table} ON {is_digest(column, 'wanted')}"


def insert_rows(connection: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Many rows to a statement, which takes a third less time than `executemany` and holds up other threads less.

    A failed statement is not undone by itself, so the caller must roll back its transaction.
    """
    done = 0
    for count in _ROWS_AT_ONCE:
        while len(rows) - done >= count:
            values = list(chain.from_iterable(rows[done : done + count]))
            connection.execute(_insertion(table, len(rows[0]), count), values)
            done += count


def json_list(values: Iterable[object]) -> str:
    return orjson.dumps(list(values)).decode()


@cache
def _insertion(table: str, columns: int, rows: int) -> str:
    return f"INSERT OR FAIL INTO {table} VALUES " + ", ".join([f"({', '.join('?' * columns)})"] * rows)


def _open(path: Path, schema: str, version: int, cache_mib: int) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        database = Database(connection, recursive_triggers=False, execute_plugins=False)
        database.enable_wal()
        database.executescript(
            f"PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cache_size = {-1024 * cache_mib};"
            f"PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 16384; PRAGMA journal_size_limit = {128 << 20};"
        )
        if not database.table_names():
            database.executescript(f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;")
        [found] = connection.execute("PRAGMA user_version").fetchone()
        if found != version:
            raise sqlite3.DatabaseError(f"schema version {found}, where this release writes {version}")
    except BaseException:
        connection.close()
        raise
    return connection
