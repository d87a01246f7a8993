import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import exact_ucrl as eu
from exact_ucrl.formats.tables import delimited
from exact_ucrl.formats.tables.labels import number
from exact_ucrl.formats.tables.table import read_table

ROLES = ("state", "action", "next_state")


def read(tmp_path, text, name="table.csv", **options):
    (tmp_path / name).write_text(text)
    return read_table(tmp_path / name, ROLES, ("reward",), **options)


def labels(table):
    return number((table, "state"), (table, "next_state"))[1]


@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(
    "pair",
    [("2.5", "2.50"), (7, "07"), (16, "0x10"), (-3, "-03"), (0, "-00"), (10**17 + 1, 10**17)],
)
def test_a_label_is_its_text_wherever_it_stands(tmp_path, monkeypatch, pair, above, separator):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    rows = ["s,a,s'", *[f"{pair[0]},0,{pair[0]}"] * (above + 1), f"{pair[1]},0,{pair[0]}"]
    assert set(labels(read(tmp_path, "\n".join(rows).replace(",", separator)))) == set(pair)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_quoted_cell_may_hold_a_line_break(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    rows = [f'{i},"go\nnow",{i + 1}' if i % 5 == 0 else f"{i},stay,{i + 1}" for i in range(60)]
    text = ending.join(["\ufeff# by hand, é", "s,a,sp", *rows[:9], *[""] * 200, *rows[9:]])
    frame = read(tmp_path, text).frame
    assert frame.state.tolist() == list(range(60)) == (frame.next_state - 1).tolist()
    assert frame.action.tolist() == ["go\nnow", *["stay"] * 4] * 12


def test_a_late_cell_of_text_changes_no_earlier_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    rewards, ids = np.random.default_rng(0).normal(size=99).tolist(), range(2**31 - 50, 2**31 + 49)
    rows = [f"{s},{s},0,{r!r},{s % 2}" for s, r in zip(ids, rewards, strict=True)]
    (path := tmp_path / "t.csv").write_text("\n".join(["s,a,sp,r,done", *rows, "x,0,0,1/4,yes"]))
    table = read_table(path, ROLES, ("reward", "done"))
    assert labels(table) == [0, *ids, "x"] and table.frame.action.tolist() == [*ids, 0]
    assert table.numbers("reward").tolist() == [*rewards, 0.25]
    assert table.flags("done").tolist() == [*(s % 2 == 1 for s in ids), True]


def test_a_quoted_cell_may_follow_a_blank(tmp_path):
    assert labels(read(tmp_path, 's, a, sp\n"at home", go, "at home"')) == ["at home"]


def test_a_large_id_with_a_point_keeps_its_digits(tmp_path):
    table = read(tmp_path, "s,a,s'\n9007199254740993.0,0,9.007199254740992e+15")
    assert labels(table) == [2**53, 2**53 + 1]


@pytest.mark.parametrize("separator", [",", " "])
def test_numbers_keep_every_digit(tmp_path, separator):
    cells = ["0.000000000000000000000456", "0.1234567890123456789", "2.2250738585072011e-308"]
    text = "\n".join(["s,a,s',r", *(f"0,0,0,{cell}" for cell in cells)])
    table = read(tmp_path, text.replace(",", separator))
    assert table.numbers("reward").tolist() == [float(cell) for cell in cells]


def test_sequences_in_cells_are_one_label_whatever_their_type(tmp_path):
    cells = [(1, 2), [1, 2], np.array([1.0, 2.0]), (np.int64(1), np.int64(2))]
    frame = pd.DataFrame({"s": cells, "a": 0, "next_s": cells[::-1]})
    assert labels(read_table(frame, ROLES)) == ["(1, 2)"]
    assert labels(read(tmp_path, 's,a,next_s\n"(1, 2)",0,"(np.int64(1), np.int64(2))"')) == [
        "(1, 2)"
    ]


def test_a_label_may_be_spread_over_columns(tmp_path):
    numbered = read(tmp_path, "obs_0,obs_1,a,next_obs_1,next_obs_0\n1,up,0,down,1.0")
    columns = {"state": "x+y", "next_state": ["u", "v"]}
    named = read(tmp_path, "x,y,a,v,u\n1,up,0,down,1", columns=columns)
    assert labels(numbered) == labels(named) == ["(1, up)", "(1, down)"]
    with pytest.raises(eu.InputError, match="line 3: column 'x\\+y' is empty"):
        labels(read(tmp_path, "x,y,a,v,u\n1,up,0,down,1\n1,,0,up,1", columns=columns))


def to_arrow_stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table)


WRITERS = {
    "t.arrow": pd.DataFrame.to_feather,
    "t.arr": pd.DataFrame.to_feather,
    "stream.arrow": to_arrow_stream,
    "indexed.parquet": lambda frame, path: frame.set_index(frame.columns[0]).to_parquet(path),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.feather": pd.DataFrame.to_feather,
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.csv.xz": lambda frame, path: frame.to_csv(path, index=False, sep=" "),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.npz": lambda frame, path: np.savez(path, seed=3, **frame.to_dict("list")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_container_gives_the_same_table(tmp_path, name):
    frame = pd.DataFrame({"obs": ["1.1", "1.10"], "a": 4, "next_obs": "01", "r": [0.1, -2]})
    WRITERS[name](frame, path := tmp_path / name)
    table = read_table(path, ROLES, ("reward",))
    assert labels(table) == ["1.1", "1.10", "01"]
    assert table.numbers("reward").tolist() == [0.1, -2]
    path.write_bytes(path.read_bytes()[:-19])
    with pytest.raises(eu.InputError, match=name):
        read_table(path, ROLES)


def test_a_compressed_file_is_held_to_the_memory_limit(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"s,a,sp\n" + b"0,0,0\n" * 10**6))
    monkeypatch.setenv("EXACT_UCRL_MEMORY_GIB", "0.01")
    with pytest.raises(eu.InputError, match="unpacking"):
        read_table(tmp_path / "t.csv.gz", ROLES)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "a1,go,b1,0.5\nb1,go,a1,1", "add a header"),
        ("t.xlsx", "PK", "is a workbook"),
        ("t.pkl", "", "is a pickle"),
        ("t.nc", "CDF", "is a netCDF file"),
        ("t.jsonl", '{"s": 0, "a": 0, "sp": 0}\n\n{"s": 0,\n', "line 3: .*not a JSON object"),
        ("t.csv", "from,act,to\nhere,go,there\nfrom,act,to\n", "line 3: the header is repeated"),
    ],
)
def test_what_is_not_a_table_is_named(tmp_path, name, text, message):
    with pytest.raises(eu.InputError, match=message):
        read(tmp_path, text, name)


def test_arrays_of_unequal_length_are_named():
    with pytest.raises(eu.InputError, match="'actions' has 2 entries and 'observations' 3"):
        read_table({"observations": [0, 1, 2], "actions": [0, 0]}, ROLES)


def test_a_binary_file_is_not_called_text_in_another_encoding(tmp_path):
    pd.DataFrame({"s": range(300)}).to_parquet(tmp_path / "t.bin")
    with pytest.raises(eu.InputError, match=r"binary file.*\.parquet"):
        read_table(tmp_path / "t.bin", ROLES)


def test_a_partitioned_folder_is_one_table(tmp_path):
    frame = pd.DataFrame({"s": [5, 6, 7], "a": [0, 1, 0], "sp": 5})
    frame.to_parquet(tmp_path / "log", partition_cols=["a"])
    table = read_table(tmp_path / "log", ROLES)
    assert sorted(zip(table.frame.state, table.frame.action, strict=True)) == [
        (5, 0),
        (6, 1),
        (7, 0),
    ]
    (tmp_path / "empty").mkdir()
    with pytest.raises(eu.InputError, match="no Parquet file"):
        read_table(tmp_path / "empty", ROLES)


@pytest.mark.parametrize("last", ["null", '"much"'])
def test_a_cell_of_json_lines_is_named_by_its_line(tmp_path, last):
    lines = [f'{{"s": 0, "a": 0, "sp": 0, "r": {reward}}}' for reward in (1, last)]
    with pytest.raises(eu.InputError, match="line 3: column 'r'"):
        read(tmp_path, "\n\n".join(lines), "t.jsonl").numbers("reward")


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "t.jsonl", "t.csv", "lists", "rows"])
def test_large_ids_beside_a_missing_one_stay_apart(tmp_path, name):
    ids = [2**60, 2**60 + 1, 2**60 + 2]
    source = {"s": ids, "a": [0] * 3, "sp": [*ids[1:], None], "r": [0, 0, 1], "terminal": [0, 0, 1]}
    table = pa.table(source := {name: cells * 1000 for name, cells in source.items()})
    writers = {
        "t.parquet": pa.parquet.write_table,
        "t.feather": pa.feather.write_feather,
        "t.csv": pa.csv.write_csv,
        "t.jsonl": lambda table, path: path.write_text(
            "\n".join(map(json.dumps, table.to_pylist()))
        ),
    }
    if name in writers:
        writers[name](table, source := tmp_path / name)
    log = eu.load_counts(
        table.to_pylist() if name == "rows" else source, states=3, actions=1, resets="plain"
    )
    plan = eu.plan_from_log(log, 3, reward_range=(0, 1))
    assert plan.guaranteed and 0.9 < plan.optimal[0] <= 1 <= plan.optimal[1] < 1.1


@pytest.mark.parametrize(("dtype", "size"), [(np.float64, 2**53), (np.float32, 2**24)])
def test_an_id_that_a_float_has_rounded_is_refused(dtype, size):
    frame = pd.DataFrame({"s": 0, "a": 0, "sp": np.array([np.nan, size - 1, size], dtype)})
    with pytest.raises(eu.InputError, match=r"row 2: .*exact id"):
        read_table(frame, ROLES)
