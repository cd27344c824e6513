import json
import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from urllib.parse import urljoin

import httpx2
import pytest
from fastapi.testclient import TestClient
from repos import places_holding
from servers import serving

from nightfold import Admin, Memory
from nightfold.admin import tokens
from nightfold.interfaces.web import app, forms, overview, pages, visitors
from nightfold.tools import TOOLS

MARKUP = "<script>alert(1)</script> ![x](http://example.org/x.png) [y](javascript:alert(1))"
LINE = {"time": "2025-03-09T10:00:00Z", "role": "user", "text": "I keep bees."}


@pytest.fixture
def client(home, say, run):
    """Makes clients of one app: the operator's, or a user's."""
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say("2025-03-05", "Lives in Bergen. {about=city; topic=city}")
    say("2025-03-05", "Lives in Quito. {about=city; topic=city}", user="bob")
    run()
    served = app.create_app(Admin())

    def make(user=None):
        secret, _ = tokens.issue(home, user and home.user(user))
        return TestClient(served, headers={"Authorization": f"Bearer {secret}"})

    return make


def routes(client, **values):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        yield from ((method, path.format(token_id="x"), spec) for method, spec in methods.items() if path != "/health")
    for route in (route for module in (overview, pages, forms) for route in module.router.routes):
        yield from ((method, route.path_format.format(**values), {}) for method in route.methods)


@pytest.fixture
def bobs(client, home):
    memory = Memory("bob")
    fact, commit = memory.facts()[0], memory.history()[0].commit
    places = {"day": fact.since, "path": fact.path, "fact_id": fact.id, "message": fact.sources[0].key}
    return list(routes(client(), key=memory.user.key, commit=commit, **places))


def test_nothing_but_health_answers_without_a_token(client, bobs):
    stranger = client()
    for header in ("", "Bearer", stranger.headers["authorization"][:-4] + "0000"):
        stranger.headers["authorization"] = header
        assert {stranger.request(method, path).status_code for method, path, _ in bobs} == {401}
    assert stranger.get("/health").json() == {"status": "ok"}


def test_a_users_token_opens_nobody_elses_data_and_no_operator_route(client, bobs):
    ada, operator = client("ada"), client()
    for method, path, spec in bobs:
        body = {"messages": [LINE]} if "messages" in path else {}
        if path != "/":
            assert ada.request(method, path, params={"user": "bob"}, json=body).status_code == 403, path
        if "operator" in spec.get("tags", ()):
            assert ada.request(method, path, json=body).status_code == 403, path
        if method == "GET":
            assert operator.get(path).status_code == 200, path
    assert "bob" not in ada.get("/").text
    assert ada.post("/v1/tools/context?user=nobody").status_code == 403
    assert ada.post("/v1/messages", json={"messages": [LINE, LINE | {"user": "bob"}]}).status_code == 403
    assert ada.post("/v1/tools/search", json={"query": "bees"}).json() == []


def test_every_tool_has_a_typed_route(client):
    ada = client("ada")
    paths = ada.get("/openapi.json").json()["paths"]
    for name in TOOLS:
        answer = paths[f"/v1/tools/{name}"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        assert {"type", "$ref"} & answer.keys()
    assert ada.post("/v1/tools/context").json() == Memory("ada").context()
    [hit] = ada.post("/v1/tools/search", json={"query": "where do I live", "as_of": "2025-03-02", "limit": 1}).json()
    assert (hit["text"], hit["day"]) == ("Lives in Oslo.", "2025-03-01")
    assert ada.post("/v1/tools/why", json={"id": hit["fact"]}).json()["fact"]["status"] == "superseded"
    assert ada.post("/v1/tools/add_todo", json={"title": "Call Maya"}).json()["state"] == "pending"


def test_posted_messages_are_stored_once_however_often_they_come(client, home):
    operator, user = client(), "../ü/+47 555?"

    def post(_):
        return operator.post("/v1/messages", params={"user": user}, json={"messages": [LINE]}).json()

    with ThreadPoolExecutor(4) as pool:
        assert sorted((stored["new"], stored["duplicates"]) for stored in pool.map(post, range(4))) == [(0, 1)] * 3 + [
            (1, 0)
        ]
    with home.user(user).store() as store:
        assert [message.text for message in store.messages()] == ["I keep bees."]
    assert home.pending.days_of(home.user(user).key)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/messages?user=ada", {"messages": [LINE, LINE | {"time": "hunter2"}]}, 422, "messages.1.time"),
        ("/v1/messages?user=ada", {"messages": [{"time": LINE["time"], "role": "user", "body": "x"}]}, 422, "text"),
        ("/v1/messages", {"messages": [LINE]}, 422, "name a user"),
        ("/v1/tools/search?user=ada", None, 422, "required"),
        ("/v1/tools/context?user=nobody", None, 404, "no such user"),
        ("/v1/tools/why?user=ada", {"id": "nope"}, 404, "no fact"),
        ("/v1/tools/read?user=ada", {"path": "../id"}, 422, "among its notes"),
        ("/v1/correct?user=ada", {"id": "nope"}, 422, "text"),
        ("/v1/forget?user=ada", {"confirm": True}, 422, "choose"),
    ],
)
def test_bad_requests_name_their_cause_and_store_nothing(client, home, path, body, status, cause):
    response = client().post(path, json=body)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert "hunter2" not in response.text
    assert not home.pending.due()


def test_an_oversized_body_is_refused_with_or_without_a_length(client):
    body = json.dumps({"messages": [LINE | {"text": "a" * (1 << 20)}] * 17}).encode()
    for content in (body, iter([body])):
        response = client("ada").post("/v1/messages", content=content, headers={"content-type": "application/json"})
        assert (response.status_code, "16 MiB" in response.json()["detail"]) == (413, True)


def test_the_operator_sets_corrects_and_forgets(client, home):
    operator, ada = client(), client("ada")
    assert operator.patch("/v1/settings?user=cy", json={"timezone": "Europe/Oslo"}).status_code == 200
    assert operator.get("/v1/settings?user=cy").json()["timezone"] == "Europe/Oslo"
    assert operator.get("/v1/users").json() == ["ada", "bob", "cy"]
    correction = {"id": Memory("ada").facts()[0].id, "text": "I live in Voss."}
    assert operator.post("/v1/correct?user=ada", json=correction).json()["replaced"] == ["Lives in Bergen."]
    preview = operator.post("/v1/forget?user=ada", json={"phrases": ["Voss"]}).json()
    assert (preview["erased"], preview["what"]["statements"]) == (False, ["Lives in Voss."])
    assert "Voss" in ada.post("/v1/tools/context").text
    operator.post("/v1/forget?user=ada", json={"phrases": ["Voss"], "confirm": True})
    assert not places_holding("Voss", home.path)
    assert operator.post("/v1/forget?user=ada", json={"all": True, "confirm": True}).json()["what"]["user"] == "ada"
    operator.post("/v1/messages?user=ada", json={"messages": [LINE]})
    assert ada.post("/v1/tools/context").status_code == 401


def test_a_user_mends_their_own_memory_with_their_token(client, home):
    ada, fact = client("ada"), {"id": Memory("ada").facts()[0].id}
    preview = ada.post("/v1/correct/preview", json=fact | {"text": None}).json()
    assert [instead["text"] for instead in preview["instead"]] == ["Lives in Oslo."]
    assert len(ada.post("/v1/confirm", json=fact).json()["sources"]) == 2
    voss = {"id": ada.post("/v1/correct", json=fact | {"text": "I live in Voss."}).json()["id"]}
    assert ada.post("/v1/end", json=voss).json()["status"] == "ended"
    assert "ended already" in ada.post("/v1/confirm", json=voss).json()["detail"]
    assert "Lives in Voss." in ada.post("/v1/forget", json={"facts": [voss["id"]]}).json()["what"]["statements"]
    assert places_holding("Voss", home.path)
    ada.post("/v1/forget", json={"facts": [voss["id"]], "confirm": True})
    assert not places_holding("Voss", home.path)
    todo = {"id": ada.post("/v1/tools/add_todo", json={"title": "Call Maya"}).json()["id"]}
    assert ada.post("/v1/tools/finish_todo", json=todo).json()["state"] == "done"
    assert ada.post("/v1/reopen", json=todo).json()["state"] == "pending"
    assert ada.post("/v1/forget", json={"all": True, "confirm": True}).status_code == 403


def test_tokens_are_kept_hashed_and_stop_working_when_revoked(client, cli, home):
    operator, ada = client(), client()
    for issued in (
        operator.post("/v1/tokens?user=ada").json(),
        json.loads(cli("token", "create", "ada", "--json").stdout),
    ):
        ada.headers["authorization"] = f"Bearer {issued['token']}"
        assert "Bergen" in ada.post("/v1/tools/context").text
        assert not places_holding(issued["token"][-48:], home.path)
        assert issued["id"] in cli("token", "list").stdout
        cli("token", "revoke", issued["id"])
        assert ada.post("/v1/tools/context").status_code == 401
    cli("token", "revoke", issued["id"], code=1)
    cli("token", "create", code=2)


def test_the_link_signs_a_browser_in_to_pages_only(client):
    browser = client("ada")
    secret = browser.headers.pop("authorization").split()[1]
    page = browser.get(f"/?token={secret}")
    assert ("Bergen" in page.text, secret in str(page.url)) == (True, False)
    assert browser.post("/v1/tools/remember", json={"text": "From another site."}).status_code == 401


@pytest.mark.parametrize("secret", ["nf_revoked", ""])
def test_a_link_that_fails_does_not_open_the_memory_of_whoever_used_the_browser_before(client, secret):
    browser = client("ada")
    assert "Bergen" in browser.get(f"/?token={browser.headers.pop('authorization').split()[1]}").text
    page = browser.get(f"/?token={secret}")
    assert (page.status_code, "revoked or wrong" in page.text, "Bergen" in page.text) == (401, True, False)
    assert "token=" not in str(page.url)
    assert browser.get("/").status_code == 401


def test_the_list_of_users_shows_an_overdue_request_to_forget(client, say, run):
    assert "overdue" not in client().get("/").text
    say("2025-03-06", "Forget where I live. {kind=forget; about=city}")
    run()
    assert ">overdue<" in client().get("/").text


def test_signing_out_closes_the_pages(client):
    browser = client("ada")
    page = browser.get(f"/?token={browser.headers.pop('authorization').split()[1]}").text
    assert (browser.post("/sign-out").status_code, browser.get("/").status_code) == (403, 200)
    assert "Sign in" in browser.post("/sign-out", data={"csrf": re.search('"csrf" value="(.*?)"', page)[1]}).text
    assert browser.get("/").status_code == 401


def test_every_link_works_stays_on_the_server_and_users_text_stays_text(client, say, run, home):
    names = {"user": MARKUP, "conversation": MARKUP, "speaker": MARKUP}
    say("2025-03-06", f"Likes {MARKUP}. {{kind=preference; about=x}} && Fix {MARKUP} {{kind=task; about=y}}", **names)
    run()
    operator, seen = client(), set()
    waiting = ["/", f"/u/{home.user(MARKUP).key}/search?q=<script>alert(1)</script>&as_of="]
    while waiting:
        if (path := waiting.pop()) not in seen and not path.startswith(home.settings.dagster_url):
            seen.add(path)
            assert path.startswith("/")
            page = operator.get(path)
            assert page.status_code == 200, path
            assert not re.search("<script|<img", page.text), path
            waiting += [
                urljoin(path, unescape(link).partition("#")[0])
                for link in re.findall(r'<a [^>]*href="([^"]*)"', page.text)
            ]
    assert {path.split("/")[3].partition("?")[0] for path in seen if path.count("/") > 2} >= {
        "notes",
        "facts",
        "commits",
        "messages",
    }


def test_chat_messages_need_no_time_and_the_operator_can_consolidate_them(client):
    ada, operator = client("ada"), client()
    history = [{"role": "user", "content": "I live in Ghent."}, {"role": "assistant", "content": "Noted."}]
    assert ada.post("/v1/messages", json={"messages": history, "conversation": "c"}).json()["new"] == 2
    history.append({"role": "user", "content": [{"type": "text", "text": "Thanks."}]})
    added = ada.post("/v1/messages", json={"messages": history, "conversation": "c"}).json()
    assert (added["new"], added["duplicates"]) == (1, 2)
    assert ada.post("/v1/consolidate").status_code == 403
    done = operator.post("/v1/consolidate", params={"user": "ada"}).json()
    assert (done["days"], done["pending"], done["problems"]) == (1, 0, [])
    assert any("Ghent" in fact["text"] for fact in ada.post("/v1/tools/facts").json())


def test_reads_take_a_project(client):
    ada = client("ada")
    for project in ("shop", "blog"):
        ada.post("/v1/tools/add_todo", json={"title": f"Deploy the {project}", "project": project})
    assert [todo["project"] for todo in ada.post("/v1/tools/todos", json={"project": "shop"}).json()] == ["shop"]
    base = f"/u/{Memory('ada').user.key}"
    assert "only in blog" in ada.get(f"{base}/facts").text
    for page in ("facts?", "context?", "search?q=deploy&"):
        shown = ada.get(f"{base}/{page}project=shop").text
        assert ("Deploy the shop" in shown, "Deploy the blog" in shown) == (True, False)


def test_only_so_many_users_stay_open(client, home, say, monkeypatch):
    monkeypatch.setattr(visitors, "MOST_OPEN", 2)
    closed, close = [], Memory.close
    monkeypatch.setattr(Memory, "close", lambda memory: (closed.append(memory.user.id), close(memory)))
    say("2025-03-01", "Hello.", user="cy")
    operator = client()
    for user in ("ada", "bob", "ada", "cy", "bob"):
        assert operator.post("/v1/tools/context", params={"user": user}).status_code == 200
    assert closed == ["bob", "ada"]


def test_a_fault_is_logged_without_its_words(client, monkeypatch, caplog):
    monkeypatch.setattr(Memory, "context", lambda _, query, *__: int(query))
    assert client("ada").post("/v1/tools/context", json={"query": "sertra" + "line"}).status_code == 500
    assert ("ValueError" in caplog.text, "sertraline" in caplog.text) == (True, False)


def test_serve_prints_a_link_that_lasts_as_long_as_it_runs_and_logs_no_words(client, home, cli, tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        serving(home.path, log=log) as link,
        httpx2.Client(trust_env=False) as browser,
    ):
        assert link.startswith("http://127.0.0.1:")
        assert "bob" in browser.get(link, follow_redirects=True).text
        for path in ("/?q=Bergen", f"/u/{home.user('ada').key}/notes/Bergen.md", "/Bergen"):
            browser.get(urljoin(link, path))
        assert "another --port" in cli("serve", "--port", httpx2.URL(link).port, code=1).stderr
    logged, secret = (tmp_path / "log").read_text(), link.partition("=")[2]
    assert "GET /u/{key}/notes/{path:path} 404" in logged
    assert not re.search(f"Bergen|{secret}|Traceback", logged)
    assert tokens.owner_of(home, secret) is None
