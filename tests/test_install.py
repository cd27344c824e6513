"""nightfold as it is installed outside a checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from repos import git

ROOT = Path(__file__).resolve().parent.parent


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments)], check=True, capture_output=True)


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_as_one_package_and_the_demo_runs(tmp_path, source):
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        git(tmp_path, "clone", "--quiet", ROOT, "clone")
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "clone")
        shutil.rmtree(tmp_path / "clone")
        (wanted,) = tmp_path.glob("*.whl")
    venv.create(folder := tmp_path / "venv", symlinks=True)
    pip("--python", folder / "bin/python", "install", "--no-deps", wanted)
    (packages,) = folder.glob("lib/*/site-packages")
    assert [path.name for path in packages.iterdir() if path.suffix != ".dist-info"] == ["nightfold"]
    # The dependencies are borrowed from this environment. Its .pth files are not read, so the checkout is not.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    demo = [folder / "bin/nightfold", "demo", "--home", tmp_path / "demo"]
    shown = subprocess.run(
        demo, cwd=tmp_path, check=True, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ""}
    )
    assert "states: “We moved to Bergen" in shown.stdout
    assert re.search(r"has a project: workstreams/\S*bathroom", shown.stdout)


def test_reading_loads_neither_dagster_nor_an_engine(say, run):
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    run()
    script = """if True:
        import sys
        from nightfold import Memory
        from nightfold.interfaces.cli import main
        assert "Oslo" in Memory("ada").context("where do I live?")
        main(["search", "ada", "Oslo"], standalone_mode=False)
        assert not {"dagster", "openai", "nightfold.engines", "torch", "duckdb"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
