"""Asset checks. The first five cover every file that the run wrote; `nightfold doctor` applies them to all files."""

from collections.abc import Iterator

import dagster as dg

from nightfold.admin.status import lag_hours
from nightfold.assets.figures import failed_users
from nightfold.consolidate.run import Report
from nightfold.storage.home import Home

_OF_FILES = [
    dg.AssetCheckSpec(
        "evidence_resolves", asset="observations", description="Every quote stands in the stored message that it cites."
    ),
    dg.AssetCheckSpec(
        "links_resolve", asset="knowledge", description="Every link in a note leads to a file in the same commit."
    ),
    dg.AssetCheckSpec(
        "frontmatter_validates", asset="knowledge", description="Every note's frontmatter parses and has its fields."
    ),
    dg.AssetCheckSpec(
        "budgets_hold", asset="profile", description="PROFILE.md and MEMORY.md are within their token budgets."
    ),
    dg.AssetCheckSpec(
        "no_secrets", asset="digests", description="No statement or digest line matches a secret's pattern."
    ),
]
_KEEPS_UP = dg.AssetCheckSpec(
    "keeps_up", asset="conversations", description="No user-day has waited for longer than `lag_hours`."
)
_USERS = dg.AssetCheckSpec("users_consolidate", asset="profile", description="No user is failing or parked.")
SPECS = [*_OF_FILES, _KEEPS_UP, _USERS]


def results(home: Home, report: Report) -> Iterator[dg.AssetCheckResult]:
    def result(
        spec: dg.AssetCheckSpec, passed: bool, **metadata: float | str | dg.TableMetadataValue
    ) -> dg.AssetCheckResult:
        return dg.AssetCheckResult(passed=passed, asset_key=spec.asset_key, check_name=spec.name, metadata=metadata)

    for spec in _OF_FILES:
        yield result(spec, not report.faults[spec.name], files=report.faults[spec.name], details="nightfold doctor")
    lag = lag_hours(home)
    yield result(_KEEPS_UP, lag <= home.settings.lag_hours, hours=round(lag, 1), details="nightfold status")
    failing = {*report.failed, *(key for key, failure in home.pending.failures().items() if failure.attempts)}
    yield result(_USERS, not failing, failing=len(failing), users=failed_users(home, sorted(failing)))
    if report.failed or report.faults:
        raise dg.Failure(
            f"{len(report.failed)} users failed and {report.faults.total()} files failed a check. "
            "`nightfold status` and `nightfold doctor` name them.",
            allow_retries=False,
        )
