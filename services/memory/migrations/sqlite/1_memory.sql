-- Times are Unix microseconds. Ids are never used twice, because caches outlive rows.

-- The store's figures are the sums of these rows.
CREATE TABLE memory_totals (
    shard INTEGER PRIMARY KEY,
    memories INTEGER NOT NULL DEFAULT 0,
    chunks INTEGER NOT NULL DEFAULT 0,
    cache_lookups INTEGER NOT NULL DEFAULT 0,
    cache_hits INTEGER NOT NULL DEFAULT 0,
    searches INTEGER NOT NULL DEFAULT 0,
    search_micros INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE memory_workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    memories INTEGER NOT NULL DEFAULT 0,
    chunks INTEGER NOT NULL DEFAULT 0,
    terms INTEGER NOT NULL DEFAULT 0,
    deletions INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE memory_memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES memory_workspaces ON DELETE CASCADE,
    uuid BLOB NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    metadata TEXT NOT NULL
);
CREATE INDEX memory_memories_by_workspace ON memory_memories (workspace);

-- A digest of each memory's source, and of each of its tags.
CREATE TABLE memory_labels (
    label INTEGER NOT NULL,
    memory INTEGER NOT NULL REFERENCES memory_memories ON DELETE CASCADE,
    PRIMARY KEY (label, memory)
) WITHOUT ROWID;
CREATE INDEX memory_labels_by_memory ON memory_labels (memory);

-- A memory's text is its chunks, end to end.
CREATE TABLE memory_chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL,
    memory INTEGER NOT NULL REFERENCES memory_memories ON DELETE CASCADE,
    start INTEGER NOT NULL,
    happened_at INTEGER NOT NULL,
    thread INTEGER,
    terms TEXT NOT NULL,
    text BLOB NOT NULL
);
CREATE INDEX memory_chunks_by_workspace ON memory_chunks (workspace);
CREATE INDEX memory_chunks_by_memory ON memory_chunks (memory, start);
CREATE INDEX memory_chunks_by_thread ON memory_chunks (thread) WHERE thread IS NOT NULL;

CREATE VIRTUAL TABLE memory_words USING fts5 (
    terms, content = memory_chunks, content_rowid = id,
    tokenize = ascii, detail = none, columnsize = 0
);
CREATE TRIGGER memory_words_insert AFTER INSERT ON memory_chunks BEGIN
    INSERT INTO memory_words (rowid, terms) VALUES (new.id, new.terms);
END;
CREATE TRIGGER memory_words_delete AFTER DELETE ON memory_chunks BEGIN
    INSERT INTO memory_words (memory_words, rowid, terms) VALUES ('delete', old.id, old.terms);
END;

-- How many chunks hold each term.
CREATE TABLE memory_terms (
    workspace INTEGER NOT NULL,
    term TEXT NOT NULL,
    chunks INTEGER NOT NULL,
    PRIMARY KEY (workspace, term)
) WITHOUT ROWID;

-- A workspace as one model sees it. Chunks are embedded in the order of their ids.
CREATE TABLE memory_spaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES memory_workspaces ON DELETE CASCADE,
    model TEXT NOT NULL,
    last_chunk INTEGER NOT NULL,
    UNIQUE (workspace, model)
);

CREATE TABLE memory_vectors (
    space INTEGER NOT NULL,
    chunk INTEGER NOT NULL REFERENCES memory_chunks ON DELETE CASCADE,
    memory INTEGER NOT NULL,
    happened_at INTEGER NOT NULL,
    embedding BLOB NOT NULL,
    PRIMARY KEY (space, chunk)
);
CREATE INDEX memory_vectors_by_chunk ON memory_vectors (chunk);
