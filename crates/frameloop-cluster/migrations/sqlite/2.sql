-- The columns and triggers mean what they do in PostgreSQL's schema.

ALTER TABLE frameloop_matches ADD COLUMN wake_at INTEGER;
ALTER TABLE frameloop_matches ADD COLUMN awake_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE frameloop_matches ADD COLUMN top_branch INTEGER NOT NULL DEFAULT 0;
ALTER TABLE frameloop_matches ADD COLUMN exact_params BLOB;

CREATE INDEX frameloop_due_matches ON frameloop_matches (kind, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX frameloop_matches_by_state ON frameloop_matches (state || '', name);

CREATE TABLE frameloop_delivered_kinds (kind TEXT NOT NULL PRIMARY KEY);

CREATE TABLE frameloop_results (
    name TEXT NOT NULL PRIMARY KEY REFERENCES frameloop_matches ON DELETE CASCADE,
    kind TEXT NOT NULL,
    id TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    game_version TEXT NOT NULL,
    is_final BOOLEAN NOT NULL,
    courier INTEGER REFERENCES frameloop_nodes ON DELETE SET NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    delivered_at INTEGER
);

INSERT INTO frameloop_results (name, kind, game_version, is_final, delivered_at)
SELECT name, kind, coalesce(game_version, ''), TRUE, CAST(unixepoch('subsec') * 1000 AS INTEGER)
FROM frameloop_matches WHERE state = 'finished';

CREATE INDEX frameloop_due_results ON frameloop_results (kind, due) WHERE delivered_at IS NULL;
CREATE INDEX frameloop_taken_results ON frameloop_results (courier) WHERE courier IS NOT NULL;
CREATE INDEX frameloop_old_results ON frameloop_results (kind, delivered_at) WHERE delivered_at IS NOT NULL;

CREATE TRIGGER frameloop_note_result AFTER UPDATE OF state ON frameloop_matches
WHEN NEW.state = 'finished' AND OLD.owner IS NOT NULL
BEGIN
    INSERT INTO frameloop_results (name, kind, game_version, is_final)
    VALUES (NEW.name, NEW.kind, coalesce(NEW.game_version, ''), NEW.checkpoint IS NOT OLD.checkpoint)
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER frameloop_drop_result AFTER UPDATE OF state ON frameloop_matches
WHEN NEW.state = 'failed' AND OLD.state = 'finished'
BEGIN
    DELETE FROM frameloop_results WHERE name = NEW.name;
END;

CREATE TRIGGER frameloop_protect BEFORE DELETE ON frameloop_matches
WHEN OLD.state = 'asleep' OR EXISTS (
    SELECT 1 FROM frameloop_results JOIN frameloop_delivered_kinds USING (kind)
    WHERE name = OLD.name AND delivered_at IS NULL
)
BEGIN
    SELECT raise(ABORT, 'the match is asleep, or its result has not been delivered');
END;
