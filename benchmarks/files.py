"""Large files in the page cache: birdsall's reader, checks included, against the reading library alone."""

import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook
from timing import best_time, print_table

from birdsall.files.datafile import open_data
from birdsall.files.wanted import Hashing, Request, Wanted

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_sheet(path: Path, table: pa.Table) -> None:
    head = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in table.column_names)
    rows = ("".join(f"<c><v>{value}</v></c>" for value in row.values()) for row in table.to_pylist())
    body = "".join(f"<row>{row}</row>" for row in (head, *rows))
    link = '<Relationships><Relationship Id="a" Type="{}/{}" Target="{}"/></Relationships>'.format
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", link(RELATIONS, "officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", link(RELATIONS, "worksheet", "worksheets/a.xml"))
        sheets = '<sheets><sheet name="a" r:id="a"/></sheets>'
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{RELATIONS}">{sheets}</workbook>')
        archive.writestr("xl/worksheets/a.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")


def read_sheet(path: Path) -> list[list[object]]:
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def cases(folder: Path) -> Iterator[tuple[Path, np.ndarray, str, Callable[[], np.ndarray]]]:
    """A file, the numbers in its column x, and the library call that reads them."""
    random = np.random.default_rng(0)
    x = random.exponential(size=20_000_000).round(9)
    table = pa.table({"unit": random.integers(1000, 1020, len(x)), "x": x})

    csv.write_csv(table[:5_000_000], path := folder / "data.csv")
    only_x = csv.ConvertOptions(include_columns=["x"])
    yield path, x[:5_000_000], "pyarrow", lambda: csv.read_csv(path, convert_options=only_x)["x"].to_numpy()
    csv.write_csv(table[:2_000_000], path := folder / "data.txt", csv.WriteOptions(delimiter=" "))
    yield path, x[:2_000_000], "numpy.loadtxt", lambda: np.loadtxt(path, skiprows=1, usecols=1)
    parquet.write_table(table, path := folder / "data.parquet")
    yield path, x, "pyarrow", lambda: parquet.read_table(path, columns=["x"])["x"].to_numpy()
    np.save(path := folder / "data.npy", x)
    yield path, x, "numpy.load", lambda: np.load(path)
    write_sheet(path := folder / "data.xlsx", table[:200_000])
    yield path, x[:200_000], "calamine", lambda: np.array([row[1] for row in read_sheet(path)[1:]])


def total(path: Path, hashing: Hashing) -> float:
    with open_data(str(path), Request((Wanted("x"),), hashing=hashing)) as file:
        result = sum(float(chunk.columns["x"].sum()) for chunk in file)
        file.source.hashes()
    return result


def rows(folder: Path) -> Iterator[list[str]]:
    for path, x, library, read in cases(folder):
        np.testing.assert_allclose([total(path, "usual"), read().sum()], x.sum(), rtol=1e-12)
        alone = best_time(lambda read=read: read().sum())
        ours = [best_time(partial(total, path, hashing)) for hashing in ("usual", "sha256", None)]
        size = f"{len(x):,} rows, {path.stat().st_size / 1e6:.0f} MB"
        yield [
            path.suffix,
            size,
            f"{alone:.3f} s ({library})",
            *(f"{t:.3f} s ({t / alone:.2f}×)" for t in ours),
        ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Format", "Size", "Library alone", "birdsall", "--hash sha256", "--no-hash"], rows(Path(scratch))
        )
