import pytest

from nightfold import InputError
from nightfold.settings import Settings


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "nightfold.toml").write_text("workers = 2\nattempts = 9\nprices.a = {input = 1, output = 2}\n")
    return path


def test_variables_override_the_file_and_add_to_its_prices(file, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_WORKERS", "5")
    monkeypatch.setenv("NIGHTFOLD_PRICES", '{"b": {"input": 3, "output": 4}}')
    settings = Settings.load(file)
    assert (settings.workers, settings.attempts, sorted(settings.prices)) == (5, 9, ["a", "b"])


@pytest.mark.parametrize(("name", "cause"), [("WORKERS", "workers"), ("PRICES", "NIGHTFOLD_PRICES")])
def test_a_bad_variable_is_named(file, monkeypatch, name, cause):
    monkeypatch.setenv(f"NIGHTFOLD_{name}", "many")
    with pytest.raises(InputError, match=cause):
        Settings.load(file)


def test_a_misspelt_setting_is_refused(file):
    file.write_text("wrokers = 2\n")
    with pytest.raises(InputError, match="wrokers"):
        Settings.load(file)
