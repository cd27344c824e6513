"""The reranker: its model, where it comes from, and what it adds to search."""

import json
import shutil

import pytest

from nightfold import Memory
from nightfold.encoder import MODEL, TOKENIZER, locate
from nightfold.query.search import passages, reranker, searcher

CHATTER = [
    ("user", "what's 15% of 240"),
    ("assistant", "36."),
    ("user", "how long do I boil an egg"),
    ("assistant", "Seven minutes for a soft yolk."),
    ("user", "is it going to rain later"),
    ("assistant", "Not before the evening."),
]
ANSWERS = {
    "which instrument am I learning": "second cello lesson tonight, fingers hurt",
    "how do I get to work": "I take the ferry to the office these days",
    "what is the dog afraid of": "Rolo hides under the bed whenever the hoover comes out, silly spaniel",
    "what is my profession": "long shift, been a paramedic nine years and never had one like it",
    "when is my language lesson": "my Portuguese class got moved to Mondays",
}


@pytest.fixture
def memory(home):
    home.user("ada", create=True)
    return Memory("ada", home)


@pytest.fixture
def life(say):
    for n, answer in enumerate(ANSWERS.values()):
        for role, text in CHATTER:
            say(f"2026-03-{2 * n + 1:02}", text, role)
        say(f"2026-03-{2 * n + 2:02}", answer)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The `encoder` setting names a folder that has what 0.1.0 asked for."""
    (folder := tmp_path / "models" / "onnx").mkdir(parents=True)
    for name in (MODEL, TOKENIZER):
        shutil.copy(locate(name, None), folder.parent / name)
    monkeypatch.setenv("NIGHTFOLD_ENCODER", str(folder.parent))
    (folder.parent / "reranker").mkdir()
    return folder.parent


def test_without_its_adapters_the_graph_gives_the_scores_of_the_published_model(monkeypatch):
    """The example on its model card."""
    monkeypatch.setattr(reranker, "adapted", lambda published, learned: published)
    model = reranker.Reranker(None)
    query = model.tokenize("How many people live in Berlin?", 99)
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    assert [model.score(query, model.tokenize(text, 99)) for text in texts] == pytest.approx([8.61, -4.32], abs=0.5)


@pytest.mark.parametrize("question", ANSWERS)
def test_a_question_in_other_words_finds_its_answer(life, memory, question):
    assert memory.search(question)[0].text == ANSWERS[question]


def test_the_first_hits_do_not_depend_on_the_limit(life, memory):
    for question in ANSWERS:
        assert memory.search(question, limit=2) == memory.search(question, limit=50)[:2]


def test_it_can_be_left_out_and_context_never_loads_it(life, memory, cli, monkeypatch):
    monkeypatch.setattr(searcher, "load_reranker", lambda folder: pytest.fail("the reranker was loaded"))
    assert "cello" in memory.search("cello", rerank=False)[0].text
    assert "cello" in json.loads(cli("search", "ada", "cello", "--no-rerank", "--json").output)[0]["text"]
    assert "cello" in memory.context("find me a cello teacher")


def test_it_reads_a_bounded_amount_however_long_the_query_and_messages_are(say, memory, monkeypatch):
    for n in range(80):
        say("2026-03-01", f"Lesson {n}: " + "we practised the backhand and then the serve, " * 60)
    read, score = [], reranker.Reranker.score
    monkeypatch.setattr(reranker.Reranker, "score", lambda model, q, t: read.append(len(q + t)) or score(model, q, t))
    assert len(memory.search("how did the backhand go " * 500, limit=80)) == 80
    assert passages.RERANKER_TOKENS / 2 < sum(read) <= passages.RERANKER_TOKENS


def test_it_is_read_from_the_encoder_folder(folder, life, caplog):
    weights = locate(reranker.WEIGHTS, None, reranker.REPOSITORY, reranker.REVISION)
    (folder / "reranker" / "model.safetensors").symlink_to(weights)
    assert "cello" in Memory("ada").search("which instrument am I learning")[0].text
    assert reranker.load_reranker(folder)
    assert not caplog.messages


@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs.github.com/spec/v1"])
def test_search_goes_on_without_it_and_says_once_what_to_copy(folder, life, caplog, content):
    if content is not None:
        (folder / "reranker" / "model.safetensors").write_bytes(content)
    memory = Memory("ada")
    for query in ("cello", "ferry"):
        assert memory.search(query) == memory.search(query, rerank=False) != []
    (warning,) = caplog.messages
    assert str(folder / "reranker") in warning
    assert "huggingface.co/cross-encoder/ms-marco-MiniLM-L6-v2" in warning
