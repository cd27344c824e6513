"""Search over what runs have made: facts, their past, people and digests."""

import random
from datetime import date

import pytest

from nightfold import Memory
from nightfold.api.corrections import correct
from nightfold.edit.statements import add_todo, strike
from nightfold.query.search import corpus, fact_index
from nightfold.query.search.searcher import Searcher


@pytest.fixture
def memory(home):
    home.user("ada", create=True)
    return Memory("ada", home)


@pytest.fixture
def tell(say, run):
    """Says each text on a day of its own in March, and consolidates."""

    def tell_all(*texts):
        for n, text in enumerate(texts):
            say(f"2026-03-{n + 1:02}", text)
        run()

    return tell_all


def facts(hits):
    return [hit.text for hit in hits if hit.kind == "fact"]


def relevant(memory, request):
    with memory.reader.view() as view:
        return [fact.text for fact in Searcher(memory.user).relevant(view, request, 3)]


OSLO, BERGEN = "Lives in Oslo. {about=home; topic=city}", "Moved to Bergen. {about=home; topic=city}"


def test_a_fact_comes_with_its_id_note_day_and_source(tell, memory):
    tell("Loves pasta. {kind=preference; about=pasta; topic=dining}", "Plays tennis. {about=tennis; topic=sports}")
    hit, fact = memory.search("pasta")[0], memory.facts()[0]
    assert (hit.kind, hit.fact, hit.path, hit.day, hit.sources) == (
        "fact",
        fact.id,
        fact.path,
        fact.since,
        fact.sources,
    )


@pytest.mark.parametrize(
    ("query", "wanted"), [("takeout", "pasta"), ("my vehicle", "Corolla"), ("where am I based", "Oslo")]
)
def test_aliases_of_topics_and_attributes_find_a_fact(tell, memory, query, wanted):
    tell("Loves pasta. {about=pasta; topic=dining}", "Has a Corolla. {about=Corolla; topic=car}", OSLO)
    assert wanted in facts(memory.search(query, limit=1))[0]


@pytest.mark.parametrize("query", ["where do I live", "Oslo", "do I live in Oslo"])
def test_what_finds_a_replaced_fact_finds_the_current_one_first(tell, memory, query):
    tell(OSLO, BERGEN)
    first, *rest = memory.search(query)
    assert (first.text, first.replaced, first.outdated) == ("Moved to Bergen.", ("Lives in Oslo.",), False)
    assert {(hit.kind, hit.outdated) for hit in rest if "Oslo" in hit.text} == {("message", True)}


def test_a_fact_is_found_by_its_kind_and_stance(tell, memory):
    tell(
        "Is mad about olives. {kind=preference; stance=like; about=a; topic=dining}",
        "Cannot stand celery. {kind=preference; stance=dislike; about=b; topic=dining}",
        "Renew the passport. {kind=task; about=c}",
    )
    for query, wanted in {"food I like": "olives", "food I dislike": "celery", "my todo list": "passport"}.items():
        assert wanted in memory.search(query)[0].text


def test_a_chain_of_replacements_leads_to_its_end(tell, memory):
    tell(OSLO, BERGEN, "Settled in Turku. {about=home; topic=city}")
    assert memory.search("Oslo")[0].text == "Settled in Turku."


def test_history_adds_past_facts_marked_and_below_the_current(tell, memory):
    tell(OSLO, BERGEN)
    found = [(hit.text, hit.outdated) for hit in memory.search("where do I live", history=True) if hit.fact]
    assert found == [("Moved to Bergen.", False), ("Lives in Oslo.", True)]


def test_as_of_gives_what_held_then_and_nothing_later(tell, memory):
    tell(OSLO, BERGEN)
    hits = memory.search("where do I live", as_of=date(2026, 3, 1))
    assert hits[0].text == "Lives in Oslo."
    assert not any(hit.outdated or "Bergen" in hit.text for hit in hits)
    assert memory.search("where do I live")[0].text == "Moved to Bergen."


def test_the_message_that_ended_a_fact_outranks_the_one_that_stated_it(tell, memory):
    tell("I am in a choir. {about=choir}", "I quit the choir. {about=choir; retracts=true}")
    assert [("quit" in hit.text, hit.outdated) for hit in memory.search("choir")] == [(True, False), (False, True)]


@pytest.mark.parametrize("consolidated", [False, True])
def test_a_struck_claim_is_no_fact_and_its_message_is_marked(tell, memory, run, consolidated):
    tell("Plays the oboe. {about=oboe}")
    with memory.user.store() as store:
        strike(store, memory.facts()[0].observations)
    if consolidated:
        run()
    hits = memory.search("oboe", history=True)
    assert not facts(hits)
    assert [hit.outdated for hit in hits if hit.day == date(2026, 3, 1)] == [True]


def test_corrections_and_new_todos_lead_at_once(tell, memory):
    tell(OSLO)
    memory.search("Oslo")
    correct(memory.user, memory.facts()[0].id, "I live in Tromsø.")
    assert "Tromsø" in facts(memory.search("where do I live", limit=1))[0]
    add_todo(memory.user, "Renew the passport")
    assert "passport" in facts(memory.search("passport", limit=1))[0]


def test_what_the_user_asked_to_forget_never_appears(tell, say, memory):
    say("2026-03-01", "Sertraline can make you drowsy.", "assistant")
    tell(
        "Takes sertraline. {about=sertraline}",
        "Forget that. {kind=forget; about=sertraline}",
        "Takes the tram. {about=tram}",
    )
    for options in ({}, {"history": True}, {"as_of": date(2026, 3, 1)}):
        for query in ("sertraline", "takes", "drowsy", "what happened on 1 March 2026"):
            assert not any("sertraline" in hit.text.lower() for hit in memory.search(query, **options))
    assert facts(memory.search("takes")) == ["Takes the tram."]


def test_a_reader_sees_a_new_commit(tell, say, run, memory):
    tell(OSLO)
    assert facts(memory.search("where do I live")) == ["Lives in Oslo."]
    say("2026-04-01", BERGEN)
    run()
    assert facts(memory.search("where do I live")) == ["Moved to Bergen."]


def test_the_source_that_fits_the_query_is_cited_first(tell, memory):
    tell("Runs daily. {about=running} && by the canal", "Runs daily. {about=running} && with Kim")
    for query, source in (("daily run by the canal", "m0"), ("daily run with Kim", "m1")):
        assert next(hit for hit in memory.search(query) if hit.fact).sources[0].message == source


def test_a_relation_finds_what_is_known_under_the_name(tell, memory):
    tell(
        "Maya is their girlfriend. {subject=Maya; relation=girlfriend; about=a}",
        "Maya collects stamps. {subject=Maya; about=b}",
        "Kim collects coins. {subject=Kim; relation=sister; about=c}",
        "Collects records. {about=d}",
    )
    assert memory.search("what does my gf collect")[0].text == "Maya collects stamps."
    assert memory.search("what does my sibling collect")[0].text == "Kim collects coins."
    assert memory.search("what do I collect")[0].text == "Collects records."


@pytest.mark.parametrize(
    "bridge",
    [
        "Ana is married to Tom. {subject=Ana; about=a}",
        "Tom is Ana's husband. {subject=Tom; relation=Ana's husband; about=a}",
        "Their sister's husband is Tom. {subject=Tom; relation=sister's husband; about=a}",
    ],
)
@pytest.mark.parametrize("query", ["where does my sister's husband work?", "Where does Ana’s hubby work"])
def test_a_chain_of_relations_brings_the_answer_and_the_fact_that_leads_to_it(tell, memory, bridge, query):
    tell(
        "Their sister Ana works at the hospital. {subject=Ana; relation=sister; about=b; topic=employer}",
        bridge,
        "Tom works at Acme. {subject=Tom; about=c; topic=employer}",
        "Their husband Raj works at Globex. {subject=Raj; relation=husband; about=d; topic=employer}",
        "Works at Initech. {about=e; topic=employer}",
    )
    assert set(facts(memory.search(query))[:2]) == {"Tom works at Acme.", bridge.partition(" {")[0]}


def test_a_fact_is_found_by_the_day_it_happens(tell, memory):
    tell(
        "Saw the dentist. {kind=event; about=a; happens=2026-01-12}",
        "Saw the vet. {kind=event; about=b; happens=2026-02-20}",
    )
    assert facts(memory.search("what happened on 12 January 2026")) == ["Saw the dentist."]


def test_a_digest_is_found_by_what_no_single_message_holds(say, run, memory):
    for text in ("The boiler is leaking.", "Which day suits?", "The landlord is away.", "Send a plumber."):
        say("2026-03-01", text)
    run()
    for query in ("boiler landlord plumber", "what did we discuss on 1 March 2026"):
        (digest,) = [hit for hit in memory.search(query) if hit.kind == "digest"]
        assert (memory.path / digest.path).is_file()
        assert digest.sources[0].conversation == "2026-03-01"
    assert "digest" not in {hit.kind for hit in memory.search("boiler")}


def test_a_request_brings_current_facts_that_it_does_not_mention(tell, memory):
    tell(
        "Is setting up a new home office. {about=office; topic=work}",
        "Buys the cheapest gear. {kind=preference; about=gear; topic=devices}",
        "Prefers premium gear. {kind=preference; about=gear; topic=devices}",
        "Is allergic to peanuts. {about=peanuts; topic=allergy}",
        "Loves Brahms. {kind=preference; about=Brahms; topic=music}",
    )
    assert relevant(memory, "buy me a monitor")[0] == "Prefers premium gear."
    assert "Is setting up a new home office." in relevant(memory, "find me a standing desk")
    assert relevant(memory, "pick a Thai restaurant for tonight")[0] == "Is allergic to peanuts."
    assert "Is allergic to peanuts." in relevant(memory, "order a pad thai for tonight")
    assert relevant(memory, "thanks!") == []


def test_a_fact_is_found_by_its_project(tell, memory):
    tell(
        "The budget is 9,000. {about=a; workstream=Loft conversion}",
        "The budget is 400. {about=b; workstream=Lisbon trip}",
        "The loft is full of boxes. {about=c}",
    )
    assert memory.search("how much can we spend on the loft")[0].text == "The budget is 9,000."
    assert memory.search("how much can we spend in Lisbon")[0].text == "The budget is 400."


def test_a_fact_is_found_by_what_its_subject_is_to_the_user(tell, memory):
    tell(
        "Ingrid is away in May. {subject=Ingrid; relation=boss; about=a}",
        "Pavel is away in June. {subject=Pavel; relation=neighbour; about=b}",
    )
    assert memory.search("when is my supervisor on leave")[0].text == "Ingrid is away in May."
    assert memory.search("when is the man next door gone")[0].text == "Pavel is away in June."


def test_a_fact_comes_before_the_talk_around_it(say, run, memory):
    say("2026-03-01", "Which gym do you go to?", "assistant")
    say("2026-03-01", "Goes to the Ironworks gym. {about=gym}")
    say("2026-03-01", "Noted, enjoy the gym!", "assistant")
    run()
    assert [hit.kind for hit in memory.search("which gym do I go to", limit=1)] == ["fact"]


def test_a_commit_has_only_its_own_facts_indexed_and_context_reads_no_digest(tell, say, run, memory, monkeypatch):
    tell(OSLO, "Plays tennis. {about=tennis}", "Loves pasta. {about=pasta}")
    memory.context("plan my weekend")
    say("2026-04-01", BERGEN)
    run()
    indexed, document = [], fact_index._fact_document
    monkeypatch.setattr(fact_index, "_fact_document", lambda f, added: indexed.append(f.text) or document(f, added))
    monkeypatch.setattr(fact_index, "_recaps", lambda *_: pytest.fail("digests were read"))
    memory.context("plan my weekend")
    assert sorted(indexed) == ["Lives in Oslo.", "Moved to Bergen."]


def test_a_reader_that_followed_every_commit_finds_what_a_new_one_does(say, run, memory, home):
    chance, things = random.Random(7), ["tennis", "pasta", "oboe", "Oslo", "kayak", "chess"]
    for step in range(14):
        thing, other = chance.sample(things, 2)
        marks = chance.choice(["", "", "; retracts=true", "; kind=task", "; subject=Kim; relation=sister"])
        say(f"2026-03-{chance.randint(1, 28):02}", f"Likes {thing} with {other} {step}. {{about={thing}{marks}}}")
        run()
        if step % 5 == 4:
            with memory.user.store() as store:
                strike(store, memory.facts()[0].observations)
        for query in (thing, f"what about {other} and my sister"):
            options = {"history": True, "rerank": False}
            assert memory.search(query, **options) == Memory("ada", home).search(query, **options)


def test_the_first_run_does_not_make_a_reader_index_the_messages_again(say, run, memory, monkeypatch):
    say("2026-03-01", OSLO)
    memory.context("where do I live")
    run()
    monkeypatch.setattr(corpus, "document", lambda text: pytest.fail("a message was indexed again"))
    assert facts(memory.search("where do I live")) == ["Lives in Oslo."]
