"""Renders PROFILE.md and MEMORY.md, within their budgets."""

from collections.abc import Mapping, Sequence
from datetime import date

from nightfold.language.tokens import count_tokens, fit
from nightfold.notes.layout import RepoSettings
from nightfold.notes.markdown import daily_path, escape, link, page
from nightfold.notes.profile import CENTRAL, FOCUS, LIFE, SECTIONS, Entry


def _bullet(entry: Entry) -> str:
    return f"- {escape(entry.text)}"


def by_importance(entries: Sequence[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.rank)


def render_profile(entries: Sequence[Entry], stopped: date | None, settings: RepoSettings) -> tuple[str, list[Entry]]:
    """The page, and the entries that fit on it. `stopped` is the last day on which one ceased to hold."""
    title = settings.name or "Profile"
    frame = count_tokens(page("profile", "profile", date.max, title, {"": [f"Last changed {date.max}."]}))
    kept = fit(
        ((entry.section, _bullet(entry)) for entry in by_importance(entries)), settings.profile_tokens - frame - 20
    )
    if not (shown := [entry for entry in entries if _bullet(entry) in kept.get(entry.section, ())]):
        return f"# {escape(title)}\n\nNothing lasting is known yet.\n", []
    updated = max([*(entry.since for entry in shown), *filter(None, [stopped])])
    sections = {section: dict.fromkeys(_bullet(e) for e in shown if e.section == section) for section in SECTIONS}
    return page("profile", "profile", updated, title, {"": [f"Last changed {updated}."], **sections}), shown


def render_index(
    entries: Sequence[Entry], notes: Mapping[str, str], latest: date | None, settings: RepoSettings
) -> str:
    """`notes` maps paths to titles, fullest first."""
    head = "# Memory\n\nRead [PROFILE.md](PROFILE.md) first. [README.md](README.md) says how to find the rest.\n"
    budget = settings.index_tokens - count_tokens(head) - 8
    quick = [e for e in entries if e.section != FOCUS and e.rank < CENTRAL] or [e for e in entries if e.section == LIFE]
    kept = fit((("Quick facts", _bullet(entry)) for entry in quick[:20]), budget * 2 // 5)
    budget -= sum(count_tokens("\n".join([heading, *lines])) for heading, lines in kept.items())
    pointers = {daily_path(latest): "Latest day"} if latest else {}
    kept |= fit((("Files", f"- {link(title, path, '')}") for path, title in {**pointers, **notes}.items()), budget)
    return head + "".join(f"\n## {heading}\n" + "\n".join(lines) + "\n" for heading, lines in kept.items())
