//! The coins that players have won: ten for a win, and five for a draw.

use std::path::Path;

use frameloop::BoxError;
use serde::Serialize;
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;

use crate::table::Table;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS ledger (
        result TEXT NOT NULL, player INTEGER NOT NULL, room TEXT NOT NULL, name TEXT NOT NULL, points INTEGER NOT NULL,
        coins INTEGER NOT NULL, PRIMARY KEY (result, player)
    );
    CREATE INDEX IF NOT EXISTS ledger_by_room ON ledger (room);
    CREATE INDEX IF NOT EXISTS ledger_by_player ON ledger (player, coins)";

#[derive(Clone)]
pub struct Ledger(SqlitePool);

/// What one player has had from one match.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Entry {
    pub name: String,
    pub points: u8,
    pub coins: u32,
    /// From all matches.
    pub balance: u32,
}

impl Ledger {
    pub async fn open(file: &Path) -> Result<Self, BoxError> {
        let pool = SqlitePool::connect_with(SqliteConnectOptions::new().filename(file).create_if_missing(true)).await?;
        sqlx::raw_sql(SCHEMA).execute(&pool).await?;
        Ok(Self(pool))
    }

    /// A result comes again if its node dies just after this, so its id is the key.
    pub async fn pay(&self, result: &str, room: &str, table: &Table) -> Result<(), BoxError> {
        let mut transaction = self.0.begin().await?;
        for (seat, (player, name)) in table.players.iter().enumerate().filter(|_| table.players.len() == 2) {
            let coins = table.winner().map_or(5, |winner| if winner == seat { 10 } else { 0 });
            let entry = sqlx::query("INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING");
            let entry = entry.bind(result).bind(player.cast_signed()).bind(room).bind(name);
            entry.bind(table.deal.points[seat]).bind(coins).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// By seat. There are none until the match has been paid.
    pub async fn entries(&self, room: &str) -> Result<Vec<Entry>, BoxError> {
        let query = "SELECT name, points, coins, (SELECT sum(coins) FROM ledger WHERE player = entry.player)
            FROM ledger entry WHERE room = ? ORDER BY rowid";
        let rows = sqlx::query_as(query).bind(room).fetch_all(&self.0).await?;
        Ok(rows.into_iter().map(|(name, points, coins, balance)| Entry { name, points, coins, balance }).collect())
    }
}
