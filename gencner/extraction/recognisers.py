"""Finding what has a fixed shape, such as a date or an IBAN, without a model. The words are English.

Every repeat in a pattern is bounded or cannot start again inside itself, so time grows with the text alone.
"""

import ipaddress
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import phonenumbers
import regex

Span = tuple[int, int]

CUE_CHARS = 40  # how far before a number a word such as "phone" speaks for it
NATIONAL_REGIONS = ("US", "GB", "FR", "AU", "NL", "CH")  # whose numbers count without a cue or a + code

_PARTS = {
    "GAP": r"(?:[\p{Zs}\t]{1,2}|\p{Zs}?\r?\n\p{Zs}{0,8})",  # a space, or a wrapped line
    "COMMA": r"(?:\p{Zs}?,)",  # tokenised text has a space before it
    "DASH": r"\p{Zs}?[-–—]\p{Zs}?",
    # Chinese and Japanese put no space around a number.
    "OPEN": r"(?<![\w--[\p{Han}\p{Hiragana}\p{Katakana}]]|\d[.,/:])",
    "CLOSE": r"(?![\w--[\p{Han}\p{Hiragana}\p{Katakana}]]|[.,/:]\d)",
    "MONTH": r"(?i:january|february|march|april|may|june|july|august|september|october|november|december"
    r"|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(?:\.(?=\s?[\d,])|\b))",
    "WEEKDAY": r"(?i:(?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    "DAY": r"(?:3[01]|[12]\d|0?[1-9])",
    "NTH": r"(?i:st|nd|rd|th)",
    "MM": r"(?:1[0-2]|0?[1-9])",
    "YEAR": r"(?:1[5-9]|20)\d\d",
    "YEARS": r"<YEAR>(?:[-–/]\d\d(?!\d|[-/]\d))?",  # or a season, such as 2025/26
    "PART": r"(?i:the<GAP>)?(?i:(?:early|mid|late)(?:<DASH>|<GAP>))?",  # of a decade or a century
    "SPELLED": r"(?i:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)",
    "SCALE": r"(?i:hundred|thousand|[mb]illion|trillion|lakh|crore)",
    # Tokenised text has spaces around a number's commas and its point.
    "DIGITS": r"\d{1,3}(?:(?:\p{Zs},)?\p{Zs}\d{3}){1,5}(?:[.,]\d\d?)?(?!\d)"
    r"|\d{1,3}\p{Zs}\.\p{Zs}\d{1,3}(?=\p{Zs}?(?:<SCALE>|(?:bn|mn?)\b))"
    r"|(?<=\p{Sc}\p{Zs})\d{1,3}\p{Zs}\.\p{Zs}\d\d?\b"
    r"|\d{1,18}(?:[.,'’]\d{1,8}){0,6}|\.\d{1,8}",
    "AMOUNT": r"(?:<DIGITS>(?i:\p{Zs}?(?:[bm]l?n|tr?n|m(?![.'’-]?\w))|<SCALE>|[kmb])?|<SPELLED>"
    r"|(?i:(?:half<GAP>)?a)(?=\s<SCALE>))"
    r"(?:(?:<DASH>|<GAP>)<SCALE>|(?<!\d)(?:-|<GAP>(?:and<GAP>)?)<SPELLED>){0,8}",
    "CURRENCY": r"(?:USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|INR|SEK|NOK|DKK|PLN|CZK|HUF|RON|BGN"
    r"|RUB|UAH|TRY|BRL|MXN|ZAR|KRW|AED|SAR|ILS|THB|IDR|MYR|NGN|KES|BTC)",
    "NAME": r"\p{Lu}[\p{L}\p{M}'’-]{0,30}+",
    "NAMES": r"<NAME>(?:(?:(?<=\b\p{L}{1,2})\.)?\p{Zs}(?!<UNIT>)<NAME>){0,2}",
    "UNIT": r"(?:(?i:apt|apartment|suite|ste|unit|flat|floor|room)\.?\p{Zs}\#?|\#)\d{1,5}[A-Za-z]?\b"
    r"|\d{1,3}<NTH>\p{Zs}(?i:floor)",
    "POSTCODE": r"\d{5}(?:-\d{4})?|(?<=\b[A-Z]{2,3}\s)\d{4}|[A-Z]{1,2}\d[A-Z\d]?\p{Zs}\d[A-Z]{2}"
    r"|[A-Z]\d[A-Z]\p{Zs}?\d[A-Z]\d",
    "HOUSE": r"\d{1,6}[A-Za-z]?(?:[-–/]\d{1,4})?",
    "PLACE": r"<NAMES>(?:\p{Zs}(?:de|del|di|do|am|an\p{Zs}der|upon|sur)\p{Zs}<NAMES>)?",
    # A quoted mail has > at the start of each line.
    "BREAK": r"\p{Zs}?,?\p{Zs}{0,2}\r?\n[>,]{0,3}\p{Zs}{0,8}|\p{Zs}?,\p{Zs}{0,2}|\p{Zs}{1,2}",
    "ENDS": r"(?=\p{Zs}?(?:[.,;?!)\r\n]|$)|\s(?:for|by|on|at|before|after|from|until|last|next)\b)",
    "HOST": r"[\p{Latin}\d][\p{Latin}\d-]{0,62}+",
}


def _expanded(source: str) -> str:
    """`<MONTH>` stands for that part."""
    return regex.sub(r"<([A-Z]+)>", lambda name: f"(?:{_expanded(_PARTS[name[1]])})", source)


def _pattern(source: str) -> regex.Pattern[str]:
    return regex.compile(_expanded(source), regex.VERBOSE | regex.VERSION1)


_DATE = _pattern(r"""<OPEN>(?:
    (?:(?:<WEEKDAY>|(?:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)\.?)<COMMA>?<GAP>(?:the<GAP>)?)?
    (?: <YEAR>(?P<mark>[-/.])<MM>(?P=mark)<DAY>(?P<stamp>(?=T\d))?
      | (?<!\w-)(?:<DAY>(?P<mark>[-/.])<MM>|<MM>(?P<mark>[-/.])<DAY>)(?P=mark)<YEAR>
      | (?:<DAY>/<MM>|<MM>/<DAY>)/\d\d
      | <DAY>-?<MONTH>-?(?:<YEAR>|\d\d)
      | (?:<DAY><NTH>?(?:<DASH>|(?:,\s<DAY>){0,4}\sand\s))?
        <DAY>(?:<NTH>(?:<GAP>of)?|\.(?=\s<MONTH>\s<YEAR>))?<GAP>
        (?:<MONTH><COMMA>?<GAP><YEAR>|(?!(?<=\d\s)may|march)<MONTH>)
      | <MONTH><COMMA>?<GAP>(?:of<GAP>)?<YEAR>
      | (?!(?:may|march)\s\d{1,2}+(?!<NTH>|,?\s<YEAR>))
        <MONTH><GAP>(?:the<GAP>)?<DAY><NTH>?(?:<DASH><DAY><NTH>?)?(?:<COMMA>?<GAP><YEAR>)? )
  | (?:(?i:last|next|this)<GAP>)?<WEEKDAY>
  | (?:(?i:early|late)<GAP>)?(?<!(?i:the)\s)(?i:last|next|this)<GAP>
    (?:(?i:week|weekend|month|quarter|year|spring|summer|autumn|winter)|(?=\p{Lu}\p{Ll})<MONTH>)
  | (?i:the<GAP>(?:last|past|next|following|previous|coming))(?:<GAP>(?:\d{1,3}|<SPELLED>|few))?
    <GAP>(?i:(?:hour|day|week|month|year)s?)(?!\sof\b)
  | (?i:recent<GAP>(?:day|week|month|year)s)
  | <PART>(?:1[5-9]|20)\d0['’]?s
  | <PART>(?:[12]?\d<NTH>|(?i:(?:thir|four|fif|six|seven|eigh|nine)teenth|twentieth|twenty-first))
    (?:<DASH>|<GAP>)(?i:century)(?:<GAP>(?:BCE?|AD|CE))?
  | (?i:today|tonight|tomorrow|yesterday)
  | (?:\d{1,3}|<SPELLED>|(?i:a))<GAP>(?i:(?:day|week|month|year)s?<GAP>ago)
  | (?i:(?:the<GAP>(?=\w+\s(?:quarter|of)\b))?
        (?:q[1-4]|h[12]|spring|summer|autumn|fall|winter|(?:first|second|third|fourth|[1-4]<NTH>)<GAP>quarter))
    <GAP>(?:of<GAP>)?<YEAR>
  | (?:(?i:last|next|this)<GAP>)?(?:Christmas|Thanksgiving|Easter|Ramadan|Passover|Hanukkah|Diwali|Halloween)
    (?:<GAP>(?:Day|Eve))?
  | (?:New<GAP>Year['’]s|Boxing|Labou?r|Memorial|Independence)<GAP>(?:Day|Eve)
  | (?=[JFMASOND]\p{Ll})(?<=\b(?i:in|since|until|during|from|by|of|around|early|late|mid)[\s-])
    <MONTH>(?!\s\p{Lu}\p{Ll})
  | (?=<YEAR>)(?<=\b(?i:in|since|until|till|during|before|after|early|late|mid|years?|born|died)[\s-]
                | \b(?i:from|between)\s(?=\d{4}\s(?:to|and|until)\s<YEAR>) | \b<YEAR>\s(?:to|and)\s) <YEARS>
  | (?=1[6-9]|20)(?!\d\d00|<YEAR>\s?(?:<CURRENCY>|[%\p{Sc}]))  # a round number is more often a count
    (?: (?<=\b(?i:the|an?|of|by|from|his|her|their|its|our|circa|ca?\.|as\searly\sas)\s|['’]s\s) <YEARS>
      | (?<=\b(?i:for|through|around)\s) <YEARS>(?!\s\p{Ll}{2,20}s\b)
      | (?<!\d[\s-]|\w-)<YEAR>(?=<DASH><YEAR><CLOSE>(?!-\d)|<COMMA>\s(?:and\s)?<YEAR><CLOSE>)
      | (?<=(?<!\d[\s-]|\w-)<OPEN><YEAR><DASH>|\b<YEAR><COMMA>\s(?:and\s)?)<YEAR>(?!-\d) )
  | (?=<YEAR>)(?<=\(\s?)<YEARS>(?=\s?\))
  | (?=19|20)(?<=\b(?i:the|an?|of|by|from)\s)<YEAR>(?!\s\p{Ll}{2,20}s\b|\s<CURRENCY>|\s?[%\p{Sc}])
)(?(stamp)|<CLOSE>)""")

_TIME = _pattern(r"""(?:<OPEN>|(?<=\d\dT|:\d\d[-–]))(?:
    (?: (?:1[0-2]|0?[1-9])(?:[:.][0-5]\d){0,2}\p{Zs}?(?i:[ap]\.m\.?|[ap]m|o['’]clock)
      | (?:2[0-3]|[01]?\d):[0-5]\d(?::[0-5]\d(?:[.,]\d{1,9})?(?:[+-]\d\d:?\d\d)?)?Z?
      | <SPELLED><GAP>(?i:o['’]clock|[ap]\.m\.|pm)
      | (?i:(?:half|quarter)<GAP>(?:past|to))<GAP>(?:<SPELLED>|1[0-2]|[1-9])
      | (?i:(?:12<GAP>)?(?:noon|midday|midnight)) )
    (?:\p{Zs}(?:(?:UTC|GMT)(?:[+-]\d\d?(?::\d\d)?)?|[ECMP][SD]?T|[CEW]ES?T|[BIJ]ST|AE[SD]T)\b)?
)<CLOSE>""")

_MONEY = _pattern(r"""(?:
    (?:(?:\b(?:US|AU?|CA?|NZ|HK|SG?|R)|\bUS\p{Zs}(?=\$))?\p{Sc}|\b<CURRENCY>\p{Sc}?|\bRs\.?)
    \p{Zs}?(?:<DIGITS>(?:[-–](?=\d)|(?:<DASH>|\sto\s)(?=[\d.]{1,6}\s<SCALE>)))?  # a range has one sign
    <AMOUNT>(?:\p{Zs}<CURRENCY>)?
  | <OPEN>(?:<AMOUNT>|(?:(?i:tens|hundreds)<GAP>of<GAP>)?<SCALE>s<GAP>of)
    (?: \p{Zs}?(?:\p{Sc}(?!\p{Zs}?\d)|<CURRENCY>|kr|zł)
      | (?:<GAP>|-(?=dollar|euro))(?:(?:US|U\.S\.|United<GAP>States|Canadian|Australian|Swiss)<GAP>)?
        (?i:(?:dollar|euro|cent|franc|rupee|peso|ro?uble|dirham|buck)s?|pence|yen|yuan|kron[aeo]r?
           |pounds?(?!\sof\b|\s\(\s?[\d.]{1,6}\s?kg)(?:<GAP>sterling)?) )
)<CLOSE>""")

_PERCENTAGE = _pattern(r"""<OPEN>(?:(?<!\S)[-−+])?<AMOUNT>
    (?:\p{Zs}?[%％](?![\dA-F]{2})|<GAP>(?i:per\p{Zs}?cent(?:age<GAP>points?)?|pct)\b)""")

_EMAIL = _pattern(r"""(?<![\p{Latin}\d_.+%-])(?:\.{2,9})?\K[\p{Latin}\d_][\p{Latin}\d_.+%'-]{0,63}+
    @(?:<HOST>\.){1,8}[A-Za-z]{2,24}(?![A-Za-z\d])""")

# Without a scheme, only endings that are seldom a word or a kind of file.
_URL = _pattern(r"""(?:
    (?<![A-Za-z])(?i:(?:https?|ftp)://|(?<![@.])www\.)[\w\[][^\s<>"`“”«»，。、（）]*+
  | (?<![\w@./\\-])(?:<HOST>\.){1,8}
    (?:com|org|net|edu|gov|int|info|biz|io|ai|app|dev|eu|uk|de|fr|nl|ch|se|dk|fi|es|ca|au|nz|jp|cn|ru|br|tv)
    (?![\w@(-]|\.\p{Ll})(?::\d{2,5})?(?:/[^\s<>"`“”«»，。、（）]*+)?
)""")
_URL_PIECE = regex.compile(r"(?:[^()\[\]]++|\([^()]*+\)|\[[^\[\]]*+\])*+")

_IP_ADDRESS = _pattern(r"""
    <OPEN>(?<!(?i:version|ver\.|section)\s)(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)
  | (?<![\w:.])(?=[:A-Fa-f]{0,39}\d)(?:[\dA-Fa-f]{0,4}:){2,7}
    (?:(?:\d{1,3}\.){3}\d{1,3}|[\dA-Fa-f]{1,4}|(?<=::))(?!\w|:\w)""")

_PHONE = _pattern(r"""<OPEN>(?<![-+\p{Sc}]|\d\p{Zs}(?=\d{1,4}\b))
    (?P<number>\(?\+?\d{1,15}+
      (?:(?:[-.‑–]|\p{Zs}?\(|\)[-.\p{Zs}]?|\p{Zs}(?!\d\d?(?::|\s?[ap]m\b)))\d{1,12}+){0,7}+)
    (?:,?\p{Zs}?(?i:x|ext\.?|extension)\p{Zs}?\d{1,6})?<CLOSE>""")
_PHONE_CUE = regex.compile(
    r"(?i)\b(?:(?:tele|cell)?phone|tel|ph|mobile|mob|cell|fax|desk|call(?:ed|ing)?|dial|ring|hotline"
    r"|whatsapp|sms|(?:text|reach|contact) (?:me|us|him|her|them)|messages?|answering)\b"
    r"(?:(?!order|invoice|account|ticket|ref|case|\bid\b)[^\d.]|\.(?!\s+\p{L}))*$"
)
_PHONE_KIND = regex.compile(r"(?i)[ (-]{1,2}(?:office|fax|mobile|cell|home|work)\b(?! \p{L})")

_IBAN = _pattern(r"""<OPEN>(?:
    [A-Z]{2}\d\d(?:[\p{Zs}-]?[A-Z\d]{4}){2,7}(?:[\p{Zs}-]?[A-Z\d]{1,3})?
  | [a-z]{2}\d\d(?:[\p{Zs}-]?[a-z\d]{4}){2,7}(?:[\p{Zs}-]?[a-z\d]{1,3})?
)<CLOSE>""")
_GROUP = regex.compile(r"[A-Za-z\d]+")

_CARD = _pattern(r"""<OPEN>(?<![+-]|\b[A-Z]{2}\d\d(?:\p{Zs}\w{4}){0,4}\p{Zs})
    (?:\d{12,19}|\d{4}(?P<mark>[\p{Zs}-])(?:\d{6}(?P=mark)\d{4,5}|\d{4}(?P=mark)\d{4}(?P=mark)\d{4}))<CLOSE>""")
_ISSUED = regex.compile(r"4\d{12}|(?:4\d|5[0-8]|2[2-7]|35|6\d)\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}")
_CARD_CUE = regex.compile(r"(?i)\b(?:card|cc|visa|mastercard|maestro|amex)\b")

# The street in its English, French and other European orders, then a flat, then a town with its postcode.
# A street without a known word for "street" needs a cue before it, or a flat or a postcode after it.
_STREET_ADDRESS = _pattern(r"""(?=[\d\p{Lu}\#pasufr])<OPEN>(?:<UNIT><BREAK>)?(?:(?P<known>
    (?=\d)(?<!\b(?i:the|in|since|by)\s(?=<YEAR>\s))
    <HOUSE>,?\p{Zs}(?:(?:<NAME>(?:(?<=\b\p{L}{1,2})\.)?|\d{1,3}<NTH>)\p{Zs}){1,4}(?=\p{Lu}|st|r[od]|ave)
    (?: (?i:street|road|avenue|boulevard|lane|drive|way|place|square|terrace|crescent|close|court|circle
           |parkway|highway|plaza|gardens|row|quay|wharf|trail|grove|mews|parade|hill|walk)
      | (?i:str?|rd|ave|blvd|ln|dr|pl|sq|ct|pkwy|hwy)(?:\.(?=,|\s(?:<UNIT>|\p{Ll})))? )
    (?!\w)(?:\p{Zs}(?:[NS]?[EW]|[NS])\b)?
  | (?=\d)(?<=\b(?i:at|to|on|is)\s|:\s)<HOUSE>(?:\p{Zs}(?!(?:the|an?|of|on|in|for|per)\b)\p{Ll}{2,20}){1,2}
    \p{Zs}(?:street|road|avenue|boulevard|rd|ave|blvd)\b  # typed in lower case
  | <HOUSE>\p{Zs}Broadway
  | <HOUSE>,?\p{Zs}(?i:rue|avenue|boulevard|quai|allée|chemin|impasse)\p{Zs}
    (?:(?:de|du|des|la)\p{Zs}|[dl]['’]){0,2}<NAMES>
  | (?:<HOUSE>\p{Zs})?
    (?: (?:Via|Viale|Vicolo|Piazza|Corso|Strada|Calle|Avenida|Paseo|Plaza|Rua|Praça|Rue|Avenue|Chemin|Chaussée
           |ul\.|Av\.)\p{Zs}
        (?:(?:d[aeiou]\p{Ll}{0,3}|la)\p{Zs}){0,2}<PLACE>,?
      | <NAME>(?:\p{Zs}(?:Straße|Strasse|Str\.|Platz|Allee|Weg)
          | (?<=\p{L}{3}(?i:straße|strasse|str|gasse|platz|allee|weg|damm|straat|laan|gracht|plein|gatan|vägen
                           |gade|vej|vænget|veien|vegen|gata|braut|stræti|vegur|katu|kuja|ntie))\.?)
    )\p{Zs}<HOUSE>
  | (?:<HOUSE>\p{Zs})?<NAME>(?:\p{Zs}<NAME>)?\p{Zs}(?:utca|út|útja|tér|u\.|krt\.|rkp\.)\p{Zs}<HOUSE>
    (?:\.(?=<BREAK><UNIT>|,))?
  | (?i:p\.?\p{Zs}?o\.?\p{Zs}box|postbox|postfach|postbus)\p{Zs}\d{1,6}
  | (?:PSC|Unit)\p{Zs}\d{1,5},?\p{Zs}Box\p{Zs}\d{1,5}
  | (?:USS|USNS|USNV|USCGC)\p{Zs}<NAMES>(?=<BREAK>FPO\b) )
  | (?:(?P<cue>)(?<=\b(?i:address(?:\sis|:)|(?:live[sd]?|living|resides|located|situated)\sat)\s{1,8}))?
    (?!<MONTH>\b|<WEEKDAY>|<UNIT>)(?(cue)|(?!<NAME>\p{Zs}(?&known)))  # a sentence's first word is no name
    (?: (?:<HOUSE>\p{Zs})?<NAMES>(?:\p{Zs}(?!(?:in|on|at|of|to|and|or|for|since)\b)\p{Ll}{2,12})?\p{Zs}<HOUSE>
      | <HOUSE>\p{Zs}(?!<MONTH>\b)<NAMES> )
    (?(cue)|(?=<BREAK>(?i:apt|apartment|suite|flat)\.?\p{Zs}\#?\d
              | (?:,\p{Zs}|\r?\n)(?!\d\d000)\d{5}\p{Zs}\p{Lu}\p{Ll}
              | (?:<BREAK><PLACE>){1,2}<BREAK>(?:[A-Z]{2}\p{Zs}\d{5}|(?=[A-Z])<POSTCODE>)<CLOSE>))
)(?P<flat><BREAK><UNIT>){0,2}(?:
    (?:<BREAK><PLACE>){1,3}<BREAK><POSTCODE>(?:,\p{Zs}<PLACE><ENDS>)?
  | <BREAK>(?:\d{4}\p{Zs}[A-Z]{2}|\d{4,5}|\d{3}\p{Zs}\d\d|\d\d-\d{3})\p{Zs}<PLACE>(?:,\p{Zs}<PLACE><ENDS>)?
  | (?:(?(flat)<BREAK>|,\p{Zs})<PLACE>){1,2}<ENDS>
)?<CLOSE>""")


def _matches(pattern: regex.Pattern[str], text: str) -> Iterator[Span]:
    return (match.span() for match in pattern.finditer(text))


def _urls(text: str) -> Iterator[Span]:
    """A bracket that the address did not open ends it, and so does the sentence's punctuation."""
    for match in _URL.finditer(text):
        balanced = _URL_PIECE.match(match[0])
        assert balanced
        yield match.start(), match.start() + len(balanced[0].rstrip(".,;:!?'’*…"))


def _ip_addresses(text: str) -> Iterator[Span]:
    for match in _IP_ADDRESS.finditer(text):
        with suppress(ValueError):
            ipaddress.ip_address(match[0])
            yield match.span()


def _phones(text: str) -> Iterator[Span]:
    for match in _PHONE.finditer(text):
        number, (start, end) = match["number"], match.span()
        if number.count("(") > number.count(")"):  # the bracket is the sentence's
            number, start = number.removeprefix("("), start + number.startswith("(")
        if not 7 <= sum(map(str.isdigit, number)) <= 15 or _DATE.match(number) or any(_ip_addresses(number)):
            continue
        has_cue = _PHONE_CUE.search(text[max(0, start - CUE_CHARS) : start]) or _PHONE_KIND.match(text, end)
        if has_cue or _is_dialable(number):
            yield start, end


def _is_dialable(number: str) -> bool:
    """A bare run of digits is more often an id, so a national number must be written in groups."""
    with suppress(phonenumbers.NumberParseException):
        if number.lstrip("(").startswith("+"):
            return phonenumbers.is_possible_number(phonenumbers.parse(number))
        if regex.fullmatch(r"(?:(?:00)?1[-. ])?(?:\(\d{3}\) ?|\d{3}[-.‑–])\d{3}[-.‑– ]\d{4}", number):
            return True
        if number.lstrip("(").startswith("0") and not number.isdigit():
            return any(phonenumbers.is_valid_number(phonenumbers.parse(number, r)) for r in NATIONAL_REGIONS)
    return False


def _ibans(text: str) -> Iterator[Span]:
    """A word after an IBAN can look like its last group, so shorter readings are tried too."""
    at = 0
    while match := _IBAN.search(text, at):
        groups, at = list(_GROUP.finditer(text, *match.span())), match.start() + 1
        while groups and not _is_iban("".join(group[0] for group in groups).upper()):
            groups.pop()
        if groups:
            at = groups[-1].end()
            yield match.start(), at


def _is_iban(code: str) -> bool:
    """This checksum and the cards' are written out, because python-stdnum is under the LGPL."""
    if not 15 <= len(code) <= 34 or code[:2] not in phonenumbers.SUPPORTED_REGIONS:
        return False
    return int("".join(str(int(character, 36)) for character in code[4:] + code[:4])) % 97 == 1


def _card_numbers(text: str) -> Iterator[Span]:
    """One number in ten passes the checksum by chance, so it needs an issuer's shape or a cue as well."""
    for match in _CARD.finditer(text):
        digits = "".join(filter(str.isdigit, match[0]))
        luhn = sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits)))
        before = text[max(0, match.start() - CUE_CHARS) : match.start()]
        if luhn % 10 == 0 and (_ISSUED.fullmatch(digits) or _CARD_CUE.search(before)):
            yield match.span()


RECOGNISERS: dict[str, Callable[[str], Iterator[Span]]] = {
    "date": partial(_matches, _DATE),
    "time": partial(_matches, _TIME),
    "money": partial(_matches, _MONEY),
    "percentage": partial(_matches, _PERCENTAGE),
    "email": partial(_matches, _EMAIL),
    "phone": _phones,
    "url": _urls,
    "ip address": _ip_addresses,
    "street address": partial(_matches, _STREET_ADDRESS),
    "iban": _ibans,
    "card number": _card_numbers,
}
"""Each gives a text's mentions as start and end, in reading order and without overlaps."""
