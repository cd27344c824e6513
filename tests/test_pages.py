"""What the pages and their forms do, without a browser. test_browser_pages.py uses them in one."""

import re
import shlex
from html import unescape

import pytest
from fastapi.testclient import TestClient
from repos import places_holding

from nightfold import Admin, Memory
from nightfold.interfaces.web import app, forms


@pytest.fixture
def ada(say, run):
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say("2025-03-05", "Lives in Bergen. {about=city; topic=city}")
    run()
    return Memory("ada")


def signed_in(user):
    admin = Admin()
    browser = TestClient(app.create_app(admin))
    page = browser.get("/", params={"token": admin.tokens.issue(user)[0]})
    browser.base, browser.csrf = page.url.path, fields(page)["csrf"]
    return browser


def fields(page):
    return {name: unescape(value) for name, value in re.findall('"hidden" name="(.*?)" value="(.*?)"', page.text)}


def post(browser, path, **values):
    return browser.post(browser.base + path, data={"csrf": browser.csrf} | values)


def test_no_form_works_without_the_token_of_its_own_page(ada):
    browser, other, [fact] = signed_in("ada"), signed_in("ada"), ada.facts()
    before = ada.facts(history=True), ada.history()
    for route in forms.router.routes:
        path = route.path.format(key=ada.user.key, fact_id=fact.id, message=fact.sources[0].key)
        for token in ({}, {"csrf": other.csrf}, {"csrf": "ü"}):
            assert browser.post(path, data={"text": "I live in Voss.", "confirmed": "1"} | token).status_code == 403
        assert browser.get(path).status_code == 405
    assert (ada.facts(history=True), ada.history()) == before


def test_a_form_changes_nobody_elses_memory(ada, say):
    say("2025-03-01", "Hello.", user="bob")
    bob, [fact] = signed_in("bob"), ada.facts()
    bob.base = f"/u/{ada.user.key}"
    assert post(bob, f"/facts/{fact.id}/never-true", confirmed="1").status_code == 403
    assert ada.facts() == [fact]


def test_a_preview_leaves_nothing_behind(ada, home):
    browser, [fact], commits = signed_in("ada"), ada.facts(), ada.history()
    assert "Lives in Voss." in post(browser, f"/facts/{fact.id}/correct", text="I live in Voss.").text
    for action in ("never-true", "end", "forget"):
        assert fact.text in post(browser, f"/facts/{fact.id}/{action}").text
    assert (ada.facts(), ada.history(), home.pending.due()) == ([fact], commits, {})
    assert not places_holding("Voss", home.path)


def test_a_form_sent_twice_does_not_reword_the_past(ada):
    browser, [fact] = signed_in("ada"), ada.facts()
    sent = [post(browser, f"/facts/{fact.id}/correct", text="I live in Voss.", confirmed="1") for _ in range(2)]
    assert [page.status_code for page in sent] == [200, 409]
    assert [fact.text for fact in ada.facts(history=True)] == ["Lives in Oslo.", "Lives in Bergen.", "Lives in Voss."]


def test_an_empty_correction_is_refused_and_strikes_nothing(ada):
    [fact] = ada.facts()
    page = post(signed_in("ada"), f"/facts/{fact.id}/correct", text="", confirmed="1")
    assert (page.status_code, "between 1 and" in page.text, ada.facts()) == (422, True, [fact])


def test_no_more_is_erased_than_the_preview_showed(ada, say, home):
    browser, path = signed_in("ada"), f"/messages/{ada.facts()[0].sources[0].key}/forget"
    preview = post(browser, path)
    say("2025-03-05", "The gate code is on the fridge.")
    again = post(browser, path, **fields(preview))
    assert ("nothing was erased" in again.text, "on the fridge" in again.text) == (True, True)
    assert places_holding("Bergen", home.path)
    assert "Erased for good" in post(browser, path, **fields(again)).text
    assert not places_holding("Bergen", home.path)
    assert browser.get(browser.base + path.removesuffix("/forget")).status_code == 404
    assert [conversation.name for conversation in ada.conversations()] == ["2025-03-01"]


def test_forgetting_a_fact_takes_the_answers_about_it(ada, home):
    [fact] = ada.facts()
    ada.confirm(fact.id)
    ada.end(fact.id)
    ada.forget(fact.id)
    assert not places_holding("Bergen", home.path)


def test_an_answered_doubt_stays_answered(say, run):
    say("2025-03-01", "Cycles to work. {about=commute}")
    say("2025-03-02", "Works from home. {about=office; aliases=doubts:commute}")
    run()
    memory = Memory("ada")
    [doubt] = memory.review()
    assert memory.confirm(doubt.facts[0].id).text == "Cycles to work."
    run()
    assert (memory.review(), [fact.text for fact in memory.facts()]) == ([], ["Cycles to work.", "Works from home."])


def test_conversations_keep_out_what_the_user_asked_to_have_forgotten(say, run):
    say("2025-03-01", "Tom owes me rent. {subject=Tom; about=rent}", conversation="Tom")
    say("2025-03-01", "I will pay on Friday.", role="contact", speaker="Tom", conversation="Tom")
    run()
    memory = Memory("ada")
    browser, key = signed_in("ada"), memory.facts()[0].sources[0].key
    paths = [f"{browser.base}/conversations", f"{browser.base}/messages/{key}"]
    assert all("pay on Friday" in browser.get(path).text for path in paths)
    say("2025-03-02", "Forget all about him. {kind=forget; covers=person; subject=Tom; about=x}")
    run()
    for page in map(browser.get, paths):
        assert (page.status_code, re.findall(r"\bTom\b|\brent\b|Friday", page.text)) == (200, [])


def test_a_long_conversation_opens_around_its_message_and_its_pages_hold_it_all(say):
    for n in range(12):
        say("2025-03-01T10:00:00Z", f"Line {n}.")
    memory = Memory("ada")
    [conversation] = memory.conversations()
    pages = [memory.conversation(conversation.last.key, 5, skip) for skip in (0, 5, 10)]
    messages = [message for page in pages for message in page.messages]
    assert [message.text for message in messages] == [f"Line {n}." for n in range(12)]
    assert [memory.conversation(messages[n].key, 5).skip for n in (0, 6, 11)] == [0, 4, 7]


def test_a_message_is_outdated_only_when_none_of_its_claims_holds(say, run):
    say("2025-03-01", "Lives in Oslo. {about=city} && Is allergic to shellfish. {about=allergy}")
    say("2025-03-05", "Lives in Bergen. {about=city}")
    run()
    memory = Memory("ada")

    def hit():
        [found] = [hit for hit in memory.search("Oslo") if hit.kind == "message" and "Oslo" in hit.text]
        return found.outdated, set(found.past_claims)

    assert hit() == (False, {"Lives in Oslo."})
    memory.end(memory.facts()[0].id)
    assert hit() == (True, {"Lives in Oslo.", "Is allergic to shellfish."})


def test_a_claim_that_holds_again_is_not_said_to_be_past(ada, say, run):
    say("2025-03-09", "Lives in Oslo. {about=city; topic=city}")
    run()
    hits = [hit for hit in ada.search("Oslo Bergen") if hit.kind == "message"]
    claims = {hit.day.day: hit.past_claims for hit in hits}
    assert (claims[1], claims[5]) == ((), ("Lives in Bergen.",))


def test_the_command_on_a_facts_page_works_as_it_stands(ada, cli, monkeypatch, tmp_path):
    operator, (past, current) = signed_in(None), ada.facts(history=True)
    assert "nightfold correct" not in operator.get(f"/u/{ada.user.key}/facts/{past.id}").text
    command = re.search("<code>nightfold (correct .*?)<", operator.get(f"/u/{ada.user.key}/facts/{current.id}").text)
    monkeypatch.setenv("NIGHTFOLD_HOME", str(tmp_path / "elsewhere"))
    cli(*shlex.split(unescape(command[1]).replace("what holds instead", "I live in Voss.")))
    assert [fact.text for fact in ada.facts()] == ["Lives in Voss."]
