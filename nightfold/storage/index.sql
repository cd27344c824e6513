CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS observations (
    id TEXT PRIMARY KEY,
    day TEXT NOT NULL,
    position INTEGER NOT NULL,
    kind TEXT NOT NULL,
    mention TEXT,     -- for a subject other than the user: what tells one mention from another
    workstream TEXT,  -- its slug
    closes INTEGER NOT NULL,
    fact TEXT,
    withheld TEXT,
    vector BLOB NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS observations_by_day ON observations (day, position);
CREATE INDEX IF NOT EXISTS observations_of_others ON observations (mention, day, position) WHERE mention IS NOT NULL;
CREATE INDEX IF NOT EXISTS observations_by_workstream ON observations (workstream, day, position) WHERE workstream IS NOT NULL;
CREATE INDEX IF NOT EXISTS observations_asking ON observations (day, position) WHERE kind = 'forget';
CREATE INDEX IF NOT EXISTS observations_withheld ON observations (withheld) WHERE withheld IS NOT NULL;

-- The engine's verdicts, and people's own.
CREATE TABLE IF NOT EXISTS links (
    later TEXT NOT NULL,
    rank INTEGER NOT NULL,
    earlier TEXT NOT NULL,
    relation TEXT NOT NULL,
    PRIMARY KEY (later, rank)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS links_by_earlier ON links (earlier);

CREATE TABLE IF NOT EXISTS days (day TEXT PRIMARY KEY, title TEXT NOT NULL, digests TEXT NOT NULL);

CREATE TABLE IF NOT EXISTS workstreams (slug TEXT PRIMARY KEY, name TEXT NOT NULL, active TEXT NOT NULL, closed TEXT) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS facts (
    id TEXT PRIMARY KEY,
    note TEXT NOT NULL,
    path TEXT NOT NULL,
    entity TEXT,      -- the note of whom it is about, and that of its workstream: they list it too
    workstream TEXT,
    since TEXT NOT NULL,
    position INTEGER NOT NULL,
    until TEXT,
    expires TEXT,
    in_hand INTEGER NOT NULL,  -- an open task, a plan or a passing state
    section TEXT,     -- this and the next: its place in the profile
    rank INTEGER,
    traits TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS facts_by_note ON facts (note, since, position, id, until, path);
CREATE INDEX IF NOT EXISTS facts_by_entity ON facts (entity, since, position) WHERE entity IS NOT NULL;
CREATE INDEX IF NOT EXISTS facts_by_workstream ON facts (workstream, since, position) WHERE workstream IS NOT NULL;
CREATE INDEX IF NOT EXISTS facts_by_since ON facts (since);
CREATE INDEX IF NOT EXISTS facts_by_until ON facts (until) WHERE until IS NOT NULL;
CREATE INDEX IF NOT EXISTS facts_expiring ON facts (expires) WHERE expires IS NOT NULL AND until IS NULL;
CREATE INDEX IF NOT EXISTS facts_in_hand ON facts (since) WHERE in_hand;
CREATE INDEX IF NOT EXISTS facts_of_project ON facts (json_extract(body, '$.project'), since) WHERE until IS NULL;
CREATE INDEX IF NOT EXISTS facts_in_profile ON facts (section, rank, since DESC, position DESC) WHERE until IS NULL;

CREATE TABLE IF NOT EXISTS notes (note TEXT PRIMARY KEY, current INTEGER NOT NULL) WITHOUT ROWID;

-- Every file at the commit. `owner` is the note, day or period that it was rendered for.
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, owner TEXT NOT NULL, hash TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_owner ON files (owner)
