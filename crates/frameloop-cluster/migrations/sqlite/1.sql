-- The columns mean what they do in PostgreSQL's schema.

CREATE TABLE frameloop_epochs (last INTEGER NOT NULL);
INSERT INTO frameloop_epochs VALUES (0);

CREATE TABLE frameloop_nodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    address TEXT NOT NULL,
    kinds TEXT NOT NULL,
    lease_ms INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    steady_since INTEGER NOT NULL,
    is_draining BOOLEAN NOT NULL DEFAULT FALSE
);

-- The blobs come last, so that reading another column does not page through them.
CREATE TABLE frameloop_matches (
    name TEXT NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'live',
    owner INTEGER REFERENCES frameloop_nodes ON DELETE SET NULL,
    epoch INTEGER NOT NULL DEFAULT 0,
    is_held BOOLEAN NOT NULL DEFAULT FALSE,
    reserved_until INTEGER NOT NULL DEFAULT 0,
    starts INTEGER NOT NULL DEFAULT 0,
    takeovers INTEGER NOT NULL DEFAULT 0,
    is_alone BOOLEAN NOT NULL DEFAULT FALSE,
    refused_by TEXT NOT NULL DEFAULT '',
    refused_until INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    game_version TEXT,
    serial INTEGER NOT NULL DEFAULT 0,
    params BLOB NOT NULL,
    checkpoint BLOB
);

CREATE INDEX frameloop_owned_matches ON frameloop_matches (owner) WHERE owner IS NOT NULL;
CREATE INDEX frameloop_waiting_matches ON frameloop_matches (kind, takeovers) WHERE owner IS NULL AND state = 'live';

CREATE TRIGGER frameloop_count_epochs AFTER UPDATE OF epoch ON frameloop_matches
BEGIN
    UPDATE frameloop_epochs SET last = max(last, NEW.epoch);
END;

CREATE TABLE frameloop_messages (
    recipient INTEGER NOT NULL,
    sender INTEGER NOT NULL,
    number INTEGER NOT NULL,
    is_reply BOOLEAN NOT NULL,
    expires INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (recipient, sender, number, is_reply)
);
