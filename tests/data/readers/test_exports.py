"""Tables as warehouses export them mean the same as a clean CSV file, or are refused with why."""

import bz2
import gzip
import lzma
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import feedsim
from feedsim.data.calibrate.study import fit_world
from feedsim.data.evaluate.study import evaluate
from feedsim.data.readers.click_log import LogChoice, read_log
from feedsim.data.readers.columns import Hints
from feedsim.errors import InputError

RNG = np.random.default_rng(0)
REQUESTS, SLOTS, USERS, ITEMS = 2_400, 2, 400, 12
LOG = pl.DataFrame(
    {
        "timestamp": 1_700_000_000 + np.sort(RNG.integers(0, 4 * 86_400, REQUESTS)).repeat(SLOTS),
        "request_id": np.arange(REQUESTS).repeat(SLOTS),
        "user_id": RNG.integers(USERS, size=REQUESTS).repeat(SLOTS),
        "position": np.tile([1, 2], REQUESTS),
        "item_id": RNG.random((REQUESTS, ITEMS)).argsort(1)[:, :SLOTS].ravel(),
        "click": (RNG.random(REQUESTS * SLOTS) < 0.3) * 1,
        "propensity": 1 / ITEMS,
    }
)
CELLS = pl.DataFrame(
    {
        "user_id": np.arange(8).repeat(6),
        "item_id": [f"v{number}" for number in range(6)] * 8,
        "click": RNG.random(48).round(2),
    }
)


def packed(pack):
    return lambda table, path: path.write_bytes(pack(table.write_csv().encode()))


def separated(mark, **options):
    return lambda table, path: path.write_text(table.write_csv(**options).replace(",", mark))


def in_parts(table, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    (path / ".part-0.parquet.crc").write_bytes(b"crc")
    (path / "_temporary").mkdir()
    table.write_parquet(path / "_temporary" / "part-0.parquet")
    for number, part in enumerate(table.iter_slices(len(table) // 3 + 1)):
        part.write_parquet(path / f"part-{number}.snappy.parquet")


WAYS = {
    "t.csv.gz": packed(gzip.compress),
    "gzip.csv": packed(gzip.compress),
    "t.csv.bz2": packed(bz2.compress),
    "t.csv.xz": packed(lzma.compress),
    "t.csv.zst": lambda table, path: table.write_csv(path, compression="zstd"),
    "t.jsonl": lambda table, path: table.write_ndjson(path),
    "t.jsonl.bz2": lambda table, path: path.write_bytes(
        bz2.compress(table.write_ndjson().encode())
    ),
    "utf16.json": lambda table, path: path.write_text(table.write_ndjson() + "\n", "utf-16"),
    "t.dat": separated("::"),
    "quoted.dat": separated("::", quote_style="always"),
    "t.txt": separated(" "),
    "aligned.txt": separated("    "),
    "quoted.txt": separated("  ", quote_style="always"),
    "parts": in_parts,
}


def read(path, **hints):
    return read_log(LogChoice(Path(path), Hints(**hints)))


def rows(log):
    return log.frame.drop("row").with_columns(pl.col("item").cast(pl.String)).rows(named=True)


def matrix(file, **more):
    tables = {
        "days": 1,
        "matrix": {"file": str(file), **more},
        "policies": {"a": {"kind": "random"}},
    }
    return feedsim.from_tables(tables).matrix.recorded.model_dump(exclude={"sha256"})


def fitted(table, items=None):
    table.write_csv("log.csv")
    found = fit_world(LogChoice(Path("log.csv"), items=items)).findings
    return {key: value.value or 0 for key, value in found.values.items()}, " ".join(found.warnings)


@pytest.mark.parametrize("name", WAYS)
def test_every_kind_of_table_is_the_same_in_every_format(name):
    def save(table, stem):
        table.write_csv(f"{stem}.csv")
        WAYS[name](table, path := Path(f"{stem}_{name}"))
        return Path(f"{stem}.csv"), path

    logs = save(LOG, "log")
    assert rows(read(logs[1])) == rows(read(logs[0]))
    assert len({str(matrix(path)) for path in save(CELLS, "cells")}) == 1
    targets = save(pl.DataFrame({"item_id": [3, 4], "position": [1, 2]}), "target")
    assert len({str(evaluate(LogChoice(logs[0]), path).estimates) for path in targets}) == 1
    lists = save(pl.DataFrame({"item_id": range(ITEMS), "published": "2023-11-01"}), "items")
    first, second = (read_log(LogChoice(logs[0], items=path)).catalogue for path in lists)
    assert first.equals(second)


def test_a_folders_partitions_are_columns():
    LOG.write_parquet("whole", partition_by="click")
    assert read("whole").frame["clicks"].sum() == LOG["click"].sum()


def test_parts_may_differ_in_their_columns_and_keep_the_text_of_their_partitions():
    for item, more in ("007", {}), ("7", {"pscore": 0.5}):
        Path(f"t/item_id={item}").mkdir(parents=True)
        pl.DataFrame({"click": [1], **more}).write_parquet(f"t/item_id={item}/part.parquet")
    assert read("t").frame.rows() == [(1, 1, "007", None), (2, 1, "7", 0.5)]


def test_json_lines_may_leave_out_a_key_and_mix_the_types_of_ids():
    lines = [
        '{"item_id": 7, "click": true, "x": NaN}',
        "",
        '{"item_id": "7", "click": 0, "pscore": 0.5}',
    ]
    Path("t.jsonl").write_text("\n".join(lines))
    assert read("t.jsonl").frame.rows() == [(1, 1, "7", None), (3, 0, "7", 0.5)]


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (gzip.compress(LOG.write_csv().encode())[:900], "cannot be read"),
        (gzip.compress(b"item,click\n" * 99)[:14] + b"x" * 99, "cannot be read"),
        (b"BZh9" + b"x" * 99, "cannot be read"),
        (b"\xfd7zXZ\x00" + b"x" * 99, "cannot be read"),
        (b"\x28\xb5\x2f\xfd" + b"x" * 99, "cannot be read"),
        (b'[{"item": 1, "click": 0}]', "row 1 is not a whole JSON object"),
        (b'{"item": 1, "click": 0}\n{"item": 1, "cl', "row 2 is not a whole JSON object"),
        (b'{"item": 1, "click": 0,}\n', "row 1 is not valid JSON"),
        (b'{"click": 0, "x": 1}\n{"click": 0, "x": [1]}', "'x' holds a list in row 2"),
        (b"a.csv".ljust(257, b"\0") + b"ustar\0item,click\n1,0\n", "tar archive"),
        (b"user item click\n1 2 0\n 3 1\n", "row 3 has fewer fields"),
        (b"ARROW1\x00\x00", "Arrow"),
        (bytes(range(256)) * 9, "neither Parquet nor text"),
        (b"item_id~click\n1~0\n", "Separate the columns"),
        (b"item_id,user_id\n1,0\n", "no clicks column.*Export the table with one"),
    ],
    ids=range(15),
)
def test_what_cannot_be_read_is_refused_without_advice_that_cannot_help(content, told):
    Path("t").write_bytes(content)
    with pytest.raises(InputError, match=told) as refusal:
        read("t")
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(("name", "told"), [("notes.txt", "not Parquet"), ("_delta_log", "Delta")])
def test_a_folder_with_more_than_parts_is_refused(name, told):
    in_parts(LOG, Path("parts"))
    Path("parts", name).write_text("x")
    with pytest.raises(InputError, match=told):
        read("parts")


@pytest.mark.parametrize("missing", ["", r"\N", "NULL", "NA", "<NA>", "none", " null\u00a0"])
@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_a_missing_id_is_no_user_and_no_item(missing, write):
    def without(column, some):
        kept = pl.when(pl.col("request_id") % 10 >= some).then(pl.col(column).cast(pl.String))
        return kept.otherwise(pl.lit(missing)).alias(column)

    write(LOG.with_columns(without("user_id", 4), without("item_id", 1)), "t")
    found = fit_world(LogChoice(Path("t")))
    values, warnings = found.findings.values, " ".join(found.findings.warnings)
    assert (found.items, found.impressions) == (ITEMS, 0.9 * len(LOG))
    assert values["users.activity_spread"].value < 0.25
    assert values["users.initial"].value == pytest.approx(USERS, rel=0.1)
    assert "item has no value are left out: 480" in warnings and "user has no value" in warnings

    write(CELLS.with_columns(pl.col("item_id").replace("v2", missing)), "cells")
    with pytest.raises(InputError, match="item_id has no value"):
        matrix("cells")


@pytest.mark.parametrize(
    "ids",
    [
        pl.Series([7.0, 2e15], dtype=pl.Float64),
        pl.Series([Decimal("7.00"), Decimal(2 * 10**15)], dtype=pl.Decimal(20, 2)),
        pl.Series(["\u00a07 ", "2000000000000000\u200b"]),
        pl.Series([b"7\0\0", b"2000000000000000"]),
        pl.Series([" 7", "2000000000000000"], dtype=pl.Categorical),
    ],
)
def test_ids_are_the_same_whatever_their_type_and_padding(ids):
    pl.DataFrame({"item_id": ids, "user_id": ids, "click": 0}).write_parquet("t")
    assert read("t").frame.select("item", "user").rows() == [
        ("7", 7),
        (f"{2 * 10**15}", 2 * 10**15),
    ]


@pytest.mark.parametrize("column", ["user_id", "item_id", "request_id", "timestamp"])
def test_values_too_large_for_their_type_of_float_are_refused(column):
    small = pl.col("user_id", "item_id", "request_id").cast(pl.Float32)
    LOG.with_columns(small).write_parquet("small")
    LOG.write_csv("clean")
    assert rows(read("small")) == rows(read("clean"))
    LOG.with_columns((pl.col(column) + 2**25).cast(pl.Float32)).write_parquet("large")
    with pytest.raises(InputError, match=f"{column} is .* too large for its type, Float32"):
        read("large")


@pytest.mark.parametrize(
    "write", [pl.DataFrame.write_parquet, pl.DataFrame.write_csv, pl.DataFrame.write_ndjson]
)
def test_ids_that_a_double_has_rounded_are_refused(write):
    write(LOG.with_columns(pl.col("user_id") + 9.5e15), "t")
    with pytest.raises(InputError, match="rounded"):
        read("t")


def test_a_matrix_whose_clicks_are_all_empty_is_no_world():
    CELLS.with_columns(click=None).write_csv("m.csv")
    with pytest.raises(InputError, match="no row has a value"):
        matrix("m.csv", missing="no_click")


def test_a_matrix_divides_clicks_by_impressions():
    days = CELLS.with_columns(click=(pl.col("click") > 0.5) * 1, impressions=4)
    pl.concat([days, days.with_columns(click=pl.col("click") * 0)]).write_csv("m.csv")
    assert matrix("m.csv")["mean_ctr"] == pytest.approx(days["click"].mean() / 8)

    days.rename({"impressions": "view_count"}).write_csv("m.csv")
    with pytest.raises(InputError, match="has a column 'view_count'"):
        matrix("m.csv")

    CELLS.with_columns(impressions=4).write_csv("m.csv")
    with pytest.raises(InputError, match=r'no count of clicks.*matrix.columns.impressions = ""'):
        matrix("m.csv")
    mean = matrix("m.csv", columns={"impressions": ""})["mean_ctr"]
    assert mean == pytest.approx(CELLS["click"].mean())


@pytest.mark.parametrize("heading", ["sample_weights", "count", "Event Count"])
def test_a_column_of_weights_is_not_ignored(heading):
    weights = (10 - 9 * pl.col("click")).alias(heading)
    LOG.with_columns(weights, n=1, frequency=pl.lit("daily")).write_csv("t.csv")
    with pytest.raises(InputError, match=f"{heading} is 10.*--column weight="):
        read("t.csv")
    assert len(read("t.csv", columns={"weight": ""}).frame) == len(LOG)
    CELLS.with_columns(weights).write_csv("m.csv")
    with pytest.raises(InputError, match=heading):
        matrix("m.csv")


def test_a_target_for_each_user_is_not_taken_for_one_list():
    LOG.write_csv("log.csv")
    Path("t.csv").write_text("user_id,item_id,position\n1,3,1\n2,4,2\n")
    with pytest.raises(InputError, match="column user_id"):
        evaluate(LogChoice(Path("log.csv")), Path("t.csv"))


@pytest.mark.parametrize("header", [True, False])
def test_a_wide_matrix_is_refused_with_how_to_reshape_it(header):
    wide = CELLS.pivot("item_id", index="user_id", values="click")
    wide.write_csv("wide.csv", include_header=header)
    with pytest.raises(InputError, match="is a wide table") as refusal:
        matrix("wide.csv")
    advice = str(refusal.value).partition("With Polars: ")[2]
    eval(advice, {"table": wide}).write_csv("long.csv")
    CELLS.write_csv("clean.csv")
    assert matrix("long.csv") == matrix("clean.csv")


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("timestamp", 1_750_000_000),
        ("timestamp", 1_699_000_000),
        ("timestamp", 1_699_980_000),
        ("position", 0),
    ],
)
def test_one_stray_row_decides_no_setting(column, value):
    stray = LOG.clone()
    stray[900, column] = value
    (found, warnings), (clean, _) = fitted(stray), fitted(LOG)
    assert found == pytest.approx(clean, rel=0.02, abs=0.01)
    assert "Stray rows" in warnings and "row 902" in warnings


@pytest.mark.parametrize("day", [-1, 5])
def test_one_stray_date_adds_no_day(day):
    dated = LOG.with_columns(day=(pl.col("timestamp") - 1_700_000_000) // 86_400).drop("timestamp")
    stray = dated.clone()
    stray[900, "day"] = day
    assert fitted(stray)[0] == pytest.approx(fitted(dated)[0], rel=0.02, abs=0.01)


def test_a_top_slot_that_is_seldom_logged_is_no_stray():
    assert (
        "Stray" not in fitted(LOG.filter((pl.col("position") > 1) | (pl.col("request_id") < 9)))[1]
    )


def test_a_placeholder_for_users_who_are_not_signed_in_is_no_keen_user():
    user = pl.when(pl.col("request_id") % 4 > 0).then("user_id").otherwise(-1)
    found, warnings = fitted(LOG.with_columns(user_id=user))
    assert found["users.activity_spread"] < 0.25 and "placeholder" in warnings


def test_one_wrong_date_does_not_hide_ageing():
    rng, count = np.random.default_rng(1), 20_000
    born, item = rng.uniform(-6, 0, 40), rng.integers(40, size=count)
    time = np.sort(rng.uniform(0, 6, count))
    chance = 0.5 * 0.5 ** ((time - born[item]) / 4)
    log = pl.DataFrame({"time_days": time, "item": item, "click": rng.random(count) < chance})
    born[3] = -9_000
    pl.DataFrame({"item": range(40), "published_day": born}).write_csv("items.csv")
    found, warnings = fitted(log.with_columns(propensity=1 / 40), Path("items.csv"))
    assert found["items.half_life_days"] == pytest.approx(4, rel=0.2)
    assert "dated long before" in warnings


@pytest.mark.parametrize(("window", "strays"), [(30, 0), (30, 1), (30, 3), (0, 0)])
def test_a_stray_repeat_does_not_undo_the_no_repeat_rule(window, strays):
    rng, seen, items = np.random.default_rng(2), [[] for _ in range(20)], []
    users = rng.integers(20, size=4_000)
    for number, user in enumerate(users):
        barred = seen[user][-window:] if window else []
        is_stray = number in range(2_000, 2_000 + strays)
        items.append(barred[-2] if is_stray else rng.choice(np.setdiff1d(range(100), barred)))
        seen[user].append(items[-1])
    log = {"time_days": np.arange(4_000) / 1_000, "user": users, "item": items, "click": users % 2}
    assert fitted(pl.DataFrame(log))[0]["feed.no_repeat_items"] == window
