"""Invented sentences that a tiny model can learn in seconds."""

import json
import random
import re

NAMES = {
    "person": ["Mira Olsen", "Ines", "Tavi", "Ravi", "Ada", "Noor Haddad", "Odile Brandt", "Deniz", "Lena"],
    "location": ["Tromso", "Bergen", "Oslo", "Cork", "Quito", "Port Ellis", "Lund"],
    "organization": ["Norvik Steel", "Calder Labs", "Pine Mills", "Harbour Bank"],
    "drug": ["ibuprofen", "aspirin", "insulin", "codeine"],
}
PATTERNS = [
    "{person} took {drug} in {location}.",
    "{person} flew to {location}.",
    "{person} joined {organization}.",
    "{person} met {person} in {location}.",
    "{organization} sells {drug}.",
    "Snow closed {location}.",
    "{person} left.",
    "Then {person} arrived.",
    "Nothing happened.",
    "The meeting was postponed.",
]
BACKGROUND = ["Nothing happened.", "It rained all week.", "The meeting was postponed.", "Prices rose."] * 2


def record(marked):
    """`[Ada](person) left.` as a labelled JSONL record."""
    text, entities = "", []
    for plain, mention, label in re.findall(r"([^[]*)(?:\[(.*?)\]\((.*?)\))?", marked):
        text += plain
        if mention:
            entities.append({"start": len(text), "end": len(text) + len(mention), "label": label})
            text += mention
    return {"text": text, "entities": entities}


def records(count, seed=0):
    generator = random.Random(seed)

    def fill(slot):
        return f"[{generator.choice(NAMES[slot[1]])}]({slot[1]})"

    return [record(re.sub(r"\{(\w+)\}", fill, generator.choice(PATTERNS))) for _ in range(count)]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
