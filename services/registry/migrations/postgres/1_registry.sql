-- One row, counted up by every change that other replicas must notice.
CREATE TABLE registry_revision (revision BIGINT NOT NULL);
INSERT INTO registry_revision VALUES (0);

-- Upstreams that were added at run time. The settings are JSON, with secrets unexpanded.
CREATE TABLE registry_upstreams (name TEXT PRIMARY KEY, settings TEXT NOT NULL);

-- Every upstream's name. The senior one keeps an exposed name that two would have.
CREATE TABLE registry_names (
    name TEXT PRIMARY KEY,
    seniority BIGINT NOT NULL,
    refreshes BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE registry_inactive_tools (name TEXT PRIMARY KEY);

-- The definitions that are approved for the tools of pinned upstreams, as JSON.
CREATE TABLE registry_pins (
    tool TEXT PRIMARY KEY,
    upstream TEXT NOT NULL,
    digest TEXT NOT NULL,
    definition TEXT NOT NULL
);

-- The last two tables are caches. Times are Unix seconds.
CREATE TABLE registry_listings (
    upstream_key TEXT PRIMARY KEY,
    listing TEXT NOT NULL,
    stored_at BIGINT NOT NULL
);

CREATE TABLE registry_embeddings (
    model TEXT NOT NULL,
    text_digest TEXT NOT NULL,
    embedding BYTEA NOT NULL,
    stored_at BIGINT NOT NULL,
    PRIMARY KEY (model, text_digest)
);
