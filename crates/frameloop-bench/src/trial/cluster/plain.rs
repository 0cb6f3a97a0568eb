//! The database's share of the work: one connection that writes, claims and reads such rows, with no match and no message.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use sqlx::{Connection, PgConnection};

use super::{STATE_BYTES, Scene, at};
use crate::trial::Readings;

const TABLE: &str =
    "CREATE TABLE plain (id BIGINT PRIMARY KEY, owner BIGINT, epoch BIGINT, state BYTEA) WITH (fillfactor = 50);
                     ALTER TABLE plain ALTER state SET STORAGE EXTERNAL";
const WRITE: &str =
    "UPDATE plain SET owner = $3, state = new FROM unnest($1::BIGINT[], $2::BYTEA[]) AS batch (its_id, new)
                     WHERE id = its_id AND owner = 1";

pub async fn run(url: &str, scene: Scene) -> Result<Readings> {
    let mut database = PgConnection::connect(url).await?;
    let (Scene::Moves { count: rows } | Scene::Drain { matches: rows }) = scene else {
        bail!("plain SQL has no lease")
    };
    sqlx::raw_sql(TABLE).execute(&mut database).await?;
    let fill = sqlx::query("INSERT INTO plain SELECT generate_series(1, $1), 1, 1, ''").bind(rows as i64);
    fill.execute(&mut database).await?;
    sqlx::raw_sql("ANALYZE plain").execute(&mut database).await?;
    let ids: Vec<_> = (1..=rows as i64).collect();

    let started = Instant::now();
    for ids in ids.chunks(256) {
        write(&mut database, ids, Some(1)).await?;
    }
    let checkpoints_per_s = rows as f64 / started.elapsed().as_secs_f64();

    let mut moves_ms = Vec::new();
    for ids in ids.chunks(if matches!(scene, Scene::Moves { .. }) { 1 } else { 64 }) {
        let started = Instant::now();
        write(&mut database, ids, None).await?;
        let claim = sqlx::query("UPDATE plain SET owner = 2, epoch = epoch + 1 WHERE id = ANY($1) AND owner IS NULL");
        claim.bind(ids).execute(&mut database).await?;
        let read = sqlx::query("SELECT state FROM plain WHERE id = ANY($1) AND owner = 2").bind(ids);
        ensure!(read.fetch_all(&mut database).await?.len() == ids.len(), "a row was not moved");
        moves_ms.push(started.elapsed().as_secs_f64() * 1e3);
    }
    let drain_s = moves_ms.iter().sum::<f64>() / 1e3;
    Readings::new([("move_ms", at(50, &moves_ms)), ("drain_s", drain_s), ("checkpoints_per_s", checkpoints_per_s)])
}

async fn write(database: &mut PgConnection, ids: &[i64], owner: Option<i64>) -> Result<()> {
    let states = vec![vec![7_u8; STATE_BYTES]; ids.len()];
    sqlx::query(WRITE).bind(ids).bind(states).bind(owner).execute(database).await?;
    Ok(())
}
