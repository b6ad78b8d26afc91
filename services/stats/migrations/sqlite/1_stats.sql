-- A row sums up the interval of `step` seconds that begins at the Unix time `start`.
CREATE TABLE stats_calls (
    step INTEGER NOT NULL,
    start INTEGER NOT NULL,
    tool TEXT NOT NULL,
    errors INTEGER NOT NULL,
    tokens_saved INTEGER NOT NULL,
    -- A histogram, which also counts the calls.
    durations BLOB NOT NULL,
    PRIMARY KEY (step, start, tool)
);

CREATE TABLE stats_drops (
    step INTEGER NOT NULL,
    start INTEGER NOT NULL,
    records INTEGER NOT NULL,
    PRIMARY KEY (step, start)
);
