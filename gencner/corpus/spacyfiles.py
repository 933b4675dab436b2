"""spaCy's training data that is not JSON: a DocBin, and a list of pairs written in Python."""

import ast
import warnings
import zlib
from collections import Counter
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

_PYTHON_LIST = regex.compile(
    r"""(?:\s*+(?:#|import |from \S+ import ).*+)*+\s*+(?:\w+\s*=\s*\[|\[\s*\(\s*["']|\[\s*\[\s*')"""
)


def is_python_list(head: str) -> bool:
    return _PYTHON_LIST.match(head) is not None


def read_python_list(stream: TextIO, source: str) -> Iterator[Record | Problem]:
    """The items of `TRAIN_DATA = [...]`, whatever code is around it. The file is parsed, and never run."""
    code = stream.read(MAX_PYTHON_CHARS + 1)
    if len(code) > MAX_PYTHON_CHARS:
        raise InputError(f"{source} has over {MAX_PYTHON_CHARS:,} characters. Save it with json.dump.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in its strings
            module = ast.parse(code)
        lists = list(_lists_of_records(module))
        if len(lists) != 1:
            lines = ", ".join(str(items[0].lineno) for items in lists[:10])
            raise ValueError(
                f"it has records in several places, from lines {lines}" if lists else "it has no records"
            )
        constants = _Constants(module)
        values = [(item.lineno, ast.literal_eval(constants.visit(item))) for item in lists[0]]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        cause = regex.sub(r"malformed node or string( on line \d+).*", r"a value is computed\1", str(error))
        raise InputError(
            f"{source} is not one list of plain Python values: {cause}. Mend it, or save it with json.dump."
        ) from error
    return (as_json(line, value) for line, value in values)


def _lists_of_records(node: ast.AST) -> Iterator[list[ast.expr]]:
    """A record that stands alone, as in `.append(...)`, counts as a list, so that it is not overlooked."""
    if isinstance(node, ast.List | ast.Tuple) and any(map(_is_record, node.elts)):
        yield node.elts
    elif isinstance(node, ast.Tuple) and _is_record(node):
        yield [node]
    else:
        for child in ast.iter_child_nodes(node):
            yield from _lists_of_records(child)


def _is_record(node: ast.expr) -> bool:
    match node:
        case ast.Tuple([ast.Constant(str()), ast.Dict()]) | ast.List([ast.Constant(str()), ast.Dict()]):
            return True
        case ast.Tuple([_, gold]):
            return _has_key(gold, "entities")
    return _has_key(node, "text", "tokens")


def _has_key(node: ast.expr, *names: str) -> bool:
    keys = node.keys if isinstance(node, ast.Dict) else []
    return any(isinstance(key, ast.Constant) and key.value in names for key in keys)


class _Constants(ast.NodeTransformer):
    """Fills in names that are set once, as spaCy's own example does with `LABEL = "ANIMAL"`."""

    def __init__(self, module: ast.Module) -> None:
        names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
        settings = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
        self._values: dict[str, ast.expr] = {}
        for statement in module.body:
            match statement:
                case ast.Assign([ast.Name(name)], ast.Constant() as value) if settings[name] == 1:
                    self._values[name] = value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)


def read_docbin(path: Path) -> Iterator[Document | Problem]:
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError as error:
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
