"""Uses the browser in headless Chromium, at a desk's and a phone's width. Screenshots stay in `tmp_path`."""

from datetime import date, timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from repos import places_holding
from servers import chromium, serving

from nightfold import Admin, Memory
from nightfold.storage.database import as_json
from nightfold.storage.ledger import Ledger

pytestmark = pytest.mark.browser
ARABIC = "أحب القهوة في الصباح مع الهيل!"


class Visit:
    def __init__(self, page, address, folder):
        self.page, self.address, self._folder = page, address, folder

    def sign_in(self, user):
        self.page.goto(f"{self.address}/?token={Admin().tokens.issue(user)[0]}")

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def enter(self, label, text):
        self.page.get_by_label(label).fill(text)
        self.page.keyboard.press("Enter")

    def sees(self, selector, text):
        expect(self.page.locator(selector).filter(has_text=text).first).to_be_visible()

    def look(self, name):
        """Nothing may stick out sideways."""
        self.page.wait_for_load_state()
        self.page.screenshot(path=self._folder / f"{name}.png")
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"], name


@pytest.fixture(params=[1100, 390])
def visit(request, home, tmp_path):
    with serving(home.path) as link, chromium(width=request.param, height=850) as page:
        yield Visit(page, f"http://{urlsplit(link).netloc}", tmp_path)


def test_a_user_corrects_strikes_and_forgets_facts(visit, say, run, home):
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say(
        "2025-03-05",
        "Lives in Bergen. {about=city; topic=city} && Is allergic to shellfish. {about=food; topic=allergy}",
    )
    run()
    page, ada = visit.page, Memory("ada")
    visit.sign_in("ada")
    page.locator("article li", has_text="Bergen").get_by_role("link", name="why?").click()
    visit.look("fact")
    page.get_by_label("What holds instead").fill("I live in Voss.")
    visit.press("Correct…")
    visit.sees(".added", "Lives in Voss.")
    visit.look("correct")
    assert "Voss" not in ada.context()
    visit.press("Correct it")
    visit.sees("[role=status]", "Corrected")
    assert "Lives in Voss." in ada.read("PROFILE.md")

    visit.follow("Lives in Bergen.")
    visit.sees("aside", "This is in the past")
    expect(page.get_by_label("What holds instead")).to_have_count(0)
    visit.follow("Lives in Voss.")
    visit.press("Never true…")
    visit.sees(".added", "Lives in Bergen.")
    visit.press("It was never true")
    visit.sees("[role=status]", "never true")
    assert [fact.text for fact in ada.facts()] == ["Lives in Bergen.", "Is allergic to shellfish."]

    visit.follow("Is allergic to shellfish.")
    visit.press("Forget…")
    visit.follow("Cancel")
    visit.press("Forget…")
    visit.sees(".removed", "Is allergic to shellfish.")
    visit.look("forget")
    assert places_holding("shellfish", home.path)
    visit.press("Erase for good")
    visit.sees("[role=status]", "Erased")
    assert not places_holding("shellfish", home.path)
    assert [fact.text for fact in ada.facts()] == ["Lives in Bergen."]


def test_the_front_page_has_projects_and_people_and_leads_to_all_todos_and_doubts(visit, say, run):
    today = str(date.today() - timedelta(1))
    say("2025-03-01", "Cycles to work. {about=commute} && Owns a parking permit. {about=permit}")
    say("2025-03-02", "Works from home. {about=office; aliases=doubts:commute+doubts:permit}")
    say("2025-03-03", "Pay the plumber. {kind=task; about=plumber; happens=2025-03-09}")
    say(today, "Is remodelling the kitchen. {about=kitchen; workstream=Kitchen remodel}")
    say(today, "Maya teaches chemistry. {about=job; subject=Maya; relation=sister}")
    for n in range(16):
        say(today, f"Pack box {n}. {{kind=task; about=box{n}; workstream=Kitchen remodel}}")
    run()
    page, ada = visit.page, Memory("ada")
    visit.sign_in("ada")
    visit.sees("aside li:has-text('Kitchen remodel')", "16 open todos")
    visit.sees("aside li:has-text('Maya')", "sister")
    visit.look("profile")
    page.get_by_role("heading", name="People").last.scroll_into_view_if_needed()
    visit.look("profile-end")
    visit.press("Tick: Pack box 0.")
    visit.follow("All 16 open todos")
    visit.sees("h1", "16 open")
    expect(page.locator(".todo")).to_have_count(17)
    visit.press("Untick: Pack box 0.")
    visit.sees("h1", "17 open")
    visit.look("todos")

    visit.follow("Profile")
    visit.follow("3 things may be out of date. Review them")
    visit.look("review")
    page.locator(".doubt", has_text="Cycles").get_by_role("button", name="Still true").click()
    expect(page.locator(".doubt")).to_have_count(2)
    visit.press("No longer true")
    visit.press("It is no longer true")
    visit.press("Done")
    visit.sees("main", "Nothing is in doubt.")
    statuses = {fact.about: fact.status for fact in ada.facts(history=True)}
    assert [statuses[about] for about in ("commute", "permit", "plumber")] == ["current", "ended", "done"]


def test_a_hit_a_digest_and_a_fact_open_the_conversation_at_their_message(visit, say, run):
    for n in range(230):
        text = "Keeps bees on the roof. {about=bees}" if n == 120 else f"Small talk {n}."
        say("2025-03-01", text, role="assistant" if n % 2 else "user", conversation="long")
    run()
    say("2025-03-02", "Packing list:\ntent\nsleeping bags", conversation="trip")
    say("2025-03-02", ARABIC, role="assistant", conversation="trip")
    page, here = visit.page, visit.page.locator("#here")
    visit.sign_in("ada")
    visit.enter("Search memory", "sleeping bag")
    hit = page.locator(".hit", has_text="Packing list")
    assert hit.locator(".said").inner_text() == "Packing list:\ntent\nsleeping bags"
    hit.get_by_role("link", name="Open the conversation").click()
    expect(here.locator("mark")).to_have_text(["sleeping", "bags"])
    expect(page.get_by_text(ARABIC)).to_have_css("direction", "rtl")
    expect(here.locator(".said")).to_have_css("direction", "ltr")
    visit.look("unconsolidated")

    visit.follow("Facts")
    visit.follow("Keeps bees on the roof.")
    visit.follow("Open the conversation")
    expect(here.locator("mark")).to_have_text("Keeps bees on the roof.")
    expect(here).to_be_in_viewport()
    visit.look("conversation")
    visit.follow("Next →")
    visit.sees(".messages li:last-child", "Small talk 229.")
    visit.follow("← Previous")
    visit.sees(".pager", "71–170 of 230")

    visit.follow("Notes")
    page.locator("[id='comms/chat'] a").click()
    visit.look("digest")
    visit.follow("read it")
    visit.sees("#here", "Small talk 0.")
    visit.follow("Conversations")
    expect(page.locator("td.main a")).to_have_text(["trip", "long"])
    visit.look("conversations")


def test_the_past_is_told_apart_from_the_present(visit, say, run):
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city} && Is allergic to shellfish. {about=food}")
    for day in range(2, 24):
        say(f"2025-03-{day:02}", f"Lives in {'Oslo' if day % 2 else 'Bergen'}. {{about=city; topic=city}}")
    say("2025-03-24", "Lives in Voss. {about=city; topic=city}")
    say("2025-03-24", f"{ARABIC} {{kind=preference; about=coffee; stance=like}}")
    run()
    page = visit.page
    visit.sign_in("ada")
    expect(page.locator("article li", has_text=ARABIC)).to_have_css("direction", "rtl")
    page.goto(f"{page.url}/notes/PROFILE.md")
    visit.follow("Next →")
    visit.follow("2025-03-03")
    visit.sees(".pager", "Previous")
    visit.look("version")
    page.locator("article li", has_text="Oslo").get_by_role("link", name="why?").click()
    visit.sees("main > .meta", "since 2025-03-03, until 2025-03-04")

    visit.enter("Search memory", "shellfish Oslo")
    mixed = page.locator(".hit", has_text="&& Is allergic")
    expect(mixed.locator("s")).to_have_text(["Lives in Oslo."])
    expect(mixed.get_by_text("outdated")).to_have_count(0)
    visit.look("search")

    for name, query in (("Facts", "?history=on"), ("Days", ""), ("Notes", "")):
        visit.follow(name)
        page.goto(page.url + query)
        assert page.locator("td.main").first.bounding_box()["width"] > 300
        visit.look(name.lower())


def test_a_bad_token_or_date_gets_a_plain_answer(visit, say):
    say("2025-03-01", "Hello.")
    page = visit.page
    page.goto(visit.address)
    expect(page.get_by_role("alert")).to_have_count(0)
    visit.enter("Token", "nf_mistyped")
    visit.sees("[role=alert]", "revoked or wrong")
    assert "nf_mistyped" not in page.url
    visit.look("refused")
    visit.enter("Token", Admin().tokens.issue("ada")[0])
    visit.follow("Facts")
    page.goto(f"{page.url}?as_of=yesterday")
    visit.sees("main", "That is not a date")
    visit.press("Sign out")
    visit.sees("h1", "Sign in")


def test_the_overview_starts_with_trouble_and_cost_and_finds_a_user_by_name(visit, say, run, home):
    admin = Admin()
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say("2025-03-20", "Forget where I live. {kind=forget; about=city}")
    run()
    for n in range(110):
        admin.configure(f"u{n:03}", name="Zoë Park" if n == 107 else f"Person {n}", email=f"p{n}@example.org")
    calls = [
        {"id": str(n), "user_key": admin.key_of("ada"), "day": date(2025, 3, 20) - timedelta(n), "cost": 1 + n % 2}
        for n in range(40)
    ]
    Ledger(home).append({"call_rows": [as_json([call | {"stage": "observe", "model": "m"} for call in calls])]})
    page = visit.page
    visit.sign_in(None)
    visit.sees(".warning", "Asked to have something forgotten")
    cost = page.locator(".plot").first
    expect(cost).to_contain_text("45.00 USD")
    expect(cost).to_be_in_viewport(ratio=1)
    assert {bar.get_attribute("height") for bar in cost.locator("rect").all()} == {"50.0", "100.0"}
    visit.look("overview")
    visit.follow("← Earlier days")
    expect(cost).to_contain_text("15.00 USD")
    visit.follow("Later days →")
    cost.locator("rect").last.click()
    visit.sees(".figures", "1.00 USD")
    visit.look("day")

    visit.follow("Users")
    visit.follow("Next →")
    visit.sees(".pager", "101–111 of 111")
    visit.look("users")
    for wanted, user in (("zoe", "u107"), ("P42@example", "u042")):
        visit.enter("Find a user", wanted)
        expect(page.locator("td.main a")).to_have_text([user])
