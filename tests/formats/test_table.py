import gzip

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("above", [0, 3000])
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(
    "pair", [("2.5", "2.50"), (7, "07"), (16, "0x10"), (-3, "-03"), (10**17 + 1, 10**17)]
)
def test_a_label_is_its_text_wherever_it_stands(tmp_path, pair, above, separator):
    rows = ["s,a,s'", *[f"{pair[0]},0,{pair[0]}"] * (above + 1), f"{pair[1]},0,{pair[0]}"]
    assert set(labels(read(tmp_path, "\n".join(rows).replace(",", separator)))) == set(pair)


@pytest.mark.parametrize("shift", range(-2, 3))
@pytest.mark.parametrize("blocks", [1, 2, 8])
def test_a_leading_zero_is_seen_at_the_edge_of_a_block(tmp_path, shift, blocks):
    rows, rest = divmod(blocks * delimited._BLOCK_BYTES + shift, 6)
    text = "s,a,sp\n" + "7,0,7\n" * rows + "\n" * rest + "07,0,7\n"
    assert labels(read(tmp_path, text)) == [7, "07"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 7, 40])
def test_a_file_is_read_alike_in_pieces_of_any_size(tmp_path, monkeypatch, ending, size):
    rows = [f'{i},"go\nnow",{i + 1}' if i % 5 == 0 else f"{i},stay,{i + 1}" for i in range(60)]
    text = ending.join(["\ufeff# by hand, é", "s,a,sp", *rows[:9], *[""] * 50, *rows[9:]])
    monkeypatch.setattr(delimited, "_PIECE_BYTES", size)
    monkeypatch.delattr(delimited, "_parse_irregular")
    frame = read(tmp_path, text).frame
    assert frame.state.tolist() == list(range(60)) == (frame.next_state - 1).tolist()
    assert frame.action.tolist() == ["go\nnow", *["stay"] * 4] * 12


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


WRITERS = {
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
    path.write_bytes(path.read_bytes()[:-9])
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
        ("t.csv", "a1,go,b1,0.5\nb1,go,a1,1", "has no header"),
        ("t.xlsx", "PK", "is a workbook"),
        ("t.pkl", "", "is a pickle"),
        ("t.csv", "from,act,to\nhere,go,there\nfrom,act,to\n", "line 3: the header is repeated"),
    ],
)
def test_what_is_not_a_table_is_named(tmp_path, name, text, message):
    with pytest.raises(eu.InputError, match=message):
        read(tmp_path, text, name)


def test_arrays_of_unequal_length_are_named():
    with pytest.raises(eu.InputError, match="'actions' has 2 entries and 'observations' 3"):
        read_table({"observations": [0, 1, 2], "actions": [0, 0]}, ROLES)
