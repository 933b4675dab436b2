"""Model-labelled text in the shapes of letters, tickets, lists and contracts, made from templates."""

import random
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from faker import Faker

from gencner.corpus.documents import Document, Mention

TEXTS = Path(__file__).parent / "texts"
_LATEST = datetime(2027, 1, 1)  # Faker would draw up to the present moment, which no seed repeats
LABELS = {
    **dict.fromkeys(("person", "first", "last"), "person"),
    **dict.fromkeys(("organization", "org"), "organization"),
    **{slot: slot for slot in ("location", "date", "time", "money", "number", "product")},
    **{"code": "identifier", "job": "job title", "email": "email address", "phone": "phone number"},
}

_SLOT = re.compile(r"\{([a-z]+)(\d*)\}")
_LOCALES = ["en_US", "en_GB", "en_IN", "en_IE", "en_NZ", "de_DE", "fr_FR", "es_MX", "it_IT", "pt_BR", "pl_PL"]
_LOCALES += ["nl_NL", "sv_SE", "tr_TR", "id_ID", "en_NG", "sw", "zu_ZA"]
_TRADES = "Logistics,Systems,Partners,Holdings,Bank,Foods,Labs,Energy,Capital,Media,Health,Insurance,Group"
_LEGAL_FORMS = "Ltd,Ltd.,Inc,Inc.,LLC,GmbH,plc,S.A.,Corp.,Co.,& Co.,& Sons,LLP,AG,Pty Ltd,Limited,B.V."
_DATES = ("%Y-%m-%d", "%d/%m/%Y", "%B %d, %Y", "%d %B %Y", "%d %b", "%A", "%A, %d %B", "%b %d", "%B %Y")
_TIMES = ("%H:%M", "%I:%M %p", "%I%p", "%H:%M:%S")


class Office:
    """Names come from Faker, and from the labelled `documents`, whose fine labels say what they name."""

    def __init__(self, documents: Sequence[Document], seed: int) -> None:
        self._random = random.Random(seed)
        Faker.seed(seed)
        self._fakers = [Faker(locale) for locale in _LOCALES]
        self._english = self._fakers[0]

        def named(*labels: str) -> list[str]:
            found = (d.text[m.start : m.end] for d in documents for m in d.mentions if m.label in labels)
            return sorted(
                {name for name in found if name[0].isupper() and re.fullmatch(r"[\w -]{3,40}", name)}
            )

        self._people = [name.split() for name in named("person") if len(name.split()) == 2]
        self._places = named("country or city", "island")
        self._companies = named("company", "media company or newspaper", "sports team")
        self._bodies = named("other organization", "government agency", "school or university")
        self._products = named("software", "other product", "car")
        self._templates = [
            template.strip("\n")
            for name in ("letters.txt", "records.txt")
            for template in re.split(r"(?m)^---$", (TEXTS / name).read_text("utf-8"))
            if template.strip()
        ]

    def documents(self, rounds: int) -> list[Document]:
        return [self._fill(template) for _ in range(rounds) for template in self._templates]

    def _fill(self, template: str) -> Document:
        text, position, mentions = "", 0, []
        entities: dict[tuple[str, str], dict[str, str]] = {}
        for match in _SLOT.finditer(template):
            slot, label = match[1], LABELS[match[1]]
            entity = entities.setdefault((label, match[2] or f"at {match.start()}"), self._entity(slot))
            text += template[position : match.start()]
            mentions.append(Mention(len(text), len(text) + len(entity[slot]), label))
            text += entity[slot]
            # An abbreviation's full stop also ends the sentence.
            position = match.end() + (text.endswith(".") and template.startswith(".", match.end()))
        return Document(text + template[position:], tuple(mentions))

    def _entity(self, slot: str) -> dict[str, str]:
        if LABELS[slot] == "person":
            return self._person()
        if LABELS[slot] == "organization":
            return self._organization()
        pick, fake = self._random.choice, self._english
        makers: dict[str, Callable[[], str]] = {
            "location": lambda: pick([pick(self._places), pick(self._places), fake.country().split(" (")[0]]),
            "date": lambda: fake.date(pick(_DATES), _LATEST),
            "time": lambda: fake.time(pick(_TIMES), _LATEST).lstrip("0").lower(),
            "money": lambda: fake.numerify(pick(["$%#", "£%,###", "€%##.##", "USD %#,###", "$%.# million"])),
            "number": lambda: fake.numerify(pick(["%", "%#", "%##", "%,###"])),
            "code": lambda: fake.bothify(pick(["???-%###", "%#####", "??%####", "?%#-###"])).upper(),
            "job": lambda: pick([str.title, str.lower])(re.split(r"[,/(]", fake.job())[0].strip()),
            "product": lambda: pick(self._products),
            "email": fake.company_email,
            "phone": pick(self._fakers[:11]).phone_number,
        }
        return {slot: makers[slot]()}

    def _person(self) -> dict[str, str]:
        pick = self._random.choice
        fake, initial = pick(self._fakers), pick("ABCDEFGHJKLMNPRSTW")
        first, last = pick([pick(self._people), (fake.first_name(), fake.last_name())])
        rarer = [
            f"{first[0]}. {last}",
            f"{first[0]}. {initial}. {last}",
            f"{first[0]}.{initial}. {last}",
            f"{first} {initial}. {last}",
            f"{first} {fake.first_name()} {last}",
            f"{first} {last}-{fake.last_name()}",
            f"{first} {pick(['van', 'de', 'van der', 'bin', 'da'])} {last}",
        ]
        full = pick(rarer) if self._random.random() < 0.3 else f"{first} {last}"
        return {"person": full, "first": first, "last": last}

    def _organization(self) -> dict[str, str]:
        pick = self._random.choice
        fake = pick(self._fakers)
        word = self._english.word(part_of_speech="noun").title()
        coined = pick(
            [fake.last_name(), word + pick(["wood", "field", "line", "wise", "ix", "ora", "bridge"])]
        )
        stem = pick([coined, coined, f"{coined} & {fake.last_name()}", f"{pick(self._places)} {word}"])
        trade, legal_form = pick(_TRADES.split(",")), pick(_LEGAL_FORMS.split(","))
        known = pick(self._companies)
        short, full = pick(
            [
                (known, known),
                (pick(self._companies), pick(self._bodies)),
                (coined, f"{coined} {trade}"),
                (stem, f"{stem} {legal_form}"),
                (f"{stem} {trade}", f"{stem} {trade} {legal_form}"),
            ]
        )
        return {"organization": full, "org": short}
