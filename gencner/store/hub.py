"""Stores on the Hugging Face Hub, named as hf:OWNER/REPO[@REVISION]. They are read from the Hub's cache."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gencner.errors import InputError
from gencner.store.foreign import require_trustworthy
from gencner.store.manifest import Manifest

PREFIX = "hf:"

_ADDRESS = re.compile(r"hf:(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>\w[\w./-]*))?", re.ASCII)


class Fetched(NamedTuple):
    """`address` names the commit, so it gives the same files for ever."""

    root: Path
    manifest: Manifest
    address: str


def is_address(store: str | Path | None) -> bool:
    return str(store).startswith(PREFIX)


def require_folder(store: str | Path) -> None:
    if is_address(store):
        raise InputError(
            f"{store} is on the Hub, where gencner only reads. Name a folder. To change a store from the "
            "Hub, copy it first with `gencner init DIR --adapters hf:OWNER/REPO`."
        )


def fetch(address: str | Path, part: Callable[[Manifest], Manifest] = lambda whole: whole) -> Fetched:
    """Download the manifest, and from the same commit the files that its wanted `part` names."""
    given = address.as_posix() if isinstance(address, Path) else address
    if not (match := _ADDRESS.fullmatch(given.rstrip("/"))):
        raise InputError(
            f"Name a store on the Hub as hf:OWNER/REPO or hf:OWNER/REPO@REVISION, not {given!r}."
        )
    repo = match["repo"]
    file = _download(repo, "manifest.json", match["revision"])
    manifest, commit = part(Manifest.read(file)), file.parent.name
    require_trustworthy(manifest, given, from_hub=True)
    for folder in manifest.folders:
        for name in folder.files:
            _download(repo, f"{folder.path}/{name}", commit)
    return Fetched(file.parent, manifest, f"{PREFIX}{repo}@{commit}")


def _download(repo: str, name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo, name, revision=revision))
    except Exception as error:  # the client and its transport share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Could not fetch {name} from {PREFIX}{repo} ({cause}). Check the name, the revision and the "
            "network, and that the repository holds a gencner store. A private one also needs HF_TOKEN."
        ) from error
