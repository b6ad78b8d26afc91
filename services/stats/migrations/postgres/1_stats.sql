-- A row sums up the interval of `step` seconds that begins at the Unix time `start`.
CREATE TABLE stats_calls (
    step BIGINT NOT NULL,
    start BIGINT NOT NULL,
    tool TEXT NOT NULL,
    errors BIGINT NOT NULL,
    tokens_saved BIGINT NOT NULL,
    -- A histogram, which also counts the calls.
    durations BYTEA NOT NULL,
    PRIMARY KEY (step, start, tool)
);

CREATE TABLE stats_drops (
    step BIGINT NOT NULL,
    start BIGINT NOT NULL,
    records BIGINT NOT NULL,
    PRIMARY KEY (step, start)
);
