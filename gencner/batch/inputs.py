"""Everything that a job reads, as one stream of records."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, TextIO

from gencner.batch import documents
from gencner.batch.fields import Layout
from gencner.batch.formats import INPUT_ENDINGS, InputFormat, input_format_of
from gencner.batch.readers import read_jsonl, read_lines, read_parquet, read_text, read_unnamed
from gencner.batch.records import Record
from gencner.batch.tables import read_csv, read_xlsx
from gencner.errors import InputError
from gencner.system.files import as_text, codec_for, ending, open_bytes

STDIN = Path("-")

_ONE_DOCUMENT = ("text", *documents.READERS)
_READERS: dict[InputFormat | None, Callable[[TextIO, Layout], Iterator[Record]]] = {
    None: read_unnamed,
    "text": read_text,
    "lines": read_lines,
    "jsonl": read_jsonl,
    "csv": partial(read_csv, separator=","),
    "tsv": partial(read_csv, separator="\t"),
}


@dataclass(frozen=True, slots=True)
class Inputs:
    """`text` comes first, then the files in order. `format` overrides what their names say."""

    paths: Sequence[Path] = ()
    text: str | None = None
    format: InputFormat | None = None
    encoding: str = "utf-8"
    text_column: str = "text"
    id_column: str | None = None
    keep_columns: bool = False

    def expanded(self, is_output: Callable[[Path], bool], note: Callable[[str], None]) -> Self:
        """With each folder replaced by the documents in it, and each path known to exist."""
        codec_for(self.encoding)
        files: list[Path] = []
        for path in self.paths:
            if path != STDIN and not path.exists():
                raise InputError(f"{path} does not exist. Check the path, or pass a text with --text.")
            if path != STDIN and path.is_dir():
                files += self._documents_in(path, is_output, note)
            elif is_output(path):
                raise InputError(f"{path} is both an input and the output. Write to another file.")
            else:
                files.append(path)
        if files and all(
            (self.format or input_format_of(path)) in ("lines", *_ONE_DOCUMENT) for path in files
        ):
            self._layout(files[0]).require_no_columns()
        return replace(self, paths=list(dict.fromkeys(files)))

    @property
    def can_reread(self) -> bool:
        return all(path != STDIN and path.is_file() for path in self.paths)

    def __iter__(self) -> Iterator[Record]:
        """A bad record is yielded with its error. A fault that spoils a whole table raises `InputError`."""
        if self.text is not None:
            yield Layout("text").record(self.text)
        for path in self.paths:
            yield from self._read(path)

    def _layout(self, path: Path) -> Layout:
        source = "stdin" if path == STDIN else path.as_posix()
        return Layout(source, self.encoding, self.text_column, self.id_column, self.keep_columns)

    def _read(self, path: Path) -> Iterator[Record]:
        layout = self._layout(path)
        format = self.format or input_format_of(path)
        if format == "parquet":
            if not path.is_file():
                raise InputError("Parquet cannot be read from a pipe. Save it as a file.")
            yield from read_parquet(path, layout)
            return
        try:
            with nullcontext(sys.stdin.buffer) if path == STDIN else open_bytes(path) as file:
                if format == "xlsx":
                    yield from read_xlsx(file, layout)
                elif format in documents.READERS:
                    yield documents.read_document(file, format, layout)
                else:
                    with as_text(file, layout.source, self.encoding, errors="surrogateescape") as stream:
                        yield from _READERS[format](stream, layout)
        except InputError as error:
            if format not in _ONE_DOCUMENT:
                raise
            yield layout.failure(str(error))  # the file is one document, so only that one is lost

    def _documents_in(
        self, folder: Path, is_output: Callable[[Path], bool], note: Callable[[str], None]
    ) -> list[Path]:
        files = sorted(path for path in _visible_files(folder, note) if not is_output(path))
        others = [] if self.format else [path for path in files if ending(path) not in INPUT_ENDINGS]
        remedy = f"Only {', '.join(INPUT_ENDINGS)} are read, unless you give --input-format."
        if len(others) == len(files):
            raise InputError(f"{folder} holds no documents. {remedy}")
        if others:
            note(f"Skipping {len(others):,} of the files in {folder}, such as {others[0].name}. {remedy}")
        return sorted(set(files) - set(others))


def _visible_files(folder: Path, note: Callable[[str], None]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            note(f"Skipping {link}, which is a link to a folder. To read it, name it too.")
        # Office keeps a ~$ file beside each document that is open.
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))
