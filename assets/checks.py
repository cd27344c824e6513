"""Asset checks. Each tells how the home stands now, so it stays red for as long as its cause lasts."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import dagster as dg

from nightfold.admin.status import lag_hours
from nightfold.assets.holdups import describe, describe_unreadable, users_table
from nightfold.consolidate.scope import backlog
from nightfold.ingest import inbox
from nightfold.ingest.sources.incremental import source_failure
from nightfold.pipelines.deployment import Deployment
from nightfold.storage.home import Home
from nightfold.storage.pending import Failure

# Each check's asset and description. These run on every commit before it lands, and stop it.
_OF_COMMITS = {
    "evidence_resolves": (
        "knowledge",
        "Each observation that a commit adds has its quote in the message that it cites.",
    ),
    "links_resolve": ("knowledge", "Each link in the notes that a commit writes leads to a file of that commit."),
    "frontmatter_validates": ("knowledge", "Each note that a commit writes has frontmatter that parses."),
    "budgets_hold": ("profile", "PROFILE.md and MEMORY.md, when a commit writes them, are within their token budgets."),
    "no_secrets": ("digests", "No statement that a commit adds matches a secret's pattern."),
}
_CHECKS = _OF_COMMITS | {
    "logs_readable": ("conversations", "Every file in the inbox, and the source, could be read in full."),
    "users_consolidate": ("profile", "No user is failing or parked, and the engine is not halted."),
    "nobody_waits": ("profile", "No user waits for a spending cap to lift, and no old days wait for a backfill."),
    "keeps_up": ("profile", "Memory is fresh: no user-day has waited for longer than `lag_hours`."),
}


def specs(deployment: Deployment, assets: Collection[str]) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=deployment.key(asset), description=description)
        for name, (asset, description) in _CHECKS.items()
        if asset in assets
    ]


def _evaluation(deployment: Deployment, name: str, fault: str, **metadata: Any) -> dg.AssetCheckEvaluation:
    severity = dg.AssetCheckSeverity.WARN if name == "nobody_waits" else dg.AssetCheckSeverity.ERROR
    key = deployment.key(_CHECKS[name][0])
    return dg.AssetCheckEvaluation(key, name, not fault, metadata, severity=severity, description=fault or None)


def logs_readable(deployment: Deployment, home: Home) -> dg.AssetCheckEvaluation:
    source = source_failure(home)
    logs = [*inbox.generic_failures(home), *([(source.key, source.generic)] if source else [])]
    return _evaluation(deployment, "logs_readable", describe_unreadable(logs) if logs else "", unreadable=len(logs))


def of_memory(deployment: Deployment, home: Home) -> Iterator[dg.AssetCheckEvaluation]:
    def of_users(name: str, users: Mapping[str, Failure], *more: str | None) -> dg.AssetCheckEvaluation:
        listed = {"waiting": users_table(home, users)} if users else {}
        fault = " ".join(filter(None, [describe(users), *more]))
        return _evaluation(deployment, name, fault, users=len(users), **listed)

    failures = home.pending.failures()
    for name in _OF_COMMITS:
        yield of_users(name, {key: failure for key, failure in failures.items() if name in failure.checks})
    yield of_users("users_consolidate", {key: f for key, f in failures.items() if f.attempts}, home.pending.halted())
    old = backlog(home, home.pending.due()) if home.settings.paid else 0
    capped = {key: failure for key, failure in failures.items() if not failure.attempts}
    yield of_users("nobody_waits", capped, f"{old} old user-days wait for a backfill." if old else None)
    lag = lag_hours(home)
    late = f"Work has waited for {lag:.0f} hours." if lag > home.settings.lag_hours else ""
    yield _evaluation(deployment, "keeps_up", late, hours=round(lag, 1))


def evaluate(deployment: Deployment, home: Home) -> list[dg.AssetCheckEvaluation]:
    return [logs_readable(deployment, home), *of_memory(deployment, home)]


def results(evaluations: Iterable[dg.AssetCheckEvaluation]) -> Iterator[dg.AssetCheckResult]:
    """As the step that declares them must yield them."""
    for found in evaluations:
        yield dg.AssetCheckResult(
            passed=found.passed,
            asset_key=found.asset_key,
            check_name=found.check_name,
            metadata=found.metadata,
            severity=found.severity,
            description=found.description,
        )
