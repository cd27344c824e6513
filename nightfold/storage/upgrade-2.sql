-- A store of format 1 becomes one of format 2.
ALTER TABLE messages ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN written TEXT;
CREATE INDEX messages_by_project ON messages (project, at) WHERE project != '';
ALTER TABLE waiting ADD COLUMN since REAL NOT NULL DEFAULT 0;
CREATE TABLE IF NOT EXISTS resolutions (
    edition INTEGER NOT NULL,
    id TEXT NOT NULL,  -- of the observation
    engine TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (id, edition)
) WITHOUT ROWID;
DROP TABLE verdicts;
UPDATE meta SET name = 'foreign files' WHERE name = 'strays';
DELETE FROM meta WHERE name = 'failure' OR name LIKE 'prose %';
PRAGMA user_version = 2
