"""Walks both UIs on the demo home in headless Chromium. Screenshots are left in pytest's temporary folder."""

import os
import re
import subprocess
import time
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect
from servers import NIGHTFOLD, PATIENCE, chromium, free_port, serving, started

from nightfold import Memory
from nightfold.ingest.intake import Intake
from nightfold.log import Line

pytestmark = pytest.mark.browser
ASSETS = ["conversations", "observations", "digests", "timeline", "knowledge", "workstreams", "profile"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home, port, dagster_port = tmp_path_factory.mktemp("demo") / "home", free_port(), free_port()
    browser, dagster = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{dagster_port}"
    linking = os.environ | {"NIGHTFOLD_BROWSER_URL": browser}
    subprocess.run([NIGHTFOLD, "demo", "--home", home], check=True, env=linking)
    # The sensor is slowed so that it leaves the late message to the backfill.
    (home / "nightfold.toml").write_text(
        f'browser_url = "{browser}"\ndagster_url = "{dagster}"\nsensor_seconds = 3600\n'
    )
    with serving(home, port) as link, started("ui", "--home", home, "--port", dagster_port):
        for _ in range(PATIENCE):
            with suppress(httpx2.TransportError):
                httpx2.get(f"{dagster}/server_info", trust_env=False)
                break
            time.sleep(1)
        ada = Memory("ada", home)
        moved = next(fact for fact in ada.facts() if "Bergen" in fact.text)
        yield SimpleNamespace(link=link, browser=browser, dagster=dagster, ada=ada, moved=moved)


@pytest.fixture
def page(demo):
    with chromium(width=1100, height=800) as page:
        page.goto(demo.link)
        yield page


def test_a_search_leads_to_a_facts_message_its_commit_and_its_run(page, demo, tmp_path):
    requested, faults = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.get_by_role("link", name="ada", exact=True).click()
    expect(page.locator("article")).to_contain_text("Bergen")
    page.get_by_label("Search memory").fill("Bergen")
    page.keyboard.press("Enter")
    page.get_by_role("link", name=demo.moved.text).click()
    stated = page.locator(".trail .own")
    expect(stated.locator("mark")).to_contain_text("Bergen")
    expect(stated.locator("blockquote")).to_contain_text("Boxes everywhere")
    page.locator("html").screenshot(path=tmp_path / "browser.png")

    stated.locator("a[href*='/commits/']").click()
    expect(page.locator(".diff .added", has_text="Bergen").first).to_be_visible()
    page.get_by_role("link", name="Memory at the end of this day").click()
    expect(page.locator("table")).to_contain_text("Bergen")
    page.get_by_label("As of").fill(str(demo.moved.since - timedelta(1)))
    page.get_by_role("button", name="Show").click()
    expect(page.locator("table")).to_contain_text("Lives in Oslo")
    expect(page.get_by_text(demo.moved.text)).to_have_count(0)
    assert [url for url in requested if not url.startswith(demo.browser)] == faults == []

    page.get_by_role("link", name="Profile").click()
    page.locator("article li", has_text=demo.moved.text).get_by_role("link", name="why?").click()
    stated.locator("a[href*='/runs/']").click()
    expect(page.get_by_text("Success", exact=True).first).to_be_visible()


def test_the_asset_graph_shows_every_asset_described_and_no_day_missing(page, demo, tmp_path):
    page.set_viewport_size({"width": 1900, "height": 1050})
    page.goto(f"{demo.dagster}/asset-groups")
    expect(page.get_by_role("button", name="asset_group intake")).to_be_visible()
    page.get_by_text("Hide navigation").click()
    page.get_by_role("button", name="config").wait_for()
    page.keyboard.press("Alt+e")  # expands the groups
    page.wait_for_url("**expanded=**")
    page.reload()  # fits them into the window
    page.get_by_role("button", name="panel_show_right").click()
    for name in ASSETS:
        expect(page.locator("foreignObject").get_by_text(name, exact=True).first).to_be_visible()
    expect(page.get_by_text("4 / 4 Passed")).to_be_visible()
    expect(page.get_by_text("100% filled")).to_have_count(len(ASSETS))
    page.screenshot(path=tmp_path / "dagster.png")
    page.goto(f"{demo.dagster}/assets/observations")
    expect(page.get_by_text("One typed claim per row")).to_be_visible()


def test_a_days_cost_and_its_partition_link_to_each_other(page, demo):
    day = str(demo.moved.since)
    page.locator(f".plot a[href='/days/{day}']").last.click()
    expect(page.locator(".figures")).to_contain_text("Cost")
    users = page.locator(".figures .card", has_text="Users").locator("dd").inner_text()
    page.get_by_role("link", name="This day in Dagster").click()
    expect(page.get_by_role("row", name=re.compile("^users")).get_by_role("cell").nth(1)).to_have_text(users)
    page.goto(page.get_by_role("link", name=demo.ada.user.key).get_attribute("href"))
    expect(page.locator(".diff .added", has_text="Bergen").first).to_be_visible()


def test_a_backfill_launched_in_dagster_commits_a_late_message(page, demo):
    day = demo.moved.since + timedelta(1)  # so that the range ends by today, on a Monday too
    page.goto(f"{demo.dagster}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_role("textbox").first.fill(f"[{day}...{day + timedelta(1)}]")
    page.keyboard.press("Enter")
    Intake(demo.ada.user).add([Line(time=f"{day}T12:00:00Z", role="user", text="My locker is number QX-40417.")])
    page.get_by_role("button", name="Launch backfill").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    for _ in range(PATIENCE):
        if demo.ada.history(day=day):
            break
        time.sleep(1)
    page.goto(f"{demo.browser}/u/{demo.ada.user.key}/days/{day}")
    expect(page.locator(".diff .added", has_text="QX-40417").first).to_be_visible()
    page.locator("a[href*='/runs/']").click()
    expect(page.get_by_text("Success", exact=True).first).to_be_visible()
    expect(page.locator("a[href*='/runs/b/']").first).to_be_visible()  # the backfill that it belongs to
