"""Files as users bring them give the clean file's numbers, or a message with the cause and the place."""

import gzip
import hashlib
import io
import re
import sys
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from birdsall import DataError
from birdsall.files import digest
from birdsall.files.datafile import open_data
from birdsall.files.formats import text
from birdsall.files.wanted import GROUP, Request, Wanted

X = Wanted("x")
VALUES = [1.5, 20.25, 3.0]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "data"


def read(path, contents=None, *wanted, **options):
    """The chunks joined: a list for each column, with the file's row numbers under "rows"."""
    if contents is not None:
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    joined = {}
    with open_data(str(path), Request(wanted or (X,), **options)) as file:
        for chunk in file:
            for name, column in {**chunk.columns, "rows": chunk.rows}.items():
                joined.setdefault(name, []).extend(np.asarray(column).tolist())
    return joined


def workbook(**sheets):
    """The least that makes an .xlsx file. None is an empty cell."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{place}" t="{"nb"[value is True]}"><v>{+value}</v></c>'

    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        space = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{space}"><sheets>{listed}</sheets></workbook>'
        )
        link = '<Relationship Id="{}" Type="{}/{}" Target="{}"/>'.format
        links = "".join(link(name, space, "worksheet", f"worksheets/{name}.xml") for name in sheets)
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        root = link("book", space, "officeDocument", "xl/workbook.xml")
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(
                f'<row r="{n}">{"".join(cell(f"{c}{n}", v) for c, v in zip("ABCD", row, strict=False))}</row>'
                for n, row in enumerate(rows, 1)
            )
            archive.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
    return file.getvalue()


def saved(save, *args, **keywords):
    file = io.BytesIO()
    save(file, *args, **keywords)
    return file.getvalue()


def parquet_of(**columns):
    return saved(lambda file: parquet.write_table(pa.table(columns), file))


CLEAN = "id,x\n1,1.5\n2,20.25\n3,3\n"
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,x\n1,"1,5"\n2,"20,25"\n3,3\n',
    "aligned": "  id      x\n   1    1.5 \n 2\t\t20.25\n 3 3",
    "Windows": b"\xef\xbb\xbfx,id\r\n1.5,1\r\n20.25,2\r\n3,3\r\n",
    "UTF-16": CLEAN.encode("utf-16"),
    "another encoding in an unused column": "où,x\né,1.5\nè,20.25\nà,3\n".encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "case and spaces": CLEAN.replace("id,x", " ID , X "),
    "title": "Values of x by id\nrows,3\n\n" + CLEAN,
    "blank rows": "\nid,x\n\n1,1.5\n,\n2,20.25\n  \n3,3\n\n",
    "comments": "# id x\n1 1.5\n# a pause here\n2 20.25\n3 3\n",
    "a comment as wide as the table": "id x\n1 1.5\n# 2019\n2 20.25\n3 3\n",
    "a row that is commented out": "id,x\n1,1.5\n# 9,99\n2,20.25\n3,3\n",
    "labels that begin with #": "id,x\n#1,1.5\n#b,20.25\nc,3\n",
    "repeated header": "id,x\n1,1.5\nid,x\n2,20.25\n3,3\n",
    "trailing delimiters": "id,x\n1,1.5,\n2,20.25,\n3,3,\n",
    "quoted line break": 'note,x\n"a,\n9",1.5\n5" bolt,20.25\nc,3\n',
    "bare column": "1.5\n20.25\n3",
    "one column, another name": "A title\n\nhours to failure\n1.5\n20.25\n3\n",
    "a number in a bare column's title": "Report 2024\n1.5\n20.25\n3\n",
    "one column, decimal commas": "x\n1,5\n20,25\n3\n",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "Parquet": parquet_of(id=["a", None, "c"], X=VALUES),
    "Parquet text": parquet_of(x=["1.5", "20.25", "3"]),
    "npy": saved(np.save, np.array(VALUES, ">f4")),
    "npy records": saved(np.save, np.rec.fromarrays([[1, 2, 3], VALUES], names="id,x")),
    "xlsx": workbook(
        notes=[["see on"]], data=[[], ["Title"], ["id", "X"], [1, 1.5], [], [2, "20.25"], [3, 3]]
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_numbers(path, form):
    assert read(path, SAME[form])["x"] == VALUES


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("Title\n\nid,x\n1,2\n\n2,\n", "row 6, column 'x': the value is missing"),
        ("id,X\n1,NA\n", "row 2, column 'X': the value is missing (NA)"),
        ('x\n1\n""\n2\n', "row 3, column 'x': the value is missing"),
        ("x\n1\n#N/A\n2\n", "row 3, column 'x': the value is missing"),
        ("NA\n1\n2\n", "row 1, column '#1': the value is missing"),
        ("1.2.3\n1\n2\n", "row 1, column '#1': '1.2.3' is not a number"),
        ("hours\noops\n1\n2\n", "row 2, column 'hours': 'oops' is not a number"),
        ("5\n6\nx\n7\n", "row 3, column '#1': 'x' is not a number"),
        ("x\n1_000\n", "'1_000' is not a number"),
        ('note,x\n"a\nb",1\nc,oops\n', "row 4, column 'x'"),
        ("id,x\n1,2\n2,1,5\n", "row 3 has 3 cells"),
        ("id,x\n1,2\n2\n", "row 3 has 1 cell ('2'), but the table has 2, so column 'x'"),
        ('x,note\n1,"open\n2,b\n3,c\n', "row 2 has a quote"),
        ("id;x\n1;1.234\n2;17\n", "row 2, column 'x': '1.234' may be 1.234 or 1234; give --decimal"),
        ("id\tx\n1\t1,234\n", "may be 1234 or 1.234"),
        ("id;x\n1;1.5\n2;1,5\n", "row 3, column 'x': '1,5' is not a number in a file whose decimal mark"),
        ("1,5\n2,25\n", "give --decimal comma"),
        ("id,x\n1,2\n2,3\nTotal,5\n\n", "row 4 is marked 'Total'"),
        ("id,x\n1,2\n#2,3\n", "row 3, '#2', may be a comment or data"),
        ("id,x\na,2\n# b,3\n", "row 3, '# b', may be a comment or data"),
        ("x,x\n1,2\n", "columns #1 and #2 are each named 'x'"),
        ("id,hours\n1,2\n", "no column 'x' among 'id', 'hours'; choose with --column x=NAME"),
        ("", "there are no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0", "it is not text"),
        (SAME["gzip"][:-9], "cannot be read as text"),
        (SAME["Parquet"][:-9], "cannot be read as Parquet"),
        (SAME["npy"][:-3], "cannot be read as a NumPy array"),
        (SAME["xlsx"][:-30], "cannot be read as a spreadsheet"),
        (saved(np.save, np.array([1, None])), "cannot be read as a NumPy array"),
        (saved(np.save, np.ones((3, 2))), "2 columns with no header"),
        (parquet_of(x=[1.0, None]), "row 2, column 'x': the value is missing"),
        (workbook(a=[[], ["id", "x"], [1, 2], [2, None]]), "row 4, column 'x': the value is missing"),
        (workbook(a=[["x"], [1]], b=[["x"], [2]]), "choose with --sheet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "binary",
)
def test_a_fault_is_named_and_placed(path, contents, message):
    with pytest.raises(DataError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        read(path, contents)


def test_options_settle_what_the_file_leaves_open(path):
    assert read(path, "id;x\n1;1.234\n", decimal=",")["x"] == [1234]
    assert read(path, "1,5\n2,25\n", decimal=",")["x"] == [1.5, 2.25]
    assert read(path, "1,5\n2,25\n", Wanted("x", ("#2",)))["x"] == [5, 25]
    assert read(path, "Table 1,\na,b\n1,5\n", Wanted("x", ("#2",)))["x"] == [5]
    assert read(path, "A title\nhours\n5\n", Wanted("x", ("hours",)))["x"] == [5]
    assert read(path, "a,b\n1,5\n", Wanted("x", ("#2",)))["x"] == [5]
    assert read(path, workbook(a=[["x"], [1]], b=[["x"], [2]]), sheet="b")["x"] == [2]
    assert read(path, "é,b\n1,2\n".encode("cp1252"), Wanted("x", ("é",)), encoding="cp1252")["x"] == [1]


def test_other_spellings_of_numbers(path):
    assert read(path, "x\nTRUE\nfalse\n−2\n1E3\n")["x"] == [1, 0, -2, 1000]
    assert read(path, "id;x\n1;1.234,5\n2;1.000\n")["x"] == [1234.5, 1000]
    assert read(path, workbook(a=[["x"], [True]]))["x"] == read(path, parquet_of(x=[True]))["x"] == [1]


def test_case_tells_apart_the_models_own_columns(path):
    assert read(path, "N,n\n5,2\n", Wanted("n"), Wanted("N")) == {"n": [2], "N": [5], "rows": [2]}
    with pytest.raises(DataError, match="no column 'N'"):
        read(path, "k,n\n5,2\n", Wanted("n"), Wanted("N"))


def test_vectors_matrices_labels_and_complex_numbers(path):
    table = "lag1,lag2,kind,z\n1,2, red,1+2j\n3,4,7,-0.5i\n"
    assert read(path, table, Wanted("x", ("1", "lag*"), axes=1))["x"] == [[1, 1, 2], [1, 3, 4]]
    assert read(path, table, Wanted("kind", kind="label"))["kind"] == ["red", "7"]
    assert read(path, table, Wanted("z", kind="complex"))["z"] == [1 + 2j, -0.5j]
    assert read(path, table, Wanted("z", ("lag1", "lag2"), "complex"))["z"] == [1 + 2j, 3 + 4j]
    assert read(path, "1 2 3 4\n", Wanted("x", axes=2))["x"] == [[[1, 2], [3, 4]]]
    for contents in (saved(np.save, np.asfortranarray([[1, 2], [3, 4]])), parquet_of(x=[[1, 2], [3, 4]])):
        assert read(path, contents, Wanted("x", axes=1))["x"] == [[1, 2], [3, 4]]
    archive = path.with_suffix(".npz")
    assert read(archive, saved(np.savez, x=[[1, 2]], y=[3]), Wanted("x", axes=1), Wanted("y"))["y"] == [3]


@pytest.mark.parametrize(
    ("contents", "row"),
    [
        ("x\n\n1\n2\n", 2),
        ("\n1\n# a note\n\n2\n\n", 4),
        ("x\n" + "1\n" * 50_000 + "\n2\n", 50_002),
        (workbook(a=[["x"], [1], [2], [" "]]), 4),
    ],
    ids=["first", "bare", "large", "sheet"],
)
def test_a_blank_row_in_a_lone_column_needs_consent(path, contents, row):
    with pytest.raises(DataError, match=f"row {row}, column '.+': the value is missing; .* --skip-blank"):
        read(path, contents)
    assert read(path, skip_blank=True)["x"][-2:] == [1, 2]


def test_blank_lines_around_a_lone_column_and_comments_in_it_are_not_gaps(path):
    assert read(path, "\n\n1\n# a note\n2\n\n \n")["x"] == [1, 2]
    assert len(read(path, "x\n" + "1\n" * 50_000 + "\n\n")["x"]) == 50_000


def test_groups_keep_their_order_and_their_rows(path):
    path.write_text("g,x\nb,1\na,2\nb ,3\n")
    with open_data(str(path), Request((X, Wanted(GROUP, ("g",), "label")))) as file:
        found = [(chunk.group, chunk.columns["x"].tolist(), chunk.rows.tolist()) for chunk in file]
    assert found == [("b", [1, 3], [2, 4]), ("a", [2], [3])]


@pytest.mark.parametrize("form", ["clean", "gzip", "Parquet", "npy", "xlsx"])
@pytest.mark.parametrize("piped", [False, True])
def test_the_hash_is_of_the_bytes(path, monkeypatch, form, piped):
    contents = SAME[form].encode() if form == "clean" else SAME[form]
    path.write_bytes(contents)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(contents)))
    with open_data("-" if piped else str(path), Request((X,))) as file:
        assert [chunk.columns["x"].tolist() for chunk in file] == [VALUES]
        assert file.source.hashes() == {"sha256": hashlib.sha256(contents).hexdigest()}


@pytest.mark.parametrize("hashing", ["usual", "sha256", "blake3", None])
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("excess", [0, 1])
def test_the_size_chooses_the_hash_unless_one_is_asked_for(path, monkeypatch, hashing, piped, excess):
    path.write_bytes(contents := saved(np.save, np.arange(300_000.0)))  # several of the hash's blocks
    monkeypatch.setattr(digest, "LARGEST_FOR_SHA256", len(contents) - excess)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(contents)))
    sums = {"sha256": hashlib.sha256(contents).hexdigest(), "blake3": blake3(contents).hexdigest()}
    expected = hashing if hashing != "usual" else "blake3" if excess and not piped else "sha256"
    with open_data("-" if piped else str(path), Request((X,), hashing=hashing)) as file:
        assert sum(len(chunk.rows) for chunk in file) == 300_000
        assert file.source.hashes() == ({expected: sums[expected]} if expected else {})


def test_a_file_that_changes_while_it_is_read_gets_no_hash(path):
    path.write_text(CLEAN)
    with pytest.raises(DataError, match="it changed"), open_data(str(path), Request((X,))) as file:
        path.write_text(CLEAN + "4,5\n")
        file.source.hashes()


def test_a_comment_is_noticed_in_a_large_block(path):
    assert set(read(path, "id,x\n" + "1,2\n" * 50_000 + "# 1,9\n1,2\n")["x"]) == {2}


ODD_LINES = [
    "",
    " ",
    "|",
    "g|x",
    "# note",
    "# 1|2",
    "#1|2",
    "a|",
    "|1",
    "a|oops",
    "a|TRUE",
    "a|1|2",
    "a|1|",
    '"a\nb"|4',
    ' "a"| 5',
    "a|nan",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    lines=st.lists(st.sampled_from(["a|1.5", "b|-2e3", "c|7"] * 20 + ODD_LINES), max_size=30),
    delimiter=st.sampled_from(",;\t "),
    comma=st.booleans(),
    block=st.integers(1, 60),
)
def test_large_blocks_are_read_as_small_files_are(path, lines, delimiter, comma, block):
    contents = "\n".join(["g|x", *["a|0.5"] * 25, *lines]).replace("|", delimiter)
    contents = contents.replace(".", ",") if comma and delimiter != "," else contents

    def outcome():
        try:
            return read(path, contents, X, Wanted("g", kind="label"))
        except DataError:
            return "refused"

    whole = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "SMALL", 1)
        patch.setattr(text, "BLOCK", block)
        assert outcome() == whole


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text('xX1.,;\t "#\n\r-eé\0*', max_size=40))
def test_any_text_gives_numbers_or_a_data_error(path, contents):
    with suppress(DataError):
        found = read(path, contents)
        assert len(found.get("x", [])) == len(set(found.get("rows", [])))


def test_a_large_file_is_exact_and_its_rows_are_counted(path):
    values = np.random.default_rng(0).exponential(size=120_000).tolist()
    body = "Title\n\nid,x\n" + "".join(f"7,{value!r}\n" + "\n" * (i == 5) for i, value in enumerate(values))
    found = read(path, body)
    assert found["x"] == values and found["rows"][-1] == len(values) + 4
    with pytest.raises(DataError, match=f"row {len(values) + 5}, column 'x'"):
        read(path, body + "7,\n")


def test_memory_does_not_grow_with_the_file(path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1 << 17)
    peaks = []
    for rows in (100_000, 1_000_000):
        path.write_text("id,x\n" + "12345,1.23456789\n" * rows)
        tracemalloc.start()
        with open_data(str(path), Request((X,))) as file:
            assert sum(len(chunk.rows) for chunk in file) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 6_000_000  # the file grew by 15 MB


@pytest.mark.parametrize(
    ("third", "problem"),
    [
        ([3.0, None], "the value is missing"),
        (None, "the value is missing"),
        ([3.0], r"the value has the shape"),
    ],
)
def test_a_bad_vector_in_parquet_is_placed_at_its_own_row(path, third, problem):
    parquet.write_table(pa.table({"x": [[1.0, 2.0], [0.5, 4.0], third]}), path)
    with pytest.raises(DataError, match=f"row 3, column 'x': {problem}"):
        read(path, None, Wanted("x", axes=1))


def test_a_vector_in_parquet_may_hold_truth_values(path):
    parquet.write_table(pa.table({"x": [[True, False], [True, True]]}), path)
    assert read(path, None, Wanted("x", axes=1))["x"] == [[1, 0], [1, 1]]
