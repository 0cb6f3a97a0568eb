-- Sleeping matches, and the delivery of results. A node of the schema before knows neither, so the triggers hold for its
-- statements too.

ALTER TABLE frameloop_matches
    -- Set only in the state 'asleep', and only if the match has a wake time.
    ADD COLUMN wake_at BIGINT,
    -- Until then, it is open on another node than its owner, and must not fall asleep.
    ADD COLUMN awake_until BIGINT NOT NULL DEFAULT 0,
    -- The highest branch that a rewind may have started.
    ADD COLUMN top_branch BIGINT NOT NULL DEFAULT 0,
    -- The parameters, encoded as a state is. `params` loses the difference between some values.
    ADD COLUMN exact_params BYTEA;

-- So a role needs rights on the tables alone. Whoever else draws a number only leaves a gap.
GRANT USAGE ON SEQUENCE frameloop_epochs TO PUBLIC;

CREATE INDEX frameloop_due_matches ON frameloop_matches (kind, wake_at) WHERE wake_at IS NOT NULL;
-- On an expression, so that the planner uses it for nothing but a list by state.
CREATE INDEX frameloop_matches_by_state ON frameloop_matches ((state || ''), name);

-- The kinds for which a node has ever had an `on_finished`.
CREATE TABLE frameloop_delivered_kinds (kind TEXT PRIMARY KEY);

-- One row for each finished match that has a result. The result itself is the match's checkpoint.
CREATE TABLE frameloop_results (
    name TEXT COLLATE "C" PRIMARY KEY REFERENCES frameloop_matches ON DELETE CASCADE,
    kind TEXT NOT NULL,
    id TEXT NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
    game_version TEXT NOT NULL,
    -- Whether the write that finished the match also stored a checkpoint.
    is_final BOOLEAN NOT NULL,
    -- The node that is delivering it.
    courier BIGINT,
    tries BIGINT NOT NULL DEFAULT 0,
    -- When it is tried next.
    due BIGINT NOT NULL DEFAULT 0,
    problem TEXT,
    delivered_at BIGINT
) WITH (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.05);

INSERT INTO frameloop_results (name, kind, game_version, is_final, delivered_at)
SELECT name, kind, coalesce(game_version, ''), TRUE, CAST(extract(epoch FROM now()) * 1000 AS BIGINT)
FROM frameloop_matches WHERE state = 'finished';

CREATE INDEX frameloop_due_results ON frameloop_results (kind, due) WHERE delivered_at IS NULL;
CREATE INDEX frameloop_taken_results ON frameloop_results (courier) WHERE courier IS NOT NULL;
CREATE INDEX frameloop_old_results ON frameloop_results (kind, delivered_at) WHERE delivered_at IS NOT NULL;

CREATE FUNCTION frameloop_note_result() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state = 'finished' THEN
        INSERT INTO frameloop_results (name, kind, game_version, is_final)
        VALUES (NEW.name, NEW.kind, coalesce(NEW.game_version, ''), NEW.checkpoint IS DISTINCT FROM OLD.checkpoint)
        ON CONFLICT DO NOTHING;
    ELSE
        DELETE FROM frameloop_results WHERE name = NEW.name;
    END IF;
    RETURN NULL;
END $$;

-- Only an owner's write makes a result. A match that is given up has no owner.
CREATE TRIGGER frameloop_note_result AFTER UPDATE OF state ON frameloop_matches FOR EACH ROW
WHEN (NEW.state = 'finished' AND OLD.owner IS NOT NULL OR NEW.state = 'failed' AND OLD.state = 'finished')
EXECUTE FUNCTION frameloop_note_result();

CREATE FUNCTION frameloop_protect() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.state = 'asleep' OR EXISTS (
        SELECT 1 FROM frameloop_results JOIN frameloop_delivered_kinds USING (kind)
        WHERE name = OLD.name AND delivered_at IS NULL
    ) THEN
        RAISE 'the match is asleep, or its result has not been delivered';
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER frameloop_protect BEFORE DELETE ON frameloop_matches FOR EACH ROW EXECUTE FUNCTION frameloop_protect();

-- This holds up every node's renewal of its lease until the commit, so it comes last, and checks no row.
ALTER TABLE frameloop_results ADD FOREIGN KEY (courier) REFERENCES frameloop_nodes ON DELETE SET NULL NOT VALID;
