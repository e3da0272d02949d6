"""Runs one command of deltalake or pyarrow, and prints its result as JSON."""

import json
import os
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

Rows = list[dict[str, Any]]


def make_events(path: str, rows: str, files: str, matches: str, user: str, settings: str) -> None:
    """Events of a million users, of which the given one has rows at even distances."""
    total, count = int(rows), int(files)
    step = total // int(matches)
    users = pa.array([f"user-{i:07d}" for i in range(1_000_000)])
    pages = pa.array([f"/products/{i}" for i in range(5000)])
    countries = pa.array(["BR", "DE", "FR", "GB", "IN", "JP", "NG", "US"])
    purged = users.index(user).as_py()
    random = np.random.default_rng(1)
    for file in range(count):
        ids = np.arange(file * total // count, (file + 1) * total // count)
        who = random.integers(len(users), size=len(ids))
        who[who == purged] = 0
        who[(ids % step == step // 2) & (ids // step < int(matches))] = purged
        micros = 1_700_000_000_000_000 + ids * 1000 + random.integers(1000, size=len(ids))
        events = pa.table({
            "id": ids,
            "user_id": users.take(who),
            "at": pa.array(micros, pa.timestamp("us", "UTC")),
            "country": countries.take(random.integers(len(countries), size=len(ids))),
            "amount": random.integers(1, 100_000, size=len(ids)) / 100,
            "page": pages.take(random.integers(len(pages), size=len(ids))),
        })
        write_deltalake(path, events, mode="append", configuration=json.loads(settings) if file == 0 else None)


def make_typed(path: str, settings: str) -> None:
    """Forty rows of every type, with nulls, in two partitions and behind a checkpoint."""
    def row(i: int) -> dict[str, Any]:
        values = {
            "small": i - 20, "ratio": i / 10, "price": Decimal(i * 101 - 2000) / 100, "big": Decimal(10**19 + i),
            "flag": i % 3 == 0, "text": "é" * 40 + f"{i:02d}", "blob": bytes([i, 255]),
            "stamp": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(microseconds=i * 100_001),
            "local": datetime.fromisoformat("1969-12-31T23:59:59") + timedelta(microseconds=i * 100_001),
            "owner": {"email": f"e{i:02d}@x", "age": i}, "tags": [f"t{i}", None][: i % 3], "attrs": [("k", i)],
        }
        return {"id": i, "day": date(2024, 1, 1 + i % 2), **(values if i % 7 else {})}

    schema = pa.schema({
        "id": pa.int64(), "day": pa.date32(), "small": pa.int16(), "ratio": pa.float32(), "price": pa.decimal128(9, 2),
        "big": pa.decimal128(30, 0), "flag": pa.bool_(), "text": pa.string(), "blob": pa.binary(),
        "stamp": pa.timestamp("us", "UTC"), "local": pa.timestamp("us"),
        "owner": pa.struct({"email": pa.string(), "age": pa.int32()}), "tags": pa.list_(pa.string()),
        "attrs": pa.map_(pa.string(), pa.int64()),
    })
    rows = pa.Table.from_pylist([row(i) for i in range(40)], schema)
    write_deltalake(path, rows, partition_by=["day"], configuration=json.loads(settings))
    DeltaTable(path).create_checkpoint()


def query(path: str, *statements: str) -> list[Rows]:
    session = QueryBuilder().register("t", DeltaTable(path))
    return [pa.table(session.execute(sql).read_all()).to_pylist() for sql in statements]


def changes(path: str, version: str) -> Rows:
    feed = pa.table(DeltaTable(path).load_cdf(starting_version=int(version)).read_all())
    rows: list[dict[str, Any]] = feed.select(["id", "_change_type"]).to_pylist()
    return rows


def delete(path: str, where: str) -> dict[str, float]:
    began = time.perf_counter()
    DeltaTable(path).delete(where)
    return {"seconds": time.perf_counter() - began}


def differing(old: str, new: str, step: str) -> list[str]:
    """The Parquet files of one folder that are not those of another without every step-th row."""
    def differs(name: str) -> bool:
        before, after = (pq.ParquetFile(os.path.join(d, name), page_checksum_verification=True) for d in (old, new))
        kept = [row for i, row in enumerate(before.read().to_pylist()) if i % int(step)]
        return repr(kept) != repr(after.read().to_pylist()) or not before.schema.equals(after.schema)

    return [name for name in sorted(os.listdir(new)) if differs(name)]


COMMANDS: dict[str, Callable[..., object]] = {
    f.__name__: f for f in (make_events, make_typed, query, changes, delete, differing)
}
print(json.dumps(COMMANDS[sys.argv[1]](*sys.argv[2:]), default=str), flush=True)
# The native thread pools can abort the interpreter while it shuts down.
os._exit(0)
