import pytest

from nightfold import Memory
from nightfold.forget.erase import forget
from nightfold.forget.plan import Selection
from nightfold.ingest.formats.files import EXPORT_MARK


@pytest.fixture
def out(say, run, tmp_path):
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say("2025-03-02", "Renew the passport. {kind=task; about=passport}")
    run()
    return tmp_path / "workspace"


def test_export_writes_two_marked_layers_and_a_repeat_writes_nothing(out, cli):
    cli("export", "ada", out)
    texts = {file.relative_to(out).as_posix(): file.read_text() for file in out.rglob("*.md")}
    assert texts.keys() == {"MEMORY.md", "memory/2025-03-01.md", "memory/2025-03-02.md"}
    assert all(EXPORT_MARK in text.splitlines() for text in texts.values())
    assert all("passport" in texts[name] for name in ("MEMORY.md", "memory/2025-03-02.md"))
    assert "0 written, 3 unchanged" in cli("export", "ada", out).stdout


def test_files_that_others_wrote_or_edited_stay_and_the_rest_is_updated(out, cli, say, run):
    cli("export", "ada", out)
    edited, foreign = out / "memory/2025-03-01.md", out / "memory/2025-03-03.md"
    edited.write_text(mine := edited.read_text() + "- My own line.\n")
    foreign.write_text("")
    say("2025-03-03", "Lives in Bergen. {about=city; topic=city}")
    run()
    errors = cli("export", "ada", out, code=1).stderr
    assert (edited.read_text(), foreign.read_text()) == (mine, "")
    assert all(file.name in errors for file in (edited, foreign))
    assert "Bergen" in (out / "MEMORY.md").read_text()


def test_another_users_export_is_not_overwritten(out, cli, say):
    cli("export", "ada", out)
    say("2025-03-01", "Hello.", user="bob")
    cli("export", "bob", out, code=1)
    assert len([file for file in out.rglob("*.md") if "Oslo" in file.read_text()]) == 2


def test_a_forgotten_day_leaves_the_export(out, cli):
    cli("export", "ada", out)
    forget(Memory("ada").user, Selection(conversations=["2025-03-01"]))
    cli("export", "ada", out)
    assert not any("Oslo" in file.read_text() for file in out.rglob("*.md"))


def test_export_into_the_users_own_repo_is_refused(out, cli):
    assert "somewhere else" in cli("export", "ada", Memory("ada").path, code=1).stderr
