"""The names of the formats, and the endings that stand for them."""

from pathlib import Path
from typing import Literal

from gencner.errors import InputError
from gencner.system.files import ARCHIVE_ENDINGS, OFFICE_ENDINGS, ending, require_readable_ending

InputFormat = Literal["text", "lines", "jsonl", "csv", "tsv", "parquet", "xlsx", "html", "eml", "pdf", "docx"]
OutputFormat = Literal["jsonl", "csv", "tsv", "conll", "parquet", "label-studio", "html", "terminal"]

INPUT_ENDINGS: dict[str, InputFormat] = {
    ".txt": "text",
    ".md": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".eml": "eml",
    ".pdf": "pdf",
    ".docx": "docx",
}
OUTPUT_ENDINGS: dict[str, OutputFormat] = {
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".conll": "conll",
    ".parquet": "parquet",
    ".html": "html",
    ".htm": "html",
}


def input_format_of(path: Path) -> InputFormat | None:
    """None where the name does not tell."""
    if ending(path) not in INPUT_ENDINGS:
        require_readable_ending(path)
    return "jsonl" if ending(path) == ".json" else INPUT_ENDINGS.get(ending(path))


def output_format_of(path: Path) -> OutputFormat:
    if ending(path) in OFFICE_ENDINGS | ARCHIVE_ENDINGS:
        raise InputError(f"{ending(path)} files cannot be written. Use one of {', '.join(OUTPUT_ENDINGS)}.")
    return OUTPUT_ENDINGS.get(ending(path), "jsonl")


def ending_for(format: OutputFormat) -> str:
    return {"label-studio": ".json", "terminal": ".txt"}.get(format, f".{format}")
