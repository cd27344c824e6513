"""Settings of a home (`nightfold.toml`, overridden by `NIGHTFOLD_*`) and of one user."""

import os
import re
import tomllib
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from nightfold.errors import InputError


def explain(error: ValidationError) -> str:
    """What is wrong with which field, without the value: that may be somebody's words or a secret."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".lstrip(": ")
        for fault in error.errors()
    )


def checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError("not a time zone; use a name such as Europe/Oslo") from None
    return name


def _bucket(key: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", key):
        raise ValueError("a bucket's key is up to 40 lower-case letters, digits and hyphens")
    return key


Zone = Annotated[str, AfterValidator(checked_zone)]
DateOrder = Literal["dmy", "mdy"]
Short = Annotated[str, Field(max_length=500)]


class Price(BaseModel):
    """Of a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)

    def of(self, prompt: float, completion: float, cached: float = 0, written: float = 0) -> float:
        """The prompt's tokens include those that were read from the cache, and those written to it."""
        read = self.input if self.cached is None else self.cached
        write = CACHE_WRITE_RATE * self.input if self.cache_write is None else self.cache_write
        plain = max(0, prompt - cached - written)
        return (plain * self.input + cached * read + written * write + completion * self.output) / 1e6


CACHE_WRITE_RATE = 1.25  # of the input price
MODEL, MODEL_PRICE = "gpt-6-luna", Price(input=0.1, cached=0.01, output=0.5)
UNPRICED = Price(input=2.5, output=15)  # dear, so that the caps still protect whoever names no price


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NIGHTFOLD_", frozen=True)

    engine: Literal["embedded", "openai"] = "embedded"
    model: str = MODEL
    encoder: Path | None = None
    profile_tokens: int = Field(2000, ge=200)
    index_tokens: int = Field(500, ge=150)

    prices: dict[str, Price] = {}  # by model
    currency: str = "USD"  # of the prices
    daily_cap: float = Field(20, ge=0)
    user_daily_cap: float = Field(2, ge=0)
    concurrency: int = Field(8, ge=1, le=256)
    reasoning_effort: str | None = None
    call_seconds: float = Field(300, gt=0)
    call_retries: int = Field(4, ge=0, le=100)

    schedule: str = "0 3 * * *"
    sensor_seconds: PositiveInt = 30
    workers: PositiveInt | None = None
    attempts: PositiveInt = 4
    retry_seconds: int = Field(300, ge=0)
    lag_hours: PositiveInt = 26
    forget_days: int = Field(7, ge=0)
    backlog: int = Field(14, ge=0)
    gather_seconds: int = Field(600, ge=0)
    webhook: str | None = None
    dagster_url: str = "http://127.0.0.1:3000"
    browser_url: str = "http://127.0.0.1:8377"
    keep_runs_days: PositiveInt | None = None

    source: str | None = Field(None, repr=False)
    source_table: str | None = None
    source_query: str | None = None
    source_columns: dict[str, str] = {}
    source_seconds: PositiveInt = 900

    broker: str | None = Field(None, pattern="^rediss?://", repr=False)
    postgres: str | None = Field(None, pattern="^postgresql://", repr=False)
    cluster_shards: PositiveInt = 64
    step_seconds: PositiveInt = 900

    @model_validator(mode="after")
    def _shared_storage(self) -> "Settings":
        if self.broker and not self.postgres:
            raise ValueError("`broker` needs `postgres`, because machines cannot share Dagster's SQLite files")
        return self

    @property
    def paid(self) -> bool:
        return self.engine != "embedded"

    @property
    def engine_name(self) -> str:
        return f"{self.engine}/{self.model}" if self.paid else self.engine

    @property
    def price(self) -> Price:
        return self.prices.get(self.model, MODEL_PRICE if self.model == MODEL else UNPRICED)

    @property
    def effort(self) -> str | None:
        """Models that do not reason refuse the parameter, so it has a default for the default model only."""
        return "low" if self.reasoning_effort is None and self.model == MODEL else self.reasoning_effort

    @property
    def processes(self) -> int:
        """One more than the cores: each waits for the disk at times, and a few large users rarely divide evenly."""
        return self.workers or (os.cpu_count() or 1) + 1

    @property
    def shards(self) -> int:
        """A paid engine waits on its API, not on cores, and one process keeps its concurrency limit exact."""
        return self.cluster_shards if self.broker else 1 if self.paid else self.processes

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @classmethod
    def load(cls, file: Path) -> "Settings":
        try:
            return cls(**(tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}))
        except ValidationError as error:
            raise InputError(f"bad setting in {file} or a NIGHTFOLD_ variable: {explain(error)}") from None
        except SettingsError:
            raise InputError("NIGHTFOLD_PRICES or NIGHTFOLD_SOURCE_COLUMNS is not valid JSON") from None
        except ValueError as error:
            raise InputError(f"{file} is not valid TOML: {error}") from None


class UserSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Short = ""
    email: Short = ""
    zones: tuple[tuple[datetime, Zone], ...] = ()  # each with the moment it was set, oldest first
    buckets: dict[Annotated[str, AfterValidator(_bucket)], Short] = {}
    # Answers to what an export cannot say, kept so that the inbox works unattended.
    me: tuple[Short, ...] = ()
    date_order: DateOrder | None = None

    @property
    def timezone(self) -> str | None:
        return self.zones[-1][1] if self.zones else None

    def zone_at(self, time: datetime) -> tzinfo | None:
        """A change of zone applies from then on; the first zone also covers all that came before."""
        moment = time if time.tzinfo else time.replace(tzinfo=UTC)
        names = [name for n, (since, name) in enumerate(self.zones) if n == 0 or since <= moment]
        return ZoneInfo(names[-1]) if names else None
