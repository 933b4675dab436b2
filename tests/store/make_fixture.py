"""Writes a store in today's format, with what it extracts. Run it once for each new format:

PYTHONPATH=tests python tests/store/make_fixture.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import gencner
from gencner.entities import MODES
from gencner.learning.presets import PRESETS
from gencner.store.manifest import FORMAT
from support import tiny, toy

TEXT = "Ravi flew to Oslo. Ines joined Calder Labs. Snow closed Bergen."

if __name__ == "__main__":
    folder = Path(__file__).parent / "fixtures" / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    PRESETS["cpu"] = tiny.preset(100, 400)
    with tempfile.TemporaryDirectory() as scratch:
        common = {
            "adapters": folder / "store",
            "train": toy.write_jsonl(Path(scratch, "toy.jsonl"), toy.records(200)),
            "same_domain": True,
            "base_model": tiny.save_base_model(folder / "base"),
            "encoder": tiny.save_encoder(folder / "encoder"),
        }
        gencner.learn("people", labels=["person"], **common)
        gencner.learn("places", labels=["location", "organization"], always_ask=True, **common)
    gencner.learn("lists", adapters=folder / "store", terms={"weather": ["snow"]}, patterns="verb=fl.w")
    shutil.rmtree(folder / "store/work")
    extractor = gencner.Extractor.load(folder / "store", engine="local")
    found = {m: [[e.start, e.end, e.label] for e in extractor.extract(TEXT, mode=m).entities] for m in MODES}
    exact = gencner.Extractor.load(folder / "store", engine="local", precision="float32")
    results = {mode: exact.extract(TEXT, mode=mode, threshold=0.001, nested=True) for mode in MODES}
    scores = {
        m: [[e.start, e.end, e.label, round(e.score, 5)] for e in r.entities] for m, r in results.items()
    }
    (folder / "expected.json").write_text(
        json.dumps({"text": TEXT, "entities": found, "scores": scores}) + "\n"
    )
