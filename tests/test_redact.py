import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from nightfold.redact import MARK, redact

ROOT = Path(__file__).parent.parent
LINES = runpy.run_path(str(ROOT / "benchmarks/redaction.py"))["load"](ROOT / "tests/data/secrets-tuning.jsonl")
GITHUB_KEY = "ghp" + "_" + "a1B2c3" * 6


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your code is 482 913.", "Your code is [one-time code]."),
        ("My PIN is 4829, I think", "My PIN is [PIN], I think"),
        ("The wifi password is sunflower.", "The wifi password is [password]."),
        ('{"password": "two words", "n": 1}', '{"password": "[password]", "n": 1}'),
        (f"Why is {GITHUB_KEY} refused?", "Why is [API key] refused?"),
        ("4111 1111 1111 1111, CVV 123", "[card number], CVV [card security code]"),
        ("postgres://app:s3cret@db/shop", "postgres://app:[password]@db/shop"),
        ("İİİ şifre: kartal1903 İ", "İİİ şifre: [password] İ"),
        ("验证码是482910，请勿泄露", "验证码是[one-time code]，请勿泄露"),
    ],
)
def test_only_the_secret_is_replaced_and_its_kind_is_named(text: str, expected: str) -> None:
    assert redact(text) == expected
    assert MARK.search(expected)
    assert not MARK.search(text)


def test_a_bare_number_is_a_secret_only_when_one_was_asked_for() -> None:
    assert redact("482913", earlier="What is the code?") == "[one-time code]"
    assert redact("482913", earlier="What is the order number?") == "482913"
    assert redact("482913") == "482913"


def test_a_number_that_fails_the_luhn_check_is_no_card() -> None:
    assert redact("4111 1111 1111 1112") == "4111 1111 1111 1112"


def test_a_very_long_token_goes_whole() -> None:
    assert redact(f"token: {'0a1b2c3d' * 500} ok") == "token: [token] ok"


def test_broken_unicode_is_left_alone() -> None:
    assert redact("half an emoji \ud83d") == "half an emoji \ud83d"


def test_every_tuning_line_is_handled() -> None:
    assert [line.text for line in LINES if not line.is_handled()] == []


def test_redacted_text_stays_as_it_is_in_messages_notes_and_json() -> None:
    for line in LINES:
        once = redact(line.text, line.earlier)
        assert redact(once, redact(line.earlier)) == once
        note = f"- {once} ([2026-03-02](../days/2026-03-02.md))\n"
        row = json.dumps({"text": once, "id": "9f2c81ab", "at": "2026-03-02T10:22:31Z", "n": 482913})
        assert redact(note) == note
        assert redact(row) == row


def test_a_redacted_sentence_stays_as_it_is_in_the_third_person() -> None:
    for line in LINES:
        retold = re.sub(r"\b[Mm]y\b", "the user's", redact(line.text, line.earlier))
        retold = re.sub(r"\bme\b", "them", re.sub(r"\bI\b", "the user", retold))
        assert redact(retold) == retold


def test_a_secret_goes_even_after_more_labels_than_are_read_in_context() -> None:
    log = "status code 200\n" * 10_001
    assert redact(log + "password: hunter2") == log + "password: [password]"


def test_two_megabytes_of_labels_are_one_value() -> None:
    assert redact("password=" * 220_000) == "password=[password]"


def test_an_ordinary_message_does_not_load_the_vendor_rules() -> None:
    script = "import sys, nightfold.redact as r; r.redact('my pin is 1234'); assert 'detect_secrets' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
