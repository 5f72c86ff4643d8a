"""Files as people save them give the same table as a clean one, or a message with the row."""

import gzip
from datetime import UTC, date, datetime, time

import polars as pl
import pytest

from feedsim.data.readers import formats
from feedsim.data.readers.click_log import LogChoice, read_log
from feedsim.data.readers.columns import Hints, parse_mapping
from feedsim.errors import InputError

CLEAN = "item_id,impressions,clicks,propensity\na,12345,1200,0.025\nb,900,7,0.5\n新,2000,0,1\n"
ROWS = [("a", 12345, 1200, 0.025), ("b", 900, 7, 0.5), ("新", 2000, 0, 1)]
GERMAN = "item_id;impressions;clicks;propensity\na;12.345;1.200;0,025\nb;900;7;0,5\n新;2.000;0;1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **hints):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(LogChoice(path, Hints(**hints)))

    return read


def rows(log):
    return log.frame.select("item", "impressions", "clicks", "propensity").rows()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(".", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("12345", '"12,345"').replace("0.025", "2.5%"),
        CLEAN.replace("0.025", '"0,025"').replace("0.5", '"0,5"'),
        CLEAN.replace("900", "900.0").replace("0.5", "5e-1"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("item_id,impressions,clicks", "内容,曝光量,点击量").encode("gbk"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", ',,"", ,\n'),
        CLEAN.replace("\n", ',,"",,\n'),
        CLEAN.replace(",", ", "),
        CLEAN.replace("a,", "a\0,"),
        CLEAN.replace("a,", '"a\0",'),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        "Clicks, by item\nExported today\n\n" + CLEAN,
        "sep=;\n" + GERMAN,
        CLEAN.replace("item_id,impressions,clicks", "Item ID,VIEWS, is_click "),
    ],
)
def test_the_same_table_however_it_is_saved(read, content):
    assert rows(read(content)) == ROWS


def test_gzip_and_parquet(read, tmp_path):
    assert rows(read(gzip.compress(CLEAN.encode()), "log.csv.gz")) == ROWS
    path = tmp_path / "log [1].parquet"
    pl.read_csv(CLEAN.encode()).write_parquet(path)
    assert rows(read_log(LogChoice(path))) == ROWS


def test_other_names_are_mapped(read):
    content = CLEAN.replace("impressions,clicks", "Seen,views")
    assert rows(read(content, columns=parse_mapping(["impressions=seen", "click=views"]))) == ROWS


def test_a_mistyped_name_does_not_fall_back_on_a_usual_one(read):
    columns = {"clicks": "tapz"}
    with pytest.raises(InputError, match="Did you mean taps"):
        read("item,click,taps\na,0,1\n", columns=columns).check_mapping()


def test_true_and_false_are_clicks(read):
    assert read("item,clicked\na,TRUE\nb,no\nc,1\n").frame["clicks"].to_list() == [1, 0, 1]


def test_a_closing_total_is_left_out_and_mentioned(read):
    log = read(CLEAN + "Total,15245,1207,\n\n")
    assert rows(log) == ROWS
    assert "Row 5" in log.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("impressions,clicks\n", "no rows"),
        ("impressions,taps\n5,1\n", "no clicks column.*--column clicks=NAME"),
        ("impressions,views,clicks\n5,5,1\n", "'impressions' and 'views' could both"),
        ("Title\n\nviews,clicks\n\n5,1\n5,6\n", "row 6: 6 clicks exceed its 5 impressions"),
        ("views,clicks\n5,1\n5,\n", "row 3: clicks has no value"),
        ("note,views,clicks\nx,5,1\nonly a note,,\n", "row 3: clicks has no value"),
        ("views,clicks\n5,1\n5,-1\n", "row 3: clicks is '-1'"),
        ("views,clicks\n5,1\n5.5,1\n", "row 3: views is '5.5'"),
        ("views,clicks\n5,1\n1.234,1\n", "row 3: .*--decimal comma"),
        ("views,clicks\n5,1\n1,234,1\n", "row 3 has more fields"),
        ("views,clicks\n5,1\n\n9,2,,3\n", "row 4 has more fields"),
        ('views,clicks\n"5",1\n9,2,,,,"x"', "row 3 has more fields"),
        ('name,views,clicks\n"a\nb",5,1\nc,9,2,,,3\n', "row 4 has more fields"),
        ("196\t242\t3\t881250949\n186\t302\t3\t891717742\n", "no header row: row 1"),
        ("Exported today\n\nu1;a;true\nu2;b;false\n", "no header row: row 3"),
        ("u1,a,click,1\nu2,b,view,0\n", "no header row"),
        ("0 0 3 0\n1 0 0 5\n", "no header row"),
        ("1::1193::5::978300760\n", "no header row"),
        ('item,click\n"[4, 9]",1\n"[2, 4]",0\n', "row 2: item is .*a list. A row is one impr"),
        ('item,click\na,"[0, 1]"\n', "row 2: click is .*a list. A row is one impression"),
        ("item,click\n1,0\n1.5,0\n1.0,1\n", "row 4: item is 1.0, and 1 in row 2"),
        ("item,user,click\na,3.0,0\nb,3,1\n", "row 2: user is 3.0, and 3 in row 3"),
        ("item,click,date,time\na,0,2024-01-31,2023-05-06 07:08\n", "could both be the time"),
        ("views;clicks\n5;1\n12.000;1\n", "row 3: views is '12.000', which is ambiguous"),
        ("views;clicks\n1,234;1\n1.234;1\n", "row 3: .*another notation"),
        ('name,views,clicks\n"two\nlines",5,1\nb,5,9\n', "row 4: 9 clicks"),
        ('name,views,clicks\na,5,1\n"open,5,1\nb,5,1\n', "row 3 has a quotation mark"),
        ("item,click\na,0\nb,2\n", "row 3: 2 clicks on one impression"),
        ("item,click\n1.23457E+17,0\n", "row 2: .*spreadsheet has rounded"),
        ("item,click,pscore\na,0,0.5\nb,0,0\n", r"row 3: the propensity 0 is outside \(0, 1\]"),
        ("item,click,pscore\na,0,1.5\n", "row 2: the propensity 1.5"),
        ("item,click,time\na,0,01/02/2024\n", "row 2: .*ambiguous.*--dates"),
        ("item,click,time\na,0,17\n", "row 2: .*not a time.*--column time="),
        ("item,views,clicks\na,5,1\nb,5,1\nc,5,1\nd,5,1\nAll,20,4\n", "row 6: .*sum of all other"),
        ("item,views,click\n" + "a,900,1\nb,70,0\n" * 60, "row 2: .*no row has more than one"),
        (b"PK\x03\x04...", "Save the table as CSV"),
        (b"PAR1 and then nothing", "cannot be read"),
    ],
)
def test_bad_files_get_the_row_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_option_or_another_column_settles_an_ambiguous_number(read):
    ambiguous = "views;clicks;propensity\n12.000;1;1\n"
    assert read(ambiguous, decimal="point").frame["impressions"][0] == 12
    assert read(ambiguous, decimal="comma").frame["impressions"][0] == 12_000
    assert read(ambiguous + "5;1;0,5\n").frame["impressions"][0] == 12_000


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31 18:00:00",
        "2024-01-31T18:00:00.000Z",
        "2024-02-01 02:00:00+08:00",
        "2024-01-31 18:00:00 UTC",
        "2024/1/31 18:00",
        "31.01.2024 18:00",
        "1/31/2024 6:00 PM",
        "31 Jan 2024 18:00:00",
        "31 January 2024 18:00",
        '"1/31/2024, 6:00:00 PM"',
        '"January 31, 2024 7:00 pm +01:00"',
        "2024年1月31日 18:00",
        "1706724000",
        "1706724000000",
        "45322.75",
    ],
)
def test_times(read, written):
    days = datetime(2024, 1, 31, 18, tzinfo=UTC).timestamp() / 86_400
    found = read(f"item,click,timestamp\na,0,{written}\n").frame["time"][0]
    assert found == pytest.approx(days, abs=1e-6)


def test_each_cell_may_have_its_own_clock_and_month(read):
    cells = ["01-OCT-2024", "1 October 2024 6:00", "01-Oct-2024 12:00:00.0Z", "1 Oct 2024 6:00 PM"]
    found = read("item,click,time\n" + "".join(f"a,0,{cell}\n" for cell in cells)).frame["time"]
    start = (date(2024, 10, 1) - date(1970, 1, 1)).days
    assert (found - start).to_list() == pytest.approx([0, 0.25, 0.5, 0.75])


def test_a_date_with_dots_has_the_day_first(read):
    found = read("item,click,date\na,0,01.02.2024\nb,0,02.02.2024\n").frame["time"]
    assert found[1] - found[0] == 1


@pytest.mark.parametrize("written", ["01/02/24", "2024-01-31 18:00 PST", "2024-01-31 18:00 PM"])
def test_a_time_is_not_read_in_part(read, written):
    with pytest.raises(InputError, match=r"row 2: .*not a time"):
        read(f"item,click,time\na,0,{written}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("word", ["é", "c=√2"])
def test_ids_that_are_unlike_prose_keep_their_letters(read, word, encoding):
    ids = [f"{word}-{number}" for number in range(900)]
    content = "item,click\n" + "".join(f"{each},0\n" for each in ids)
    assert read(content.encode(encoding)).frame["item"].to_list() == ids


def test_the_last_line_counts_towards_the_encoding(read):
    assert read("item,click\na,0\nvidéo,1".encode("cp1252")).frame["item"][1] == "vidéo"


@pytest.mark.parametrize(
    "text", ['5" screen', "1,2,3,4,5,6", '"' + "a;\n" * 50_000 + '"'], ids=["quote", "list", "long"]
)
def test_text_in_an_unused_column_does_no_harm(read, text):
    content = "Report, by item\n\nitem;text;click\n" + f"a;{text};0\nb;{text};1\n"
    assert read(content).frame.select("item", "clicks").rows() == [("a", 0), ("b", 1)]


def test_blocks_change_neither_values_nor_row_numbers(read, monkeypatch):
    content = "item;views;clicks;day\n" + '"a\nb";1.000;0;01/02/2024\n\nc;7;1;01/02/2024\n' * 9
    content += "d;1.234;1;13/02/2024\n"
    whole = read(content).frame
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 3)
    assert read(content).frame.equals(whole)
    assert whole["row"][-1] == 38
    assert (whole["impressions"][0], whole["time"][-1] - whole["time"][0]) == (1000, 12)


def test_ids_stay_distinct(read):
    log = read("item,user,click\n007,007,0\n7,7,0\n8.0,8.0,0\nNan,Nan,0\n")
    assert log.frame["item"].to_list() == ["007", "7", "8", "Nan"]
    assert log.frame["user"].n_unique() == 4


def test_naming_a_value_as_a_column_does_not_cost_the_first_row(read):
    with pytest.raises(InputError, match="no header row"):
        read("5,12,0\n6,13,1\n", columns={"item": "12", "clicks": "0"})
    assert len(read("0,1,2\n5,12,0\n6,13,1\n", columns={"item": "1", "clicks": "2"}).frame) == 2


@pytest.fixture
def read_parquet(tmp_path):
    def read_parquet(**columns):
        pl.DataFrame(columns).write_parquet(tmp_path / "log.parquet")
        return read_log(LogChoice(tmp_path / "log.parquet")).frame

    return read_parquet


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item": [[4, 9]], "click": [[0, 1]]}, "cell of item and click .*row is one impression"),
        ({"user": [{"id": 1}]}, "cell of user holds several values"),
        ({"time": [time(9, 30)]}, "row 1: time is '09:30:00', which is not a time"),
    ],
)
def test_a_parquet_column_of_the_wrong_type_is_named(read_parquet, columns, message):
    with pytest.raises(InputError, match=message):
        read_parquet(**{"item": ["a"], "click": [1]} | columns)


def test_parquet_bytes_clocks_and_unused_lists(read_parquet):
    frame = read_parquet(
        item=[b"\xff\x01", b"b"],
        click=[0, 1],
        tags=[[1], [2, 3]],
        date=[date(2024, 1, 31)] * 2,
        time=[time(6), time(18)],
    )
    assert frame["item"].n_unique() == 2
    assert (frame["time"] % 1).to_list() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("headings", "morning", "evening"),
    [
        ("date,time_ms", "20240131,1706680800000", "20240131,1706724000000"),
        ("served_at,day", "2024-01-31 06:00,2024-01-31", "2024-01-31 18:00,2024-01-31"),
        ("timestamp,time", "2024-01-31,1706680800", "2024-01-31,1706724000"),
        ("date,ts,seen_at", "20240131,1706680800,1706680900", "20240131,1706724000,1706724900"),
        ("date,time_ms", "20240201,1706767200000", "20240201,1706724000000"),  # In Beijing.
        ("date,time", "31.01.2024,6:00", "31.01.2024,18:00"),
        ("日期,时间", "2024/1/31,06:00:00", "2024/1/31,18:00:00"),
    ],
)
def test_the_finer_of_two_times_is_used(read, headings, morning, evening):
    log = read(f"item,click,{headings}\na,0,{morning}\nb,1,{evening}\n")
    assert (log.frame["time"] % 1).to_list() == pytest.approx([0.25, 0.75])


def test_a_bad_cell_in_the_finer_time_is_named(read):
    rows = [f"a,0,20240131,{1706680800 + 60 * n}\n" for n in range(20)]
    rows[8] = "a,0,20240131,soon\n"
    with pytest.raises(InputError, match="row 10: time is 'soon'"):
        read("item,click,date,time\n" + "".join(rows))


def test_other_times_and_lengths_are_not_taken_for_the_clock(read):
    header = "item,click,date,uploaded,length,time_ms\n"
    log = read(
        header + "a,0,20240131,2024-01-02 06:00,1:30,950\nb,1,20240131,2024-01-31 07:00,2:10,80"
    )
    assert (log.frame["time"] % 1).to_list() == [0, 0]
