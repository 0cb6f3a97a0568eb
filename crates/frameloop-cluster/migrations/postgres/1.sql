-- Times are milliseconds since 1970, on the database's clock.

CREATE SEQUENCE frameloop_epochs;

CREATE TABLE frameloop_nodes (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    address TEXT NOT NULL,
    -- One on each line.
    kinds TEXT NOT NULL,
    lease_ms BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    -- Since when it has renewed its lease without a break.
    steady_since BIGINT NOT NULL,
    is_draining BOOLEAN NOT NULL DEFAULT FALSE
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500, vacuum_truncate = off);

-- A checkpoint changes no indexed column, so with room in its page it adds no index entry. Truncation would take an
-- exclusive lock, only for the table to grow again.
CREATE TABLE frameloop_matches (
    name TEXT COLLATE "C" PRIMARY KEY,
    kind TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'live',
    owner BIGINT REFERENCES frameloop_nodes ON DELETE SET NULL,
    epoch BIGINT NOT NULL DEFAULT 0,
    -- From a claim to its release. So it is true without an owner after a crash.
    is_held BOOLEAN NOT NULL DEFAULT FALSE,
    -- Until then, it is on its way to a chosen node.
    reserved_until BIGINT NOT NULL DEFAULT 0,
    -- How many times it has been started from this checkpoint.
    starts BIGINT NOT NULL DEFAULT 0,
    takeovers BIGINT NOT NULL DEFAULT 0,
    -- Whether it was the only suspect that its last owner took.
    is_alone BOOLEAN NOT NULL DEFAULT FALSE,
    -- The nodes that could not start it, each as ",ID,", and until when they need not try again.
    refused_by TEXT NOT NULL DEFAULT '',
    refused_until BIGINT NOT NULL DEFAULT 0,
    problem TEXT,
    game_version TEXT,
    -- Counts the checkpoints of an epoch.
    serial BIGINT NOT NULL DEFAULT 0,
    params BYTEA NOT NULL,
    checkpoint BYTEA
) WITH (
    fillfactor = 50,
    vacuum_truncate = off,
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_cost_delay = 0,
    toast.vacuum_truncate = off,
    toast.autovacuum_vacuum_scale_factor = 0.05,
    toast.autovacuum_vacuum_cost_delay = 0
);

-- Compression would be paid for by the one database, for bytes that live a few seconds.
ALTER TABLE frameloop_matches ALTER checkpoint SET STORAGE EXTERNAL;

CREATE INDEX frameloop_owned_matches ON frameloop_matches (owner) WHERE owner IS NOT NULL;
CREATE INDEX frameloop_waiting_matches ON frameloop_matches (kind, takeovers) WHERE owner IS NULL AND state = 'live';

-- A message that is lost counts as unanswered, so none need outlast a crash.
CREATE UNLOGGED TABLE frameloop_messages (
    recipient BIGINT NOT NULL,
    sender BIGINT NOT NULL,
    number BIGINT NOT NULL,
    is_reply BOOLEAN NOT NULL,
    expires BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (recipient, sender, number, is_reply)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);

CREATE FUNCTION frameloop_ring() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('frameloop', NEW.recipient::text);
    RETURN NULL;
END $$;

CREATE TRIGGER frameloop_ring AFTER INSERT ON frameloop_messages FOR EACH ROW EXECUTE FUNCTION frameloop_ring();
