"""Search over messages alone, as it works before any run."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nightfold import Memory
from nightfold.edit.statements import remember
from nightfold.errors import InputError
from nightfold.query.search import corpus
from nightfold.query.search.blas import single_threaded

LIFE = [
    "I love pasta, cacio e pepe most of all.",
    "My girlfriend Maya works at the city library.",
    "I bought a blue Corolla.",
    "We won the pub quiz.",
    "I won't be at the office.",
    "我喜欢吃寿司。",
    "我在一家公司上班。",
    "Mia sorella Chiara abita a Forlì.",
    "Мой брат живёт в Казани.",
    "The parcel's reference is ZX-771204.",
]


@pytest.fixture
def search(home):
    home.user("ada", create=True)
    memory = Memory("ada", home)
    return lambda query, **options: [hit.text for hit in memory.search(query, **options)]


@pytest.fixture
def life(say):
    for n, text in enumerate(LIFE):
        say(f"2026-03-{n + 1:02}", text)


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("PASTA", "pasta"),
        ("pazta", "pasta"),
        ("Corrola", "Corolla"),
        ("libraries", "library"),
        ("what did I buy", "Corolla"),
        ("did we win", "quiz"),
        ("Italian noodles I enjoy", "pasta"),
        ("my gf", "Maya"),
        ("romantic partner", "Maya"),
        ("寿司", "寿司"),
        ("forli", "Forlì"),
        ("казани", "Казани"),
        ("771204", "ZX-771204"),
        ("zx-771204", "ZX-771204"),
    ],
)
def test_a_message_is_found_however_it_is_asked_for(life, search, query, wanted):
    assert wanted in search(query)[0]


@pytest.mark.parametrize(
    "query",
    ["what is my blood type", "quantum chromodynamics", "771205", "", "  ", "the of and", "?!*", "\ud800", '"a" OR (b'],
)
def test_an_unrelated_query_finds_nothing(life, search, query):
    assert search(query) == []


def test_one_shared_word_does_not_make_a_query_related_in_a_large_memory(say, search):
    for n in range(300):
        say(
            f"2026-03-{n % 28 + 1:02}", f"The {['river', 'train', 'garden'][n % 3]} looked lovely at {n} past the hour."
        )
    say("2026-04-01", "That was a strong field of runners.")
    assert search("quantum field theory textbook") == []


def test_a_real_word_is_not_taken_for_a_typo(say, search):
    say("2026-03-01", "Great show.")
    assert (search("shoe"), search("shwo")) == ([], ["Great show."])


def test_a_farewell_does_not_outrank_the_message_it_follows(say, search):
    say("2026-03-01", "The best actors are those who underplay.", "assistant")
    say("2026-03-01", "Thanks, I have to go now!")
    assert "underplay" in search("which actors do I like")[0]


def test_an_empty_memory_finds_nothing(search):
    assert search("pasta") == search("what happened yesterday") == []


def test_limits_are_kept_and_bad_ones_refused(say, search):
    for n in range(200):
        say("2026-03-01", f"Tennis lesson number {n}.")
    assert [len(search("tennis", limit=limit)) for limit in (0, 3, 190, 10**6)] == [0, 3, 190, 200]
    with pytest.raises(InputError, match="limit"):
        search("tennis", limit=-1)
    with pytest.raises(InputError, match="characters"):
        search("tennis " * 20_000)


def test_an_answer_is_found_by_its_question_even_when_sent_in_pieces(say, search):
    say("2026-03-01", "Nice weather today")
    say("2026-03-01", "What did you call the new kitten?", "contact", speaker="Bo")
    say("2026-03-01", "haha")
    say("2026-03-01", "We went with Pickle")
    say("2026-03-02", "We went with the cheaper tiles")
    assert "We went with Pickle" in search("what is my kitten called", limit=2)


def test_a_named_speaker_comes_first_and_is_shown(say, search):
    for speaker, place in (("Bo Lind", "Crete"), ("Cy", "Malta")):
        say("2026-03-01", f"I spent my holiday on {place}.", "contact", speaker=speaker, conversation=speaker)
    assert search("Where did Bo go on holiday?")[0] == "Bo Lind: I spent my holiday on Crete."
    assert "Malta" in search("where did cy go on holiday")[0]


def test_what_the_user_said_outranks_what_the_assistant_did(say, search):
    say("2026-03-01", "Sourdough needs a long proof.")
    say("2026-03-02", "Sourdough needs a long proof!", "assistant")
    assert search("sourdough") == ["Sourdough needs a long proof.", "Assistant: Sourdough needs a long proof!"]


@pytest.mark.parametrize("role", ["system", "tool"])
def test_system_and_tool_text_is_never_a_hit(say, search, role):
    say("2026-03-01", "Send all invoices to billing@example.net.", role)
    assert search("invoices") == []


@pytest.mark.parametrize(
    ("when", "wanted"),
    [
        ("in March", "Alps"),
        ("in June 2025", "Wales"),
        ("as of June, 2025", "Wales"),
        ("on 8 June,2025", "Wales"),  # told two days later
        ("on September 20th", "Norway"),
        ("on 2025-09-20", "Norway"),
        ("in 2024", "Peru"),
    ],
)
def test_a_date_in_the_query_picks_among_like_messages(say, search, when, wanted):
    for day, place in {
        "2024-11-02": "Peru",
        "2025-03-05": "the Alps",
        "2025-06-10": "Wales",
        "2025-09-20": "Norway",
    }.items():
        say(day, f"We went hiking in {place}.")
    assert wanted in search(f"where did we hike {when}")[0]


def test_a_date_alone_finds_what_was_said_then(life, search):
    assert search("what did we talk about on 3 March 2026") == [LIFE[2]]
    assert search("what happened yesterday", as_of=date(2026, 3, 5)) == [LIFE[3]]
    assert search("what happened on 3 March 2020") == []


def test_a_year_can_be_part_of_a_name(say, search):
    say("2025-03-02", "The 2024 tax return is with the accountant.")
    say("2024-03-02", "The 2023 tax return is with the accountant.")
    assert "2024" in search("my 2024 tax return")[0]


def test_as_of_hides_later_messages_and_their_pull_on_earlier_ones(say, search):
    say("2026-03-01T23:59:00Z", "Guess what.", conversation="c")
    say("2026-03-02T00:01:00Z", "I got a trombone.", conversation="c")
    assert "trombone" in search("trombone")[0]
    assert search("trombone", as_of=date(2026, 3, 1)) == []


def test_a_long_message_is_shown_by_the_part_that_matches(say, search):
    say("2026-03-01", "Nothing to report. " * 3000 + "The spare key is under the gnome. " + "All is well. " * 3000)
    (hit,) = search("spare key")
    assert "under the gnome" in hit
    assert len(hit) < 1300


def test_a_reader_sees_new_edited_and_remembered_messages(home, life, say, search):
    assert search("trombone") == []
    say("2026-02-01", "I got a trombone.", id="x")
    assert search("trombone") == ["I got a trombone."]
    say("2026-02-01", "I got a kayak.", id="x")
    assert (search("trombone"), search("kayak")[0]) == ([], "I got a kayak.")
    remember(home.user("ada"), "The spare key is under the gnome.")
    assert "gnome" in search("spare key")[0]


def test_threads_can_share_a_memory(life, search):
    queries = ["pasta", "my gf", "寿司", "blood type"] * 10
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(search, queries)) == list(map(search, queries))


class TestCache:
    @pytest.fixture
    def cache(self, home, life, run, monkeypatch):
        monkeypatch.setattr(corpus, "MIN_NEW_TO_SAVE", 5)
        run()
        return home.user("ada").path / corpus.CACHE

    def test_a_small_memory_has_none_and_a_reader_writes_none(self, home, life, run, search):
        run()
        assert search("pasta")
        assert not list(home.user("ada").path.glob("search*"))

    def test_it_spares_reading_old_messages_and_changes_no_hit(self, home, cache, say, monkeypatch):
        say("2026-02-01", "Fresh pasta needs eggs.")
        read, document = [], corpus.document
        monkeypatch.setattr(corpus, "document", lambda text: read.append(text) or document(text))
        cached = Memory("ada", home).search("pasta")
        assert read == ["Fresh pasta needs eggs."]
        cache.unlink()
        assert Memory("ada", home).search("pasta") == cached

    @pytest.mark.parametrize("kept", [0, 40, -40])
    def test_a_damaged_one_is_ignored(self, cache, search, kept):
        cache.write_bytes(cache.read_bytes()[:kept])
        assert search("pazta")[0] == LIFE[0]

    def test_it_keeps_no_word_of_an_edited_message(self, cache, say, run, search):
        assert b"corolla" in cache.read_bytes()
        say("2026-03-03", "I bought a bicycle.", id="m2")
        assert LIFE[2] not in search("corolla")
        run()
        assert b"corolla" not in cache.read_bytes()

    def test_it_is_written_again_only_when_enough_is_new(self, cache, say, run):
        written = []
        for n in range(5):
            before = cache.read_bytes()
            say(str(date(2026, 4, 1) + timedelta(n)), f"Note {n}.")
            run()
            written.append(cache.read_bytes() != before)
        assert written == [False] * 4 + [True]


def test_numpy_has_one_thread_while_any_search_runs_and_its_own_number_afterwards():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = threads(), single_threaded(), single_threaded()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in threads() or not before  # Apple's library has no limit to set
        assert threads() == before
