//! One bound for what a row is read into, whichever databases are compiled in.

pub(super) trait Row: FromPostgres + FromSqlite + Send + Unpin {}

impl<R: FromPostgres + FromSqlite + Send + Unpin> Row for R {}

macro_rules! from_row {
    ($name:ident, $feature:literal, $row:ty) => {
        #[cfg(feature = $feature)]
        pub(super) trait $name: for<'r> sqlx::FromRow<'r, $row> {}
        #[cfg(feature = $feature)]
        impl<R: for<'r> sqlx::FromRow<'r, $row>> $name for R {}

        #[cfg(not(feature = $feature))]
        pub(super) trait $name {}
        #[cfg(not(feature = $feature))]
        impl<R> $name for R {}
    };
}

from_row!(FromPostgres, "postgres", sqlx::postgres::PgRow);
from_row!(FromSqlite, "sqlite", sqlx::sqlite::SqliteRow);
