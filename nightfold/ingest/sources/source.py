"""Says where logs are. Its URL may hold a password, so everything else goes by its name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from nightfold.errors import InputError
from nightfold.ingest.formats.native import check_mapping
from nightfold.settings import Settings


@dataclass(frozen=True)
class LogSource:
    """`url` is a SQLAlchemy URL with a `table` or a `query`, or else `s3://bucket/prefix` or a path.

    `columns` gives, for fields of the native log, the columns that hold them: {"text": "body"}.
    """

    url: str = field(repr=False)
    table: str | None = None
    query: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_mapping(self.columns)
        if not self.is_database:
            if self.table or self.query:
                raise InputError("a table or a query needs the URL of a database")
            if self.scheme == "s3" and ":" in self.url.split("/")[2]:
                raise InputError("an s3:// URL takes no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        elif "@" in self.url.partition("?")[2] or self.url.count("@") > 1:
            raise InputError("write @ and ? inside the URL's password or options as %40 and %3F")
        elif bool(self.table) == bool(self.query):
            raise InputError(f"{self.name} needs either a table or a query")

    @classmethod
    def of(cls, settings: Settings) -> "LogSource | None":
        if not settings.source:
            return None
        return cls(settings.source, settings.source_table, settings.source_query, settings.source_columns)

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower() if "://" in self.url else "file"

    @property
    def is_database(self) -> bool:
        return self.scheme not in ("s3", "file")

    @property
    def name(self) -> str:
        """Without the account, the password and the options."""
        if not self.is_database:
            return self.url
        place = self.url.partition("://")[2].rpartition("@")[2].partition("?")[0]
        return f"{self.scheme}://{place}" + (f" ({self.table})" if self.table else "")

    def without_password(self, text: str) -> str:
        """For a driver's error, which may repeat what it was given."""
        address, _, options = self.url.partition("://")[2].partition("?")
        password = address.rpartition("@")[0].partition(":")[2]
        secrets = [password, unquote(password), options, *(value for _, value in parse_qsl(options))]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text
