"""Looks at users' repos, and at all the bytes of a home, from outside."""

import sqlite3
import subprocess

import duckdb


def git(repo, *arguments):
    who = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    return subprocess.run(["git", "-C", repo, *who, *arguments], check=True, capture_output=True, text=True).stdout


def files(repo):
    """The files at HEAD, which the work tree must equal."""
    assert git(repo, "status", "--porcelain") == ""
    return {path: (repo / path).read_text() for path in git(repo, "ls-files", "-z").split("\0")[:-1]}


def notes(repo):
    return {path: text for path, text in files(repo).items() if path.endswith(".md")}


def subjects(repo):
    return git(repo, "log", "--reverse", "--format=%s").splitlines()


def places_holding(word, folder):
    """Every file outside the inbox whose name or bytes hold the word, with tables and git objects unpacked."""
    found = set()
    for path in (path for path in folder.rglob("*") if "inbox" not in path.relative_to(folder).parts):
        content = str(path.relative_to(folder)).encode()
        if path.name == ".git":
            dump = ["git", "--git-dir", path, "cat-file", "--batch-all-objects", "--batch"]
            content += subprocess.run(dump, check=True, capture_output=True).stdout
        elif path.suffix == ".parquet":
            content += repr(duckdb.read_parquet(str(path)).select("COLUMNS(*)::TEXT").fetchall()).encode()
        elif path.suffix in (".sqlite", ".db"):
            content += "".join(sqlite3.connect(path).iterdump()).encode()
        if word.lower().encode() in (content + (path.read_bytes() if path.is_file() else b"")).lower():
            found.add(str(path.relative_to(folder)))
    return found
