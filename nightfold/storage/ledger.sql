-- The ledger's files. They hold opaque keys and numbers, never anybody's words.
CREATE TABLE stage_rows (
    id TEXT, "at" TIMESTAMPTZ, run TEXT, user_key TEXT, day DATE, stage TEXT, seconds DOUBLE,
    messages INT, observations INT, rejected INT, unreadable INT
);
CREATE TABLE call_rows (
    id TEXT, "at" TIMESTAMPTZ, run TEXT, user_key TEXT, day DATE, stage TEXT, model TEXT, ok BOOL, seconds DOUBLE,
    prompt_tokens BIGINT, cached_tokens BIGINT, completion_tokens BIGINT, cost DOUBLE
);
-- Forgetting replaces a user's git history, and starts a new epoch. A day that changed no file has a row without a commit.
CREATE TABLE commit_rows (
    id TEXT, "at" TIMESTAMPTZ, run TEXT, user_key TEXT, day DATE, epoch BIGINT, "commit" TEXT, messages INT,
    added INT, replaced INT, ended INT, expired INT, files INT, profile_tokens INT,
    stored INT, conversations INT, net INT, workstreams_opened INT, workstreams_completed INT, tasks_opened INT,
    tasks_done INT, timeline_files INT
);
CREATE TABLE lineage_rows (
    id TEXT, "at" TIMESTAMPTZ, run TEXT, user_key TEXT, day DATE, epoch BIGINT, "commit" TEXT, observation TEXT,
    file_key INT, message_key TEXT, fact TEXT, note_key TEXT, gone BOOL
)
