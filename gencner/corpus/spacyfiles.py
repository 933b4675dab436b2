"""spaCy's training data that is not JSON: a DocBin, and a list of pairs written in Python."""

import ast
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import regex

from gencner.corpus.documents import Document
from gencner.corpus.jsonfiles import Record, as_json
from gencner.corpus.offsets import Claim, read_claims
from gencner.corpus.problems import Problem
from gencner.errors import InputError, MissingExtraError
from gencner.system.files import open_bytes

MAX_DOCBIN_BYTES = 1_000_000_000
MAX_PYTHON_CHARS = 5_000_000

_PYTHON_LIST = regex.compile(r"""(?:\s*+#.*+)*+\s*+(?:\w+\s*=\s*\[|\[\s*\(\s*["']|\[\s*\[\s*')""")


def is_python_list(head: str) -> bool:
    return _PYTHON_LIST.match(head) is not None


def read_python_list(stream: TextIO, source: str) -> Iterator[Record | Problem]:
    """The items of `TRAIN_DATA = [...]`. The file is parsed, and never run."""
    code = stream.read(MAX_PYTHON_CHARS + 1)
    if len(code) > MAX_PYTHON_CHARS:
        raise InputError(f"{source} has over {MAX_PYTHON_CHARS:,} characters. Save it with json.dump.")
    try:
        match ast.parse(code).body:
            case [ast.Assign(value=ast.List(items)) | ast.Expr(value=ast.List(items))]:
                values = [(item.lineno, ast.literal_eval(item)) for item in items]
            case _:
                raise ValueError("it holds more than a list")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{source} is not one list of plain Python values: {error}. Mend it, or save it with json.dump."
        ) from error
    return (as_json(line, value) for line, value in values)


def read_docbin(path: Path) -> Iterator[Document | Problem]:
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Reading {path} needs the spacy extra. Install it with `pip install 'gencner[spacy]'`."
        ) from error
    try:
        with open_bytes(path) as file:
            packed = file.read(MAX_DOCBIN_BYTES)
        _require_small(packed, path)
        docs = list(DocBin().from_bytes(packed).get_docs(Vocab()))
    except InputError:
        raise
    except Exception as error:  # zlib, msgpack and spaCy each fail in their own ways
        raise InputError(
            f"{path} is not a readable DocBin ({error}). Save it with DocBin.to_disk."
        ) from error
    for number, doc in enumerate(docs, start=1):
        if not doc.has_annotation("ENT_IOB") and "sc" not in doc.spans:
            message = 'a record is left out, as it has neither doc.ents nor doc.spans["sc"].'
            yield Problem("warning", "not gold", number, message)
            continue
        spans = [*doc.ents, *doc.spans.get("sc", ())]
        yield from read_claims(
            doc.text, [Claim(s.start_char, s.end_char, s.label_, s.text) for s in spans], number
        )


def _require_small(packed: bytes, path: Path) -> None:
    unpacker, size = zlib.decompressobj(), 0
    for start in range(0, len(packed), 1 << 14):
        size += len(unpacker.decompress(packed[start : start + (1 << 14)]))
        if size > MAX_DOCBIN_BYTES:
            raise InputError(f"{path} expands to over {MAX_DOCBIN_BYTES:,} bytes. Split it up.")
