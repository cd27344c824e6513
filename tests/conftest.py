import os

import pytest
from click.testing import CliRunner

from nightfold.cli import main
from nightfold.storage.home import Home


@pytest.fixture(autouse=True)
def _own_environment(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("NIGHTFOLD_", "OPENAI_", "DAGSTER_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NIGHTFOLD_HOME", str(tmp_path / "home"))


@pytest.fixture
def home():
    return Home()


@pytest.fixture
def cli():
    """Runs a command in this process, and checks its exit code."""

    def invoke(*arguments, code=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return invoke
