"""Numbers in words: "forty two thousand", "twenty-first"."""

import re

from text_to_num import alpha2digit

_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million)\b"
)
# These patterns only find the words. They serve inside verbose patterns too.
ORDINAL = (
    r"(?:(?:(?:twenty|thirty)[ -])?(?:first|second|third|(?:four|fif|six|seven|eigh|nin)th)|tenth|eleventh|twelfth"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teenth|twentieth|thirtieth)"
)
CARDINAL = rf"(?:{_WORD}(?:(?:[ -]|[ ]point[ ]|(?:(?<=hundred)|(?<=thousand))[ ]and[ ]){_WORD}){{0,12}}+(?!-{ORDINAL}))"


def in_digits(text: str) -> str:
    """ "The twenty-first" becomes "The 21st"."""
    return str(alpha2digit(text, "en", threshold=0))


def number_of(words: str) -> float:
    """Of digits, or of words. Raises ValueError for what is not one number, such as "four fifty"."""
    return float(re.sub(r"(?:st|nd|rd|th)$", "", in_digits(words.lower())))
