"""Replace secrets in a message with generic wording.

A secret gives itself away by its shape (a vendor's key, a card number), by a label beside it ("my PIN is ..."), or by
answering a question that named it. The words and patterns are in ``data/secrets.toml``. Every pattern is anchored or
bounded and every label looks at a window of fixed size, so time is linear in the length of the text.
"""

from nightfold.redact.answers import by_security_question
from nightfold.redact.labels import by_label
from nightfold.redact.marks import MARK, WORDING, hide_marks, lower
from nightfold.redact.questions import by_question
from nightfold.redact.shapes import by_shape

__all__ = ["MARK", "redact"]

_PASSES = 4


def redact(text: str, earlier: str = "") -> str:
    """Return `text` with its secrets replaced. `earlier` is the message before it, which may have asked for one."""
    for _ in range(_PASSES):  # a replacement can bring another value within a label's reach
        seen = hide_marks(text)
        low = lower(seen)
        spans = [*by_shape(seen, low, earlier), *by_label(seen, low), *by_question(seen, earlier)]
        spans += by_security_question(seen, low, earlier)
        if not spans:
            break
        parts, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], WORDING[kind]]
            done = max(done, end)
        text = "".join(parts) + text[done:]
    return text
