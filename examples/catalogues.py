"""Real text for the examples: the messages of installed programs, and their translations."""

import gettext
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

FOLDER = Path("/usr/share/locale")
PROGRAMS = [
    "apt",
    "bash",
    "coreutils",
    "dpkg",
    "git",
    "glib20",
    "gnupg2",
    "gtk30",
    "gtk30-properties",
]


def translations(language: str) -> list[tuple[str, str]]:
    """(English, translation) pairs, in an order that is fixed but not alphabetical."""
    pairs = {}
    for program in PROGRAMS:
        if path := gettext.find(program, FOLDER, [language]):
            with open(path, "rb") as file:
                messages = gettext.GNUTranslations(file)._catalog
            # Plural forms have tuples for keys, and a context comes before a \x04.
            pairs |= {
                k.split("\x04")[-1]: v for k, v in messages.items() if k and isinstance(k, str)
            }
    if not pairs:
        sys.exit(f"{FOLDER / language} has no catalogue of {', '.join(PROGRAMS)}")
    translated = (pair for pair in pairs.items() if pair[0] != pair[1])
    return sorted(translated, key=lambda pair: zlib.crc32(pair[0].encode()))


def words(text: str) -> list[str]:
    """In lower case, without punctuation, printf's fields or the marks of keyboard shortcuts."""
    return re.findall(r"[^\W\d]+", re.sub(r"%[\d$.*-]*[a-z]+|_", "", text.lower()))


def vocabulary(
    sequences: Iterable[Iterable[str]], size: int, reserved: Sequence[str] = ("", "?")
) -> dict[str, int]:
    """The numbers of the commonest items. 0 is for padding, and 1 for any other item."""
    common = Counter(item for each in sequences for item in each).most_common(size - len(reserved))
    return {item: i for i, item in enumerate([*reserved, *(item for item, _ in common)])}
