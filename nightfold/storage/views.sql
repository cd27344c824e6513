-- A row can be written twice after a crash, so each view keeps one row for each id.
-- user_id(), file_name(), message_name() and note_path() look words up in the users' folders.

CREATE VIEW calls AS
SELECT user_id(user_key) AS "user", * EXCLUDE (id) FROM (SELECT DISTINCT * FROM call_rows);
COMMENT ON VIEW calls IS 'One row per request to a paid model, failed ones included, with the API''s own token counts.';

CREATE VIEW epochs AS SELECT user_key, max(epoch) AS epoch FROM commit_rows GROUP BY ALL;

-- Rows of 0.1.0, and those that `doctor` makes again, lack some figures.
CREATE VIEW current_commit_rows AS
SELECT * REPLACE (coalesce(stored, messages) AS stored, coalesce(net, added - replaced - ended - expired) AS net)
FROM (SELECT DISTINCT * FROM commit_rows) SEMI JOIN epochs USING (user_key, epoch);

CREATE VIEW commits AS
SELECT user_id(user_key) AS "user", * EXCLUDE (id, epoch, stored)
FROM current_commit_rows WHERE "commit" IS NOT NULL;
COMMENT ON VIEW commits IS 'One row per commit: its user, day and Dagster run, the facts it changed and the profile''s size.';

CREATE VIEW metrics AS
SELECT user_id(user_key) AS "user", user_key, day, stage,
    coalesce(sum(seconds), 0) AS seconds,
    coalesce(sum(messages), 0)::BIGINT AS messages, coalesce(sum(observations), 0)::BIGINT AS observations,
    coalesce(sum(rejected), 0)::BIGINT AS rejected, coalesce(sum(unreadable), 0)::BIGINT AS unreadable,
    count(model) AS calls, coalesce(sum(prompt_tokens), 0)::BIGINT AS prompt_tokens,
    coalesce(sum(cached_tokens), 0)::BIGINT AS cached_tokens,
    coalesce(sum(completion_tokens), 0)::BIGINT AS completion_tokens, coalesce(sum(cost), 0) AS cost,
    arg_max(profile_tokens, "at") AS profile_tokens
FROM (
    SELECT DISTINCT * FROM stage_rows
    UNION ALL BY NAME SELECT * EXCLUDE ("user", seconds) FROM calls
    UNION ALL BY NAME SELECT user_key, day, "at", 'render' AS stage, profile_tokens FROM commits
) GROUP BY user_key, day, stage;
COMMENT ON VIEW metrics IS 'One row per user, day and stage (observe, reconcile, render): time, calls, tokens, cost.';

CREATE VIEW lineage AS
SELECT user_id(user_key) AS "user", day, file_name(user_key, file_key) AS source_file,
    message_name(user_key, message_key, 'conversation') AS conversation,
    message_name(user_key, message_key, 'id') AS message,
    observation, fact, note_path(user_key, note_key) AS note, "commit", run, user_key
FROM (
    SELECT user_key, observation, arg_max(day, "at") AS day, any_value(file_key) AS file_key,
        any_value(message_key) AS message_key, arg_max_null(fact, "at") AS fact, arg_max_null(note_key, "at") AS note_key,
        arg_min("commit", "at") AS "commit", arg_min(run, "at") AS run, arg_max(gone, "at") AS gone
    FROM lineage_rows SEMI JOIN epochs USING (user_key, epoch) GROUP BY user_key, observation
) WHERE NOT gone;
COMMENT ON VIEW lineage IS 'One row per observation: source file, message, fact, note, and the commit and run that first held it.';

CREATE VIEW user_days AS
SELECT user_id(user_key) AS "user", * FROM (
    SELECT user_key, day, sum(seconds) AS seconds, sum(observations)::BIGINT AS observations,
        sum(rejected)::BIGINT AS rejected, sum(calls)::BIGINT AS calls, sum(prompt_tokens)::BIGINT AS prompt_tokens,
        sum(cached_tokens)::BIGINT AS cached_tokens, sum(completion_tokens)::BIGINT AS completion_tokens, sum(cost) AS cost
    FROM metrics GROUP BY ALL
) FULL JOIN (
    SELECT user_key, day, arg_max(messages, "at") AS messages, count(*) AS commits, sum(added)::BIGINT AS added,
        sum(replaced)::BIGINT AS replaced, sum(ended)::BIGINT AS ended, sum(expired)::BIGINT AS expired,
        sum(net)::BIGINT AS net, arg_max(conversations, "at") AS conversations,
        sum(workstreams_opened)::BIGINT AS workstreams_opened, sum(workstreams_completed)::BIGINT AS workstreams_completed,
        sum(tasks_opened)::BIGINT AS tasks_opened, sum(tasks_done)::BIGINT AS tasks_done,
        sum(timeline_files)::BIGINT AS timeline_files, arg_max(profile_tokens, "at") AS profile_tokens
    FROM commits GROUP BY ALL
) USING (user_key, day);
COMMENT ON VIEW user_days IS 'One row per user and day: everything that the day changed and cost, over all its runs.'
