"""A file's format, by its first bytes; and its content, if it is compressed."""

import re
import shutil
from importlib import import_module
from pathlib import Path

from qini.core.errors import InputError
from qini.data.files.request import Request

_READ = {
    "parquet": rb"PAR1",
    "feather": rb"ARROW1",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "lzma": rb"\xfd7zXZ\x00",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "sav": rb"\$FL[23]@",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60|\x00{28}\x18\x1f\x10\x11",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "jsonl": rb'(\xef\xbb\xbf)?\s*\{[ \t]*["}]',
}
_NOT_READ = {
    "a JSON document": rb'(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*\n\s*")',
    "an HTML or XML document": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    "a PDF document": rb"%PDF-",
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK[^ -~]\x00|.{8}DUCK.\x00\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard ",
    "an ORC file": rb"ORC[\x00-\x1f]",
    "an Avro file": rb"Obj\x01",
    "an Arrow stream": rb"\xff\xff\xff\xff",
    "a Feather file of version 1": rb"FEA1\x00",
    "an HDF5 file": rb"\x89HDF",
    "an R data file": rb"RD[ABX][23]\n|X\n\x00\x00\x00",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy file": rb"\x93NUMPY",
    "a MATLAB file": rb"MATLAB \d",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "a tar archive": rb".{257}ustar[\x00 ]",
}
FORMATS = "CSV, JSON Lines, Parquet, Feather, Excel, Stata, SPSS or SAS"


def unpacked(path: Path, request: Request) -> tuple[Path, str]:
    """Return the file itself, or a copy of what it holds; and the format of that."""
    kind = _format_of(path, request.source)
    if kind not in ("zip", "gzip", "bz2", "lzma"):
        return path, kind
    import lzma
    import zipfile
    import zlib

    # These libraries check the length and the checksum, which DuckDB does not.
    copy = request.scratch.new_file()
    try:
        with copy.open("wb") as target:
            if kind != "zip":
                with import_module(kind).open(path) as content:
                    shutil.copyfileobj(content, target)
            else:
                with zipfile.ZipFile(path) as archive:
                    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
                        return path, "workbook"
                    with archive.open(_only_file(archive.namelist(), request.source)) as content:
                        shutil.copyfileobj(content, target)
    except (EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {request.source}: {error}. Fetch or save it again.") from None
    except RuntimeError:
        raise InputError(f"{request.source} needs a password. Unpack it first.") from None
    kind = _format_of(copy, request.source)
    if kind in ("gzip", "bz2", "lzma"):
        raise InputError(f"{request.source} is compressed twice. Unpack it first.")
    return copy, "workbook" if kind == "zip" else kind


def _format_of(path: Path, source: str) -> str:
    with path.open("rb") as stream:
        start = stream.read(512)
    if not start:
        raise InputError(f"{source} is empty. Give a file with a header and rows.")
    signatures = (_READ | _NOT_READ).items()
    kind = next((kind for kind, pattern in signatures if re.match(pattern, start, re.DOTALL)), "text")
    if kind in _NOT_READ:
        raise InputError(f"{source} is {kind}, which qini does not read. Save its table as {FORMATS}.")
    return kind


def _only_file(names: list[str], source: str) -> str:
    files = [name for name in names if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if len(files) != 1:
        shown = ", ".join(map(repr, files[:5]))
        raise InputError(f"{source} is an archive of {len(files):,} files ({shown}). Unpack the one to read.")
    return files[0]
