"""Whether a sentence tells of the past, of what is to come, or of a routine."""

import re

from nightfold.language.vocabulary import bundled

DAY_NAME = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds?|thu(?:rs?)?|fri|sat|sun)"

# Those that are spelled as in the present tell nothing.
_IRREGULAR = set(bundled("past-verbs.txt").split()) - set("beat cut hit hurt let put quit read set shut split".split())
_PAST = re.compile(rf"\b(?:{'|'.join(sorted(_IRREGULAR))}|were|been|didn'?t|wasn'?t|ago|\w+[^\We]ed)\b", re.I)
_AHEAD = re.compile(r"\b(?:will|won't|going to|gonna|start(?:s|ing)?|begin(?:s|ning)?|due)\b|'ll\b", re.I)
_ONCE = re.compile(r"\b(?:this|next|last|coming|tomorrow)\b|(?:'m|'re|\b(?:im|am|is|are)) (?!working)\w+ing\b", re.I)
_HABIT = re.compile(
    rf"\b(?:usually|normally|always|weekly|(?:every|each)(?: other| second)? (?:{DAY_NAME}|week))\b", re.I
)
_DAYS = re.compile(rf"\b{DAY_NAME}(?:(?:,? (?:and|&) |, ?| ?[/+–-] ?| (?:to|through|thru) ){DAY_NAME})+\b", re.I)
_SIMPLE_PRESENT = re.compile(r"\b(?:I|we|they) (?!am\b|are\b|have\b|need\b|must\b|can\b|want\b)[a-z]+ ", re.I)
_WEEK = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def is_past(sentence: str) -> bool:
    return bool(_PAST.search(sentence))


def looks_ahead(sentence: str) -> bool:
    return bool(_AHEAD.search(sentence)) and not is_past(sentence)


def is_weekly(sentence: str) -> bool:
    """ "Gym Monday and Thursday" is every week, and "away Monday to Wednesday" is once."""
    if _HABIT.search(sentence.rpartition(" but ")[2]):
        return True
    listed = _DAYS.search(sentence)
    if not listed or _ONCE.search(sentence) or _AHEAD.search(sentence) or is_past(sentence):
        return False
    first, *_, last = days = [_WEEK.index(name[:3]) for name in re.findall(DAY_NAME, listed[0].lower())]
    spread = re.search(r"[–-]| t(?:o|hrough|hru) ", listed[0])
    one_stretch = len(days) == 2 and (last - first) != 4 and (spread or (last - first) % 7 == 1)
    return not one_stretch or bool(_SIMPLE_PRESENT.search(sentence))
