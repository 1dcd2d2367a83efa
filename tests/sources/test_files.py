"""Files as people save them give the clean file's snapshot, or a message that names the cause."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime

import odfdo
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.errors import BadInput
from pipeline.sources.config import Limits
from pipeline.sources.findings import Place
from pipeline.sources.readers.delimited import read_delimited
from pipeline.sources.readers.raw import ReadRequest

CLEAN = """student_id,course_id,enrolled_at,grade,rating
007,CAFÉ 1,2025-08-25,85.5,4.5
7,MATH 2,2025-09-03,72,3
NA,MATH 2,2026-01-14,,
1e3,CAFÉ 1,2026-01-05,A-,2.125
"""
COLUMNS = ("student_id", "course_id", "enrolled_at", "grade", "rating")
EXPECTED = [
    ("007", "CAFÉ 1", date(2025, 8, 25), "85.5", 4.5),
    ("1e3", "CAFÉ 1", date(2026, 1, 5), "A-", 2.125),
    ("7", "MATH 2", date(2025, 9, 3), "72", 3.0),
    ("NA", "MATH 2", date(2026, 1, 14), None, None),
]
HEADER, BODY = CLEAN.split("\n", 1)
RULER = "----------,---------,-----------,-----,------"
TWO = "student_id,course_id\n"


def dated(form):
    text = CLEAN
    for row in EXPECTED:
        text = text.replace(str(row[2]), format(row[2], form))
    return text


FORMS = {
    "clean": CLEAN,
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Enrolments, autumn\nRegistry\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7,", "\n\n,,,,\n7,") + "\n\n",
    "header case": "Student ID, COURSE_ID ,EnrolledAt,Grade,rating\n" + BODY,
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",MATH 2,", ', "MATH 2" ,'),
    "hard spaces": CLEAN.replace(" ", "\xa0"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "short rows": CLEAN.replace("14,,", "14"),
    "header again": CLEAN.replace("NA,", f"{HEADER}\nNA,"),
    "footer": CLEAN + "\n(4 rows affected)\n",
    "other sep line": "sep=!\n" + CLEAN.replace(",", "!"),
    "tildes": CLEAN.replace(",", "~"),
    "decomposed accents": CLEAN.replace("É", "E\u0301"),
    "end of file mark": CLEAN + "\x1a",
    "sqlplus": f"SQL> select * from e;\n\n{HEADER}\n{RULER}\n"
    + BODY.replace("NA,", f"\n\f{HEADER}\n{RULER}\nNA,")
    + "\n4 rows selected.\n\nSQL> spool off\n",
    "psql": f"{HEADER}\n---+---+---+---+---\n{BODY}(4 rows)\n".replace(",", " | "),
    "totals": CLEAN + "Total,,,,9.625\n",
    "guarded zeros": CLEAN.replace("007", '="007"'),
    "nulls": CLEAN.replace("14,,", "14,NULL,n/a"),
    "grade spellings": CLEAN.replace("A-", "a-").replace(",72,", ",72.0,"),
    "serial date": CLEAN.replace("2025-08-25", "45894"),
    **{
        form: dated(form)
        for form in ("%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y", "%d-%b-%y", '"%B %d, %Y"', "%Y%m%d", "%Y/%m/%d")
    },
    **{form: dated(form) for form in ("%Y-%m-%dT23:30:00-05:00", "%m/%d/%Y 1:05 PM", "%d%b%Y:00:00:00")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_reads_the_same(export, form):
    assert export.write(enrollments=FORMS[form]).rows("enrollments", *COLUMNS) == EXPECTED


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.text("ab ,;\"\t\n'é€ß中Ж★#", max_size=8)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_the_csv_module_writes_is_read_back(rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("key", "one", "two"), *(("k", *row) for row in rows)])
    request = ReadRequest("t", {"key", "one", "two"}, Place("t", "t"), Limits())
    columns = read_delimited(text.getvalue().encode(encoding), request, None).columns
    read = zip(columns["one"].decode().to_pylist(), columns["two"].decode().to_pylist(), strict=True)
    assert list(read) == [tuple(cell.strip() or None for cell in row) for row in rows]


@pytest.mark.parametrize(
    ("title", "encoding"),
    [("高等数学", "gb18030"), ("Źródła łaciny", "cp1250"), ("ZESPÓŁ", "cp1250"), ("女", "gb18030")],
)
def test_other_encodings_are_a_setting(export, title, encoding):
    export.write(enrollments=f"{TWO}s,{title}\n".encode(encoding))
    assert export.rows("enrollments", "course_id", formats={"encoding": encoding}) == [(title,)]


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16"])
def test_a_unicode_file_beside_those_in_the_set_encoding(export, saved_as):
    export.write(
        enrollments=f"{TWO}s,Źródła\n".encode(saved_as), courses="course_id\nŹródła\n".encode("cp1250")
    )
    assert export.rows("enrollments", "course_id", formats={"encoding": "cp1250"}) == [("Źródła",)]


def test_a_lone_accent_far_down_a_windows_file(export):
    export.write(enrollments=(TWO + "".join(f"s{n},c\n" for n in range(9000)) + "t,Café\n").encode("cp1252"))
    assert export.rows("enrollments", "course_id")[-1] == ("Café",)


def test_an_ambiguous_date_names_the_setting(export):
    export.write(enrollments="student_id,course_id,enrolled_at\ns,c,03/04/2026\n")
    assert "formats.date_order" in str(export.refusal())
    for order, day in (("dmy", date(2026, 4, 3)), ("mdy", date(2026, 3, 4))):
        assert export.rows("enrollments", "enrolled_at", formats={"date_order": order}) == [(day,)]


@pytest.mark.parametrize("other", ["04/25/2026", "2026-02-30", "March 2026", "soon"])
def test_a_date_that_does_not_fit_blocks(export, other):
    export.write(
        enrollments=f"student_id,course_id,enrolled_at\ns,c,25/04/2026\nt,c,26/04/2026\nu,c,{other}\n"
    )
    assert "not a date" in str(export.refusal()) and export.refusal().findings[0].first_line == 4


def test_thousands_are_settled_by_the_column_or_the_setting(export):
    def spending(other, **settings):
        export.write(enrollments=TWO + "a,c\n", students=f"student_id;monthly_spend\na;1.250\nb;{other}\n")
        return export.rows("students", "monthly_spend", options={"spending": True}, **settings)

    assert spending("2.100,50 €") == [(1250,), (2100.5,)]
    assert spending("$2,100.50") == [(1.25,), (2100.5,)]
    assert spending("80", formats={"decimal": ","}) == [(1250,), (80,)]
    with pytest.raises(BadInput, match=r"formats\.decimal"):
        spending("80")


def test_a_set_decimal_comma_makes_the_point_a_thousands_mark(export):
    export.write(enrollments=TWO + "s,c\n", offerings="course_id;term_id;seats_left\nc;T;1.000\n")
    assert export.rows("offerings", "seats_left", formats={"decimal": ","}) == [(1000,)]
    assert export.rows("offerings", "seats_left", formats={"decimal": "."}) == [(1,)]


def test_a_last_row_that_only_begins_like_a_footer_is_data(export):
    export.write(enrollments=TWO + "s,q\n", courses="title,course_id,hours\nTotal Quality,q,\n")
    assert export.rows("courses", "title") == [("Total Quality",)]


def test_one_column_beside_empty_ones(export):
    export.write(enrollments=TWO + "007,c\n", students="student_id;;\n007;;\n")
    assert export.rows("students", "student_id") == [("007",)]


def test_ids_exported_as_floats(export):
    export.write(enrollments=TWO + "12.0,1.0\n13.0,1.5\n")
    assert export.rows("enrollments", "student_id", "course_id") == [("12", "1.0"), ("13", "1.5")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (TWO, "no rows"),
        (TWO + 's,"c\nt,d\n', "quotes in the row at line 2"),
        (TWO + 's,c\nt,"d', "quotes in the row at line 3"),
        (TWO + "s,c\nt,d,e\n", "more cells than the header (first at line 3)"),
        (TWO + "s,c\nt", "cut off"),
        (TWO + 's,"5 inch\nt,d\nu,"e"\n', "quotes in the row at line 2"),
        (TWO + "s" * 4000 + ",c\n", "student_id that is longer than 255 characters (first at line 2)"),
        ("student_id course_id\n---------- ---------\ns          c\n", "lined up with spaces"),
        ("STUDENT_ID,COURSE_ID,GR\n----------,---------,--\ns,c,A\n", 'the title "GR" seems cut'),
        (f"{TWO}s,Café\nt,Thé\n".encode() + b"u,\xff\n", "line 4 holds a byte that is not UTF-8"),
        (TWO + "1.23457E+11,c\n", "scientific notation"),
        ("student_id,course_id,Course ID\ns,c,d\n", "two columns are named"),
        ("student_id,course\ns,c\n", 'no column "course_id". Its columns are: student_id, course.'),
    ],
)
def test_a_broken_file_names_its_fault(export, text, cause):
    assert cause in str(export.write(enrollments=text).refusal())


def test_lines_are_counted_as_an_editor_shows_them(export):
    export.write(enrollments='student_id,course_id,note,grade\ns,c,"two\nlines",A\n\nt,c,,WF\n')
    assert export.refusal().findings[0].first_line == 5
    export.write(enrollments="student_id,course_id,grade\ns,c,A\n\nt,c,WF\n")
    assert export.refusal().findings[0].first_line == 4


def test_a_formula_with_no_saved_result_is_not_taken_for_an_empty_cell(export):
    book = openpyxl.Workbook()
    for row in (["student_id", "course_id", "grade", "note"], ["a", "b", 0, "=1+1"], ["c", "d", "=80+5"]):
        book.active.append(row)
    book.save(export.path / "enrollments.xlsx")
    assert "1 row with a formula that was never calculated, under grade (first at row 3)" in str(
        export.refusal()
    )
    book.active["C3"] = 85
    book.save(export.path / "enrollments.xlsx")
    assert export.rows("enrollments", "grade") == [("0",), ("85",)]


def test_a_workbook_reads_as_it_is_shown(export):
    book = openpyxl.Workbook()
    book.active.append(["Notes for the registry"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Enrolments"],
        [],
        [None, *COLUMNS],
        [None, 7, "CAFÉ 1", datetime(2025, 8, 25, 9), 0.855, 4.5],
        [None, 7, "MATH 2", date(2025, 9, 3), 72.0, 3],
        [None, "NA", "MATH 2", "2026-01-14"],
        [None, "1e3", "CAFÉ 1", date(2026, 1, 5), "A-", "2,125"],
    ):
        sheet.append(row)
    sheet["B4"].number_format, sheet["E4"].number_format = "000", "0.0%"
    book.save(export.path / "Enrollments.xlsx")
    assert export.rows("enrollments", *COLUMNS) == EXPECTED

    book.copy_worksheet(sheet)
    book.save(export.path / "Enrollments.xlsx")
    assert "several sheets" in str(export.refusal())
    chosen = {"enrollments": {"source": str(export.path / "Enrollments.xlsx"), "table": "data"}}
    assert export.rows("enrollments", *COLUMNS, tables=chosen) == EXPECTED


SHEET = [
    COLUMNS,
    [7, "CAFÉ 1", date(2025, 8, 25), 0.855, 4.5],
    [7, "MATH 2", date(2025, 9, 3), 72, 3],
    ["NA", "MATH 2", "2026-01-14"],
    ["1e3", "CAFÉ 1", date(2026, 1, 5), "A-", 2.125],
]


def test_an_xls_workbook_reads_as_it_is_shown(export):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet1")
    formats = {(1, 0): "000", (1, 3): "0.0%"} | {(row, 2): "DD/MM/YY" for row in range(1, 5)}
    for row, cells in enumerate(SHEET):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, xlwt.easyxf(num_format_str=formats.get((row, column), "General")))
    book.save(export.path / "enrollments.xls")
    assert export.rows("enrollments", *COLUMNS) == EXPECTED


def test_an_ods_workbook_reads_as_it_is_shown(export):
    table = odfdo.Table("Enrollments")
    table.set_values([list(cells) for cells in SHEET])
    table.set_cell("A2", odfdo.Cell(7, text="007"))
    table.set_cell("D2", odfdo.Cell(0.855, cell_type="percentage"))
    table.append_row(odfdo.Row(width=1, repeated=1_048_000))
    book = odfdo.Document("spreadsheet")
    book.body.clear()
    book.body.append(table)
    book.save(export.path / "enrollments.ods")
    assert export.rows("enrollments", *COLUMNS) == EXPECTED
    assert export.rows("enrollments", *COLUMNS, source=str(export.path / "enrollments.ods")) == EXPECTED

    flood = odfdo.Row(repeated=1_000_000)
    flood.append_cell(odfdo.Cell("x", repeated=1000))
    table.append_row(flood)
    book.save(export.path / "enrollments.ods")
    assert "over 20,000,000 cells" in str(export.refusal())


def test_gzip_and_its_limit(export):
    (export.path / "enrollments.csv.gz").write_bytes(gzip.compress((CLEAN + "\n" * 5000).encode()))
    assert export.rows("enrollments", *COLUMNS) == EXPECTED
    assert "limits.unpacked_bytes" in str(export.refusal(limits={"unpacked_bytes": 5000}))


def test_json_lines_may_leave_keys_out(export):
    path = export.path / "enrollments.jsonl"
    records = [
        {key: value for key, value in zip(COLUMNS, row, strict=True) if value} for row in EXPECTED[::-1]
    ]
    path.write_text("\n".join(json.dumps(record | {"tags": [1]}, default=str) for record in records))
    assert export.rows("enrollments", *COLUMNS) == EXPECTED
    path.write_text(path.read_text()[:-5])
    assert "line 4 is not one whole JSON object" in str(export.refusal())


def test_partitioned_parquet_with_typed_ids(export):
    table = pa.table(
        {
            "student_id": [123.0, 124.0],
            "course_id": pa.array(["a", "b"]).dictionary_encode(),
            "term_id": ["01", "02"],
            "rating": pa.array([3.1, float("nan")], pa.float32()),
        }
    )
    pq.write_to_dataset(table, export.path / "enrollments", partition_cols=["term_id"])
    (export.path / "enrollments" / "_SUCCESS").touch()
    assert export.rows("enrollments", *table.column_names) == [
        ("123", "a", "01", 3.1),
        ("124", "b", "02", None),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "enrollments.xlsx",
        "enrollments.parquet",
        "enrollments.xls",
        "enrollments.ods",
        "enrollments.csv.gz",
        "enrollments.jsonl",
        "enrollments.dat",
    ],
)
def test_a_file_that_is_not_what_it_says(export, name):
    (export.path / name).write_text(CLEAN)
    assert str(export.refusal()).startswith(name)


def test_two_files_for_one_table(export):
    (export.write(enrollments=CLEAN).path / "enrollments.tsv").write_text("")
    assert "enrollments.csv or enrollments.tsv" in str(export.refusal())
    assert len(export.rows("enrollments", "grade", tables={"enrollments": {"table": "enrollments.csv"}})) == 4


def test_a_zipped_folder_and_its_limit(export, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "night.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("night/enrollments.csv", CLEAN + "\n" * 5000)
        packed.writestr("__MACOSX/night/._enrollments.csv", "x")
    assert export.rows("enrollments", *COLUMNS, source=str(path)) == EXPECTED
    with pytest.raises(BadInput, match=r"limits\.unpacked_bytes"):
        export.extract(source=str(path), limits={"unpacked_bytes": 5000})


def test_limits_on_rows_and_cells(export):
    export.write(enrollments=CLEAN)
    assert export.extract(limits={"rows": 4}).rows == {"enrollments": 4}
    assert "limits.rows" in str(export.refusal(limits={"rows": 3}))
    export.write(enrollments=f"{TWO}s,c\nt,{'x' * 200_000}\n")
    assert "line 3 is longer than 100,000 bytes" in str(export.refusal())


def test_a_missing_source(export):
    with pytest.raises(BadInput, match="does not exist"):
        export.extract(source=str(export.path / "nowhere"))
    assert "nextterm init" in str(export.refusal())


def test_object_storage(export, monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "testing")
        s3fs.S3FileSystem.clear_instance_cache()
        bucket = s3fs.S3FileSystem()
        bucket.mkdir("sis")
        bucket.pipe("sis/night/enrollments.csv", CLEAN.encode())
        fresh = {"max_age_hours": 1}
        assert export.rows("enrollments", *COLUMNS, source="s3://sis/night", checks=fresh) == EXPECTED
    finally:
        s3fs.S3FileSystem.clear_instance_cache()
        server.stop()
