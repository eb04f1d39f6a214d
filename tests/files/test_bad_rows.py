import csv
import random
from pathlib import Path

import pytest

from likewise.core.errors import InputError
from likewise.core.files.events import read_events
from likewise.core.files.pairs import read_pairs

GOOD = "u1,i1,4,1500000000\n"
BAD = {
    "u1,i1,6,1500000000": "rating 6 is off the scale 1 to 5",
    "u1,i1,NaN,1500000000": "rating 'NaN'",
    "u1,i1,inf,1500000000": "rating 'inf' is not a number",
    "u1,i1,five,1500000000": "rating 'five' is not a number",
    "u1,i1,,1500000000": "rating '' is empty",
    ",i1,4,1500000000": "the user is empty",
    'u1," ",4,1500000000': "the item is empty",
    f"u1,{'x' * 300},4,1500000000": "item: the id has 300 characters",
    "u\0,i1,4,1500000000": "user: the id contains a NUL",
    "1.23457E+12,i1,4,1500000000": "user '1.23457E.12' was spoilt by a spreadsheet",
    "#N/A,i1,4,1500000000": "user '#N/A' was spoilt",
    "u1,i1,4,yesterday": "time 'yesterday' is not a valid date",
    "u1,i1,4,2020-02-30": "time '2020-02-30' is not a valid date",
    "u1,i1,4,99999999999": "time '99999999999' is in the future",
    "u1,i1,4,-5": "time '-5' is before 1970",
    "u1,i1,4,1500000000,extra": "it has 5 fields, where the table has 4",
    "u1,i1": "rating '' is empty",
    'u1,"i1,4,1500000000': "a quote is not closed",
}


@pytest.mark.parametrize("row", BAD, ids=lambda row: repr(row[:30]))
def test_a_bad_row_is_named_wherever_it_is(read, row):
    with pytest.raises(InputError, match=f"file.csv, line 1: {BAD[row]}"):
        read(row + "\n" + GOOD * 5, scale="1..5")
    with pytest.raises(InputError, match=f"file.csv, line 7: {BAD[row]}"):
        read("Title\n\nuser,item,rating,time\n" + GOOD * 2 + "\n" + row + "\n" + GOOD, scale="1..5")


def test_lines_are_counted_through_text_with_line_breaks(read, any_block_size):
    with pytest.raises(InputError, match="line 32: rating 'x'"):
        read("user,item,text,rating\n" + 'u,i,"one\ntwo\nthree",4\n' * 10 + "u,i,fine,x\n")


def test_a_short_row_whose_cells_could_have_slid_is_bad(read):
    with pytest.raises(InputError, match="line 3: it has fewer fields"):
        read("user,item,time\nu,i,1500000000\nu,1500000000\n")


def test_a_row_with_text_only_in_unused_columns_is_not_empty(read):
    with pytest.raises(InputError, match="line 3: the user is empty"):
        read("user,item,a,b,c\nu,i,,,\n,,,,oops\n")


@pytest.mark.parametrize("row", ['{"user": 1', "[1]", '{"user": 1, "item": 2, "rating": NaN}', '{"user": 1}'])
def test_a_bad_json_line_is_named(read, row):
    with pytest.raises(InputError, match="line 2: "):
        read('{"user": 1, "item": 2, "rating": 3}\n' + row + "\n")


@pytest.mark.parametrize("seed", range(2))
def test_every_row_is_either_read_or_set_aside(saved, any_block_size, seed):
    draw = random.Random(seed)
    rows = [draw.choice(list(BAD)) if draw.random() < 0.3 else f"u{at},i,3,{10**9}" for at in range(40)]
    events = read_events(saved("user,item,rating,time\n" + "\n".join(rows)), scale="1..5", skip_bad_rows=True)
    with Path("file.csv.bad-rows.csv").open(newline="") as file:
        aside = list(csv.DictReader(file))
    assert [row["bad_row_place"] for row in aside] == [f"line {at}" for at, row in enumerate(rows, 2) if row in BAD]
    assert set(events.users.ids) == {row.split(",")[0] for row in rows if row not in BAD}
    assert f"{len(aside)} bad rows skipped and written to file.csv.bad-rows.csv" in events.summary


def test_skipped_rows_can_be_mended_and_read(read):
    read("user,item,rating,note\nu,i,4,\nu,j,four,=A1\n", skip_bad_rows=True, bad_rows=Path("aside.csv"))
    aside = Path("aside.csv").read_text()
    assert "'=A1" in aside
    assert read(aside.replace("four", "4")) == [("u", "j", "rating", 4, None)]


def test_a_file_of_only_bad_rows_is_an_error(read):
    with pytest.raises(InputError, match="has no events; 1 bad row"):
        read("user,item,rating\nu,i,x\n", skip_bad_rows=True)


def test_skipped_rows_never_overwrite_the_source(saved):
    content = "user,item,rating\nu,i,x\nu,j,3\n"
    with pytest.raises(InputError, match="would overwrite"):
        read_events(saved(content), skip_bad_rows=True, bad_rows=Path("file.csv"))
    assert Path("file.csv").read_text() == content


def test_pairs_need_only_their_ids(saved):
    assert read_pairs(saved("item,user,rating\n007,1,?\n007,1,\n")) == (["1", "1"], ["007", "007"])
    assert read_pairs(saved("user,item\nu,i\n"), {"user": 2, "item": 1}) == (["u"], ["i"])
    assert read_pairs(saved("i,u,4\n"), {"user": 2, "item": 1, "time": 4}) == (["u"], ["i"])
    assert read_pairs(saved("was,wer\ni,u\n"), {"user": "wer", "item": "was"}) == (["u"], ["i"])
