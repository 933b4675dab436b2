"""Reading users' files: text in a named encoding, and lines and JSON of bounded size."""

import codecs
import gzip
import io
import json
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

import filetype

from gencner.errors import InputError, MissingExtraError

MAX_LINE_CHARS = 20_000_000
MAX_NESTING = 64
# Real text packs far less tightly. A corpus of any size may be streamed, so the limit is in proportion.
MAX_GZIP_RATIO = 100
FREE_GZIP_BYTES = 50_000_000

OFFICE_ENDINGS = {".pdf", ".doc", ".docx", ".odt", ".rtf", ".msg", ".ppt", ".pptx", ".xls", ".xlsx", ".ods"}
ARCHIVE_ENDINGS = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"}

_HEAD_BYTES = 8192
_CONTROL_BYTES = {*range(1, 32)} - {*b"\t\n\f\r\x1b"}
_DECODER = json.JSONDecoder()
_NAME_THE_ENCODING = "Name its encoding with --encoding (such as cp1252 or utf-16), or save it as UTF-8."


class JsonError(InputError):
    """Not usable JSON. The caller knows the file, and adds it; `line` counts within the parsed text."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


def ending(path: Path) -> str:
    """In lower case, and looking through .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_readable_ending(path: Path) -> None:
    """Otherwise these would be taken for text in a wrong encoding."""
    if ending(path) in OFFICE_ENDINGS:
        raise InputError(f"{path}: {ending(path)} files cannot be read. Save it as .txt or .csv.")
    if ending(path) in ARCHIVE_ENDINGS:
        raise InputError(f"{path}: of compressed files, only .gz can be read. Unpack it first.")


def open_bytes(path: Path) -> BinaryIO:
    """Open a file, through gzip if it ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if opener is gzip.open and path.is_file():
            _check_gzip_size(path)
        return cast(BinaryIO, opener(path, "rb"))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error


def _check_gzip_size(path: Path) -> None:
    """Unpacking alone is far quicker than parsing. Damage is left for the reader to name."""
    limit = max(FREE_GZIP_BYTES, MAX_GZIP_RATIO * path.stat().st_size)
    with gzip.open(path) as file, suppress(gzip.BadGzipFile, EOFError, zlib.error):
        if file.seek(limit + 1) > limit:
            raise InputError(
                f"{path} expands to over {limit:,} bytes, the limit for a .gz file of its size. "
                "If it is sound, unpack it first."
            )


@contextmanager
def open_text(path: Path, encoding: str = "utf-8", errors: str = "strict") -> Iterator[TextIO]:
    with open_bytes(path) as file, as_text(file, str(path), encoding, errors) as stream:
        yield stream


def read_bytes(file: BinaryIO, source: str, max_bytes: int) -> bytes:
    """For a format that can only be read whole."""
    with _decoding(source, "binary"):
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"{source} holds more than {max_bytes:,} bytes, which is the limit. Split it up.")
    return data


@contextmanager
def parsing(source: str, kind: str) -> Iterator[None]:
    """Around a library of the `documents` extra, from its import on, so that any failure is a message."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and the like, which are not read
            yield
    except InputError:
        raise
    except ImportError as error:
        raise MissingExtraError(
            f"Reading {source} needs the documents extra. Install it with `pip install 'gencner[documents]'`."
        ) from error
    except Exception as error:  # each library fails on a damaged file in many ways
        raise InputError(
            f"{source} is not a readable {kind} ({str(error) or type(error).__name__}). "
            "If it has a password, remove that. Otherwise open it and save it again."
        ) from error


def check_unpacked_size(file: BinaryIO, source: str, max_bytes: int) -> None:
    """An Office file is a ZIP archive, which states its sizes. Pictures do not count, as they stay packed."""
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist() if "/media/" not in member.filename)
    if size > max_bytes:
        raise InputError(f"{source} expands to {size:,} bytes, and the limit is {max_bytes:,}. Split it up.")


@contextmanager
def as_text(file: Any, source: str, encoding: str, errors: str) -> Iterator[TextIO]:
    """Line ends are kept, a byte-order mark is skipped, and a failure to read names its remedy."""
    codec = codec_for(encoding)
    with _decoding(source, encoding):
        file = file if hasattr(file, "peek") else io.BufferedReader(file)
        require_text(head := file.peek(_HEAD_BYTES), source, encoding)
        if codec != "utf-8-sig" and _is_utf8(head, codec):
            raise InputError(f"{source} is UTF-8 text, not {encoding}. Leave out --encoding.")
        with io.TextIOWrapper(file, codec, errors, newline="") as stream:
            yield stream


def decode(data: bytes, source: str, declared: str | None, encoding: str) -> str:
    """In the encoding that a page or an email declares, if that fits. Otherwise in the user's."""
    with suppress(InputError, UnicodeError):
        if declared:
            codec = codec_for(declared)
            codec = "cp1252" if codec == "iso8859-1" else codec  # as browsers and mail programs take it
            return data.decode("utf-8-sig" if _is_utf8(data, codec) else codec)
    with as_text(io.BytesIO(data), source, encoding, "strict") as stream:
        return stream.read()


def require_text(head: bytes, source: str, encoding: str) -> None:
    """Refuse a binary file as what it is. A signature alone is no proof, as a text may open with "BMW"."""
    head = head[:_HEAD_BYTES]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return
    is_wide = codec_for(encoding).startswith(("utf-16", "utf-32"))
    has_controls = b"\0" in head and 100 * sum(byte in _CONTROL_BYTES for byte in head) > len(head)
    kind = filetype.guess(head)
    if kind and (has_controls or head.startswith((b"%PDF-", b"{\\rtf", b"%!PS"))):
        is_readable = kind.extension in ("pdf", "docx", "xlsx", "gz")
        remedy = "Give its name that ending." if is_readable else "Convert it to text first."
        raise InputError(f"{source} is a .{kind.extension} file ({kind.mime}), not text. {remedy}")
    if has_controls and not is_wide:
        raise InputError(f"{source} is a binary file, not text. Convert it to text first.")


def _is_utf8(head: bytes, codec: str) -> bool:
    """Code pages of one byte a character accept UTF-8 without an error, and garble every accent."""
    if head.startswith(codecs.BOM_UTF8):
        return True
    if not codec.startswith(("cp125", "iso8859")):
        return False
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(head).isascii()
    except UnicodeDecodeError:
        return False


def codec_for(encoding: str) -> str:
    """The codec that reads `encoding` and skips its byte-order mark."""
    try:
        "".encode(encoding)  # unlike a look-up, this also refuses codecs that are not for text
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError) as error:
        raise InputError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from error
    return "utf-8-sig" if name == "utf-8" else name


@contextmanager
def _decoding(source: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        found = ""
        if isinstance(error, UnicodeDecodeError):
            found = f": it holds the bytes {error.object[max(0, error.start - 20) : error.end + 5]!r}"
        raise InputError(f"{source} is not {encoding} text{found}. {_NAME_THE_ENCODING}") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{source} is not a whole gzip file ({error}). Copy or compress it again."
        ) from error


def bounded_lines(stream: TextIO, source: str, head: Sequence[str] = ()) -> Iterator[tuple[int, str]]:
    """Each line with its end, counted from 1. An overlong line is refused before it is read in full.

    `head` is the lines that have been read already.
    """
    rest = iter(lambda: stream.readline(MAX_LINE_CHARS + 3), "")
    for number, line in enumerate(chain(head, rest), start=1):
        if len(line.rstrip("\r\n")) > MAX_LINE_CHARS:
            raise InputError(
                f"{source}:{number}: the line is longer than {MAX_LINE_CHARS:,} characters. "
                "Split it into several records, one a line."
            )
        yield number, line.removeprefix("\ufeff")  # joined files have a mark at each seam


def numbered_lines(stream: TextIO, source: str) -> Iterator[tuple[int, str]]:
    """Each line without its end, from a file that must be plain text throughout."""
    for number, line in bounded_lines(stream, source):
        if "\0" in line:
            raise InputError(
                f"{source}:{number}: a zero byte, so this is not plain text. {_NAME_THE_ENCODING}"
            )
        yield number, line.rstrip("\r\n")


def parse_json(text: str) -> Any:
    """The one JSON value that `text` holds."""
    value, end = parse_json_at(text, len(text) - len(text.lstrip()))
    if rest := text[end:].strip():
        raise JsonError(f"not valid JSON: {rest[:20]!r} follows the record. Write one record a line.")
    return value


def parse_json_at(text: str, start: int) -> tuple[Any, int]:
    """The JSON value that begins at `start`, and the offset at which it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause, near = error.msg.removesuffix(" at"), text[max(0, error.pos - 20) : error.pos + 20].strip()
        message = f"not valid JSON: {cause} at column {error.colno}, near {near!r}. Mend or remove it."
        raise JsonError(message, error.lineno) from error
    except ValueError as error:
        raise JsonError("a number has thousands of digits. Put it in quotes.", _line(text, start)) from error
    except RecursionError:
        pass
    else:
        if not _nests_too_deeply(value):
            return value, end
    raise JsonError(f"JSON is nested more than {MAX_NESTING} levels deep. Flatten it.", _line(text, start))


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _nests_too_deeply(value: Any) -> bool:
    level = [value] if isinstance(value, (list, dict)) else []
    for _ in range(MAX_NESTING):
        if not level:
            break
        level = [
            item
            for parent in level
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, (list, dict))
        ]
    return bool(level)
