CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS messages (
    seq INTEGER PRIMARY KEY,          -- order of arrival
    key TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    id TEXT NOT NULL,
    time TEXT NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    speaker TEXT NOT NULL,
    channel TEXT NOT NULL,
    day TEXT NOT NULL,
    at REAL NOT NULL,                 -- seconds since the epoch
    file INTEGER,
    read INTEGER NOT NULL DEFAULT 0,  -- the live edition, once that has observed it
    draft INTEGER NOT NULL DEFAULT 0, -- the same for a rebuild's
    unreadable INTEGER NOT NULL DEFAULT 0,  -- in a language that the engine does not know
    sealed INTEGER NOT NULL DEFAULT 0,  -- forgotten in whole or in part: no import may change it
    former TEXT NOT NULL DEFAULT '',  -- hashes of texts that an edit replaced
    project TEXT NOT NULL DEFAULT '',
    written TEXT                      -- the time as the log gave it, while no time zone is known for it
);
CREATE INDEX IF NOT EXISTS messages_by_day ON messages (day);
CREATE INDEX IF NOT EXISTS messages_by_conversation ON messages (conversation, at);
CREATE INDEX IF NOT EXISTS messages_by_project ON messages (project, at) WHERE project != '';

CREATE TRIGGER IF NOT EXISTS unread AFTER UPDATE OF read ON messages WHEN new.read = 0
BEGIN UPDATE messages SET draft = 0 WHERE seq = new.seq; END;

CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS files_by_name ON files (name);

-- The engine's answers. A rebuild fills the next edition beside the live one; edition 0 is what people stated.
CREATE TABLE IF NOT EXISTS observations (
    edition INTEGER NOT NULL,
    id TEXT NOT NULL,
    message TEXT NOT NULL,
    day TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (id, edition)
);
CREATE INDEX IF NOT EXISTS observations_by_day ON observations (day);
CREATE TABLE IF NOT EXISTS resolutions (
    edition INTEGER NOT NULL,
    id TEXT NOT NULL,  -- of the observation
    engine TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (id, edition)
) WITHOUT ROWID;

-- Days whose messages or edits are not in git yet. The stamp rises with every change.
CREATE TABLE IF NOT EXISTS waiting (day TEXT PRIMARY KEY, stamp INTEGER NOT NULL, since REAL NOT NULL) WITHOUT ROWID;

-- Ledger rows, saved with the work that they describe and deleted once the ledger has them.
CREATE TABLE IF NOT EXISTS outbox (n INTEGER PRIMARY KEY AUTOINCREMENT, ledger TEXT NOT NULL, body TEXT NOT NULL)
