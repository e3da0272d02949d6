"""Deletes one user's rows through a REST catalog, and prints how long that took once the engine was loaded.

usage: engines.py pyiceberg|duckdb|count CATALOG_URL TABLE USER

count deletes nothing, and prints DuckDB's count of the rows, of their distinct ids, and of the user's rows.
"""

import json
import sys
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Cannot(Exception):
    """The engine has no such delete."""


def with_pyiceberg(url: str, name: str, user: str) -> Callable[[], None]:
    import pyiceberg.io.pyarrow  # noqa: F401 (loaded now, so that it is not timed)
    from pyiceberg.catalog.rest import RestCatalog
    from pyiceberg.expressions import EqualTo

    catalog = RestCatalog("bench", uri=url)
    if catalog.load_table(name).format_version > 2:
        raise Cannot("it writes no table of format version 3")
    return lambda: catalog.load_table(name).delete(EqualTo("user_id", user))


def attach(url: str) -> "DuckDBPyConnection":
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    for extension in ("avro", "httpfs", "iceberg"):
        folder = Path(str(files(f"duckdb_extension_{extension}")))
        db.load_extension(str(next(folder.rglob("*.duckdb_extension"))))
    db.execute(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{url}', AUTHORIZATION_TYPE 'none')")
    return db


def with_duckdb(url: str, name: str, user: str) -> Callable[[], None]:
    db = attach(url)

    def delete() -> None:
        db.execute(f"DELETE FROM lake.{name} WHERE user_id = '{user}'")

    return delete


def main(engine: str, url: str, name: str, user: str) -> object:
    if engine == "count":
        counts = "count(*), count(DISTINCT id), count(*) FILTER (user_id = ?)"
        return attach(url).execute(f"SELECT {counts} FROM lake.{name}", [user]).fetchone()
    try:
        delete = {"pyiceberg": with_pyiceberg, "duckdb": with_duckdb}[engine](url, name, user)
    except Cannot as reason:
        return {"cannot": str(reason)}
    began = time.perf_counter()
    delete()
    return {"seconds": time.perf_counter() - began}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
