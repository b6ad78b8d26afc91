-- Times are Unix microseconds.
CREATE EXTENSION IF NOT EXISTS vector;

-- The store's figures are the sums of these rows, so that writers seldom wait for the same one.
CREATE TABLE memory_totals (
    shard BIGINT PRIMARY KEY,
    memories BIGINT NOT NULL DEFAULT 0,
    chunks BIGINT NOT NULL DEFAULT 0,
    cache_lookups BIGINT NOT NULL DEFAULT 0,
    cache_hits BIGINT NOT NULL DEFAULT 0,
    searches BIGINT NOT NULL DEFAULT 0,
    search_micros BIGINT NOT NULL DEFAULT 0
);

-- Every write locks its workspace's row first, so a workspace's ids are committed in order.
CREATE TABLE memory_workspaces (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL UNIQUE,
    memories BIGINT NOT NULL DEFAULT 0,
    chunks BIGINT NOT NULL DEFAULT 0,
    terms BIGINT NOT NULL DEFAULT 0,
    deletions BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE memory_memories (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace BIGINT NOT NULL REFERENCES memory_workspaces ON DELETE CASCADE,
    uuid BYTEA NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    metadata TEXT NOT NULL
);
CREATE INDEX memory_memories_by_workspace ON memory_memories (workspace, id);

-- A digest of each memory's source, and of each of its tags.
CREATE TABLE memory_labels (
    label BIGINT NOT NULL,
    memory BIGINT NOT NULL REFERENCES memory_memories ON DELETE CASCADE,
    PRIMARY KEY (label, memory)
);
CREATE INDEX memory_labels_by_memory ON memory_labels (memory);

-- A memory's text is its chunks, end to end. Searches read many rows, so none is compressed.
CREATE TABLE memory_chunks (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace BIGINT NOT NULL,
    memory BIGINT NOT NULL REFERENCES memory_memories ON DELETE CASCADE,
    start BIGINT NOT NULL,
    happened_at BIGINT NOT NULL,
    thread BIGINT,
    terms TEXT NOT NULL,
    text BYTEA NOT NULL
) WITH (toast_tuple_target = 8000);
CREATE INDEX memory_chunks_by_workspace ON memory_chunks (workspace, id);
CREATE INDEX memory_chunks_by_memory ON memory_chunks (memory, start);
CREATE INDEX memory_chunks_by_thread ON memory_chunks (thread, id) WHERE thread IS NOT NULL;

-- The cost keeps the planner from computing this for every row in place of using the index.
-- It is not marked as parallel, since starting workers takes longer than a whole search.
CREATE FUNCTION memory_words(terms TEXT) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE STRICT COST 10000
    AS $$ BEGIN RETURN array_to_tsvector(string_to_array(terms, ' ')); END $$;
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX memory_chunks_by_words ON memory_chunks USING gin (memory_words(terms))
    WITH (gin_pending_list_limit = 256);

-- How many chunks hold each term.
CREATE TABLE memory_terms (
    workspace BIGINT NOT NULL,
    term TEXT COLLATE "C" NOT NULL,
    chunks BIGINT NOT NULL,
    PRIMARY KEY (workspace, term)
);

-- A workspace as one model sees it. Chunks are embedded in the order of their ids.
CREATE TABLE memory_spaces (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace BIGINT NOT NULL REFERENCES memory_workspaces ON DELETE CASCADE,
    model TEXT NOT NULL,
    last_chunk BIGINT NOT NULL,
    UNIQUE (workspace, model)
);

CREATE TABLE memory_vectors (
    space BIGINT NOT NULL,
    chunk BIGINT NOT NULL REFERENCES memory_chunks ON DELETE CASCADE,
    embedding vector NOT NULL,
    PRIMARY KEY (chunk, space)
) WITH (toast_tuple_target = 8000);

-- One bit for each dimension of a vector, in rows narrow enough to scan them all.
CREATE TABLE memory_signs (
    space BIGINT NOT NULL,
    chunk BIGINT NOT NULL REFERENCES memory_chunks ON DELETE CASCADE,
    memory BIGINT NOT NULL,
    happened_at BIGINT NOT NULL,
    signs BIT VARYING NOT NULL,
    PRIMARY KEY (chunk, space)
);
-- Packed values would be copied for each comparison.
ALTER TABLE memory_signs ALTER signs SET STORAGE PLAIN, SET (parallel_workers = 0);
CREATE INDEX memory_signs_by_space ON memory_signs (space);
