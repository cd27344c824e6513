"""The row about reading, through each interface."""

import asyncio
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpora
from mcp import ClientSession, StdioServerParameters, stdio_client

from nightfold import Memory
from nightfold.admin import tokens
from nightfold.storage.home import Home
from timing.bench import NIGHTFOLD, Bench, command, fold, serving, timed
from timing.volume import load_quarterly

Asked = dict[str, list[dict[str, str]]]  # the arguments of each call, by the name of the read
Seconds = dict[str, float]  # the median, by the name of the read
COMMANDS = 5  # calls of each read through the command line


def _medians(asked: Asked, call: Callable[[str, dict[str, str]], object]) -> Seconds:
    return {
        read: median(timed(partial(call, read, arguments)).wall for arguments in calls) for read, calls in asked.items()
    }


def _python(home: Home, user: str, asked: Asked) -> Seconds:
    with closing(Memory(user, home)) as memory:
        return _medians(asked, lambda read, arguments: getattr(memory, read)(**arguments))


def _command_line(home: Home, user: str, asked: Asked) -> Seconds:
    return {
        read: median(command(home, read, user, *arguments.values()).wall for arguments in calls[:COMMANDS])
        for read, calls in asked.items()
    }


def _http(home: Home, user: str, asked: Asked) -> Seconds:
    secret, _ = tokens.issue(home, home.user(user), "benchmark")
    headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}

    def call(read: str, arguments: dict[str, str]) -> None:
        connection.request("POST", f"/v1/tools/{read}", json.dumps(arguments).encode(), headers)
        body = (reply := connection.getresponse()).read()
        assert reply.status == 200, body

    with serving(home, "serve") as (port, _), closing(HTTPConnection("127.0.0.1", port)) as connection:
        return _medians(asked, call)


def _mcp(home: Home, user: str, asked: Asked) -> Seconds:
    async def call(session: ClientSession, read: str, arguments: dict[str, str]) -> float:
        start = time.perf_counter()
        result = await session.call_tool(read, arguments)
        assert not result.is_error, result
        return time.perf_counter() - start

    async def converse() -> Seconds:
        server = StdioServerParameters(
            command=str(NIGHTFOLD), args=["mcp", user, "--all-tools", "--home", str(home.path)], env=dict(os.environ)
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return {read: median([await call(session, read, one) for one in calls]) for read, calls in asked.items()}

    return asyncio.run(converse())


def _add(home: Home, user: str, texts: Sequence[str]) -> float:
    """It adds to a copy, so that later rows find the memory as it was."""
    with TemporaryDirectory(dir=home.path.parent) as folder:
        shutil.copy(home.path / "home.json", folder)
        shutil.copytree(own := home.user(user).path, Path(folder) / own.relative_to(home.path))
        with Memory(user, folder) as memory:
            return median(timed(partial(memory.add, text)).wall for text in texts)


def _table(home: Home, user: str, queries: Sequence[str]) -> Iterator[tuple[str, Seconds]]:
    """No query comes twice, so no cache of queries can help."""
    asked: Asked = {"search": [{"query": q} for q in queries[::2]], "context": [{"query": q} for q in queries[1::2]]}
    asked |= {read: [{}] * 20 for read in ("facts", "todos")}
    for name, face in {"Python": _python, "MCP": _mcp, "HTTP": _http, "command line": _command_line}.items():
        yield name, face(home, user, asked)


def reads(bench: Bench) -> Iterator[str]:
    """The median time of the main reads through each interface, and of search against mem0's."""
    chat, small, large = next(corpora.locomo(bench.data)), bench.home("locomo"), bench.home("quarterly")
    bench.feed(small, chat.lines)
    fold(small)
    if not large.keys():  # `throughput` leaves it behind
        load_quarterly(bench)
    person = bench.quarterly[0]
    said = [line.text for line in person.lines if line.role == "user" and line.text.endswith("?")]
    sizes = [
        (small, chat.user, [text for text, _ in chat.questions]),
        (large, person.user, list(dict.fromkeys(said))[:200]),
    ]
    for home, user, queries in sizes:
        with home.user(user).store() as store:
            yield f"a user with {store.count_messages():,} messages"
        for name, seconds in _table(home, user, queries):
            yield f"  {name:13}" + "".join(f"{read:>9} {taken * 1000:6.1f} ms" for read, taken in seconds.items())
        yield f"  add, in Python {_add(home, user, queries) * 1000:.1f} ms"
        with closing(Memory(user, home)) as memory:
            fast = median(timed(partial(memory.search, query, rerank=False)).wall for query in queries)
        yield f"  Python, search with rerank=False {fast * 1000:.1f} ms"
        if bench.mem0 and home is small:
            theirs = bench.peer(chat)["search"]
            yield f"  mem0 searches in {theirs * 1000:.1f} ms, embedder aside: {theirs / fast:.1f}x rerank=False"
