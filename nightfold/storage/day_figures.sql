WITH days AS (FROM user_days WHERE day BETWEEN $first AND $last)
SELECT * FROM (
    SELECT day, count(*) FILTER (commits > 0) AS users,
        sum(COLUMNS('^(commits|conversations|added|replaced|ended|expired|net|timeline_files|(workstreams|tasks)_.*)$')),
        sum(profile_tokens) AS profile_tokens, max(profile_tokens) AS largest_profile_tokens,
        arg_max((user_key, messages, prompt_tokens + completion_tokens, cost, seconds), (cost, seconds), $costliest) AS costliest
    FROM days GROUP BY day
) FULL JOIN (
    -- For each stage, a struct of its figures.
    SELECT day, map(list(stage), list(figures)) AS stages FROM (
        SELECT day, stage, struct_pack(
            observations := sum(observations), rejected := sum(rejected), unreadable := sum(unreadable),
            calls := sum(calls), prompt_tokens := sum(prompt_tokens), cached_tokens := sum(cached_tokens),
            completion_tokens := sum(completion_tokens), cost := sum(cost), seconds := sum(seconds)
        ) AS figures
        FROM metrics WHERE day BETWEEN $first AND $last GROUP BY day, stage
    ) GROUP BY day
) USING (day)
