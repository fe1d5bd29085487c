"""A file as people save it gives the clean file's table, or an error that names the cause."""

import csv
import datetime as dt
import gzip
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import ensemblekit as ek
from ensemblekit.files import reading, records
from tests.nearest import fit

RAW = Path(__file__).parents[3] / "shared" / "data" / "raw"
CLEAN = "town,price,rooms\nYork,1200.5,3\nBath,7.25,\nYork,-3.0,1500\n"
SEMICOLONS = "town;price;rooms\nYork;1.200,5;3\nBath;7,25;\nYork;-3,0;1.500\n"
EXPECTED = pl.DataFrame(
    {"town": ["York", "Bath", "York"], "price": [1200.5, 7.25, -3], "rooms": [3.0, None, 1500]}
)


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8", name="data.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.fixture
def column(write):
    def column(*cells, separator="\t", **options):
        text = "".join(f"{cell}{separator}a\n" for cell in cells)
        return ek.read_table(write(f"x{separator}other\n{text}"), **options)["x"].to_list()

    return column


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " ,  "),
        CLEAN.replace("York,", '"York" , ').replace("7.25", ' "7.25"'),
        CLEAN.replace("1200.5", '"1,200.5"').replace("1500", '"1,500"'),
        CLEAN.replace("1200.5", "1\u00a0200.5").replace("-3.0", "\u22123.0"),
        CLEAN.replace("1200.5", "$1200.5").replace("-3.0", "($3.0)"),
        CLEAN.replace("Bath", "# checked\nBath"),
        CLEAN.rstrip(),
        "House prices\n" + CLEAN,
        "House prices,,\n,,\n" + CLEAN,
        "Prices, by town\nExported,2024-01-31\n\n" + CLEAN,
        "Prices, by town, 2024\n\n" + CLEAN,
        "# towns, prices, rooms\n" + CLEAN,
    ],
)
def test_layouts(text, write):
    assert_frame_equal(ek.read_table(write(text)), EXPECTED)


def test_blank_lines_do_not_need_the_slow_reader(write, monkeypatch):
    monkeypatch.delattr(records, "_split_leniently")
    assert_frame_equal(ek.read_table(write(CLEAN.replace("\nBath", "\n\n\nBath"))), EXPECTED)


@pytest.mark.parametrize("cell", ['"a,b"', '"a"",b"', '"a,\nb"'])
def test_a_quoted_separator_does_not_make_up_for_a_short_row(write, monkeypatch, cell):
    plain = "York,1,2\n" * 20
    text = f"town,price,rooms\n{plain}{cell},1,\n{plain}"
    with pytest.raises(ek.DataError, match="has 2 of 3 fields"):
        ek.read_table(write(f"{text}Bath,7\n{plain}"))
    monkeypatch.delattr(records, "_split_leniently")
    assert ek.read_table(write(text))["rooms"].null_count() == 1


def test_a_footer_is_left_out_and_the_user_is_told(write):
    with pytest.warns(ek.EnsembleKitWarning, match="after line 4 is read as a footer"):
        assert_frame_equal(ek.read_table(write(CLEAN + "\nSource: the registry, 2024\n")), EXPECTED)


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        *((name, ["Zürich", "北京"]) for name in ("utf-8", "utf-8-sig", "utf-16")),
        ("cp1252", ["Zürich", "Besançon", "Genève", "Orléans"]),
        ("gb18030", ["北京市朝阳区", "上海市浦东新区", "广州市天河区"]),
    ],
)
def test_encodings(encoding, towns, write):
    path = write("town,n\n" + "".join(f"{town},1\n" for town in towns * 5), encoding)
    assert ek.read_table(path).to_dict(as_series=False)["town"] == towns * 5


def test_an_accent_after_much_ascii(write):
    path = write("town,n\n" + "York,1\n" * 50_000 + "Zürich,1\n")
    assert ek.read_table(path)["town"][-1] == "Zürich"


def test_the_encoding_can_be_named(write):
    path = write("town,n\nŁódź,1\n", "cp1250")
    assert ek.read_table(path, encoding="cp1250")["town"].item() == "Łódź"
    with pytest.raises(ek.DataError, match="not utf-8 text; name its encoding"):
        ek.read_table(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "#N/A", "NULL", "?", " n/a ", ""], [1, *[None] * 6]),
        (["red", "NA", "None", ""], ["red", "NA", "None", None]),
        (["01234", "56789", "NA"], ["01234", "56789", None]),
        (["yes", "no"], ["yes", "no"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["true", "false", "true", "maybe"], ["true", "false", "true", "maybe"]),
        (["1e3", "-inf", "+.5"], [1000, -np.inf, 0.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,234", "5,678.5", "1,23,456"], [1234, 5678.5, 123456]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["12%", "150 %"], [0.12, 1.5]),
        (["3 kg", "4.5 kg"], [3, 4.5]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
        (["0:01", "1:00:30 PM"], [60, 46830]),
    ],
)
def test_typing(cells, values, column):
    assert column(*cells) == values


def test_a_column_is_typed_from_all_of_its_values(column):
    assert column(*["1"] * 30_000, "1.5")[-2:] == [1, 1.5]


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%Y年%m月%d日"),
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates(layout, column):
    moments = [dt.datetime(2024, 1, 31, 0, 5), dt.datetime(1999, 2, 3, 14, 30)]
    expected = moments if "%M" in layout else [moment.date() for moment in moments]
    assert column(*(moment.strftime(layout) for moment in moments), "NA") == [*expected, None]


def test_zones_become_utc(column):
    moments = column("2024-01-31 12:00:00.5+05:30", "31 Jan 2024 05:30:00.5 -0100")
    assert moments == [dt.datetime(2024, 1, 31, 6, 30, 0, 500_000)] * 2


def test_doubts_are_settled_by_options(column, write):
    assert column("01/02/2024", date_order="mdy") == [dt.date(2024, 1, 2)]
    assert column("1.234", separator=";", decimal=",") == [1234]
    assert column("1", "2", "many", categorical=["x"]) == ["1", "2", "many"]
    assert ek.read_table(write("1,2\n5,9\n"), header=False).columns == ["column_1", "column_2"]
    assert ek.read_table(write("1,5\n5,9\n"), header=True).columns == ["1", "5"]
    assert ek.read_table(write("by me\na b\n1  2\n"), skip_lines=1, separator=" ").rows() == [
        (1, 2)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,oops\n5,6\n", "line 4, column 'b': 'oops' is not a number.*--categorical"),
        ('a,b\n"x\ny",2\nz,3\nz,oops\n', "line 5, column 'b': 'oops'"),
        ("a,b\nx,2024-01-31\nx,2024-02-30\nx,2024-03-01\n", "line 3, .* is not a date"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has an extra field, '5', after the last column, 'b'"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2 has an extra field"),
        ("a,b\n$1,x\n€2,y\n$3,z\n", "line 3, column 'a': .* is not a number"),
        ("a,b,\n1,2,\n3,4,5\n6,7,\n", "line 3 has an extra field"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 of 3 fields and ends before column 'c'"),
        ("a,b,c\n1,2,3\n\n4\n,,\n6,7,8\n", "line 4 has 1 of 3 fields"),
        ('a,b\n"x\n\ny",2\nz\nw,3\n', "line 5 has 1 of 2 fields"),
        ("a,b,c\nx y,2,3\nx y,2,3\nx y,2", "line 4 has 2 of 3 fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2 has a quote"),
        ("a,b\nx,01/01/2024\nx,01/02/2024\n", "line 3, column 'b': '01/02/2024' .*--date-order"),
        ("a;b\nx;1\nx;1.234\n", "line 3, column 'b': '1.234' .*--decimal"),
        ("1.5,x\n2.5,y\n", "line 1 looks like a row.*--no-header"),
        ("red,small\nred,big\nblue,small\n", "line 1 looks like a row"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4 looks like a total"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("", "it is empty"),
        ("PK\x03\x04", "save the table as CSV"),
        ("PAR1 and no more", "damaged Parquet"),
    ],
)
def test_faults_are_named(text, message, write):
    with pytest.raises(ek.DataError, match=f"data.csv.*{message}"):
        ek.read_table(write(text))


def test_threads_give_the_same_table_and_name_the_same_fault(write, monkeypatch):
    monkeypatch.setattr(reading, "_THREADED_ROWS", 0)
    assert_frame_equal(ek.read_table(write(CLEAN)), EXPECTED)
    with pytest.raises(ek.DataError, match="column 'slow'"):
        ek.read_table(write("slow,quick\n" + "2024-01-31,1\n" * 3 + "2024-02-30,oops\n"))


def test_years_can_name_columns_and_inches_can_stand_in_cells(write):
    table = ek.read_table(write('pipe,2019,2020\n5" long,7,3\n6" long,1,9\n'))
    assert table.rows(named=True)[0] == {"pipe": '5" long', "2019": 7, "2020": 3}


def test_other_containers(write, tmp_path):
    EXPECTED.write_parquet(tmp_path / "plain")
    parquet = (tmp_path / "plain").rename(tmp_path / "[a]*.parquet")
    for path in (parquet, write(gzip.compress(CLEAN.encode()), name="data.csv.gz")):
        assert_frame_equal(ek.read_table(path), EXPECTED)
    with pytest.raises(ek.DataError, match=r"absent\.csv: No such file"):
        ek.read_table(tmp_path / "absent.csv")


def test_a_later_file_is_read_with_the_models_schema(write):
    training = "code;day;size;y\nA1;31/01/2024;1,5;a\n007;01/02/2024;2,5;b\n7;01/02/2024;3;b\n"
    model = fit(write(training), "y")
    later = write("size;day;code;notes\n1,250;01/02/2024;007;1\n;;7;oops\n")
    assert_array_equal(model.encode(later).values, [[0, 19754, 1.25], [1, np.nan, np.nan]])
    clean = write("size,day,code\n1.250,2024-02-01,007\n")
    assert model.encode(clean).values.tolist() == [[0, 19754, 1.25]]


def test_a_level_called_na_does_not_depend_on_its_neighbours(write):
    model = fit(write("zone,y\nEU,a\nNA,b\n7,a\n"), "y")
    assert model.encode(write("zone,n\nNA,1\n7,2\n")).values.ravel().tolist() == [2, 0]


def test_a_saved_row_index_is_no_feature(write):
    with pytest.warns(ek.EnsembleKitWarning, match="row index"):
        assert fit(write(",x,y\n0,5,a\n1,6,b\n"), "y").schema.names == ("x",)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.text('a,;"\n', max_size=4), min_size=2, max_size=2), max_size=12))
def test_batches_hold_what_a_csv_writer_wrote(tmp_path_factory, cells):
    rows = [["first", "second", "third"], *(["w", f"w{a}w", b] for a, b in cells)]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "batches.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "CHUNK_CHARACTERS", 16)
        batches = list(reading.DataFile(path, reading.TextFormat(header=True)).batches())
    read = pl.concat(batch.cells for batch in batches).fill_null("")
    assert [list(row) for row in read.rows()] == rows[1:]
    heights = [1 + "".join(row).count("\n") for row in rows]
    lines = np.concatenate([batch.table.lines for batch in batches])
    assert lines.tolist() == (np.cumsum(heights)[:-1] + 1).tolist()


@pytest.mark.skipif(not RAW.is_dir(), reason="needs the published files")
def test_published_files():
    with pytest.raises(ek.DataError, match="--no-header"):
        ek.read_table(RAW / "auto_imports.csv")
    autos = ek.read_table(RAW / "auto_imports.csv", header=False)
    assert autos.shape == (201, 26) and autos["column_2"][:4].to_list() == [None, None, None, 164]
    with pytest.raises(ek.DataError, match=r"'Cylinders': 'rotary'.*--categorical"):
        ek.read_table(RAW / "Cars93_miss.csv")
    cars = ek.read_table(RAW / "Cars93_miss.csv", categorical=["Cylinders"])
    assert cars.shape == (93, 27) and cars[0, "AirBags"] == "None"
    assert cars["Luggage.room"][:2].to_list() == [None, 15]
    with pytest.warns(ek.EnsembleKitWarning, match="International Monetary Fund"):
        gdp = ek.read_table(RAW / "gdp_per_capita.csv")
    assert gdp.shape == (189, 7) and gdp["2015"][:2].to_list() == [599.994, 3995.383]
    assert "Côte d'Ivoire" in gdp["Country"]
