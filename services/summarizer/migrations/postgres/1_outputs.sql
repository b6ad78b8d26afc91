CREATE TABLE summarizer_outputs (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    -- Microseconds since 1970.
    expires_at BIGINT NOT NULL
);

CREATE INDEX summarizer_outputs_by_expiry ON summarizer_outputs (expires_at);

-- An output is kept in parts, so that reading a page does not load all of it.
CREATE TABLE summarizer_parts (
    output_id TEXT NOT NULL REFERENCES summarizer_outputs ON DELETE CASCADE,
    start BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (output_id, start)
);
