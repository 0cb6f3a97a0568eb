//! From a PostgreSQL URL to the options of each connection. What asks for security is honoured or refused, never ignored.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tracing::subscriber::{NoSubscriber, with_default};
use url::Url;

use super::{AnyPool, Store};
use crate::Error;

const SCHEMA: &[&str] =
    &[include_str!("../../migrations/postgres/1.sql"), include_str!("../../migrations/postgres/2.sql")];

const SERVER_SETTINGS: [(&str, &str); 10] = [
    // The server ends what a node has given up or cannot finish, so that its locks hold up no other node.
    ("statement_timeout", "60s"),
    ("lock_timeout", "5s"),
    ("idle_in_transaction_session_timeout", "5s"),
    // It probes a silent connection, which keeps that open through firewalls, and frees a dead node's in under a minute.
    ("tcp_keepalives_idle", "20"),
    ("tcp_keepalives_interval", "10"),
    ("tcp_keepalives_count", "3"),
    // A plan that was made for an empty table is kept while that fills, and would read all of it for each batch.
    ("enable_seqscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("jit", "off"),
];

/// The parameters that sqlx honours, by libpq's names and by its own. It would ignore any other.
const PARAMETERS: &str =
    "host hostaddr port dbname user password application_name options sslmode sslrootcert sslcert sslkey";
const ALIASES: &str = "ssl-mode ssl-root-cert ssl-ca ssl-cert ssl-key statement-cache-capacity";

/// libpq's settings that sqlx lacks: the parameter, the variable, and the values that demand nothing.
const UNSUPPORTED: [(&str, &str, &[&str]); 11] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("service", "PGSERVICE", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any"]),
];

const READ_URL: &str = "read the database's URL";

pub(super) async fn connect(url: &str) -> Result<Store, Error> {
    let options = options(url, |name| std::env::var(name).ok().filter(|value| !value.is_empty()))?;
    // Setting the mode makes sqlx forget the certificates that it has read, so a rotated file is read again.
    let fresh = move || options.clone().ssl_mode(options.get_ssl_mode());
    Store::open(Arc::new(fresh), SCHEMA, AnyPool::Postgres).await
}

fn options(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<PgConnectOptions, Error> {
    let url = Url::parse(url).map_err(Error::store(READ_URL))?;
    refuse_what_would_be_ignored(&url, &variable)?;
    let setting = |names: &[&str], fallback: &str| {
        let given = url.query_pairs().filter(|(name, _)| names.contains(&&**name)).last();
        given.map(|(_, value)| value.into_owned()).or_else(|| variable(fallback))
    };
    let mode = setting(&["sslmode", "ssl-mode"], "PGSSLMODE").map(|mode| mode.parse::<PgSslMode>()).transpose();
    let mode = mode.map_err(|_| {
        Error::invalid("sslmode or PGSSLMODE must be one of disable, allow, prefer, require, verify-ca and verify-full")
    })?;

    // sqlx logs what it does not understand in a password file, and that can be a password.
    let options = with_default(NoSubscriber::default(), || PgConnectOptions::from_url(&url));
    let mut options = options.map_err(Error::store(READ_URL))?.options(SERVER_SETTINGS).disable_statement_logging();
    let mut authority = setting(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
    if authority.as_deref() == Some("system") {
        if !matches!(mode, None | Some(PgSslMode::VerifyFull)) {
            return Err(Error::invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        return Ok(options.ssl_root_cert_from_pem(Vec::new()).ssl_mode(PgSslMode::VerifyFull));
    }
    let is_named = authority.is_some();
    if !is_named {
        authority =
            variable("HOME").map(|home| home + "/.postgresql/root.crt").filter(|file| Path::new(file).is_file());
        if let Some(file) = &authority {
            options = options.ssl_root_cert(file);
        }
    }
    let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
    let address = setting(&["hostaddr"], "PGHOSTADDR");
    if is_socket && address.is_some() {
        return Err(Error::invalid("hostaddr or PGHOSTADDR is refused, since the host is a socket: name only one"));
    }
    let host = address.unwrap_or_else(|| options.get_host().into());
    let mode = match mode {
        // As psql does.
        Some(PgSslMode::Require) if authority.is_some() => PgSslMode::VerifyCa,
        Some(mode) => mode,
        None if is_socket => PgSslMode::Disable,
        None if is_named || !is_loopback(&host) => PgSslMode::VerifyFull,
        None => PgSslMode::Prefer,
    };
    Ok(options.ssl_mode(mode))
}

fn refuse_what_would_be_ignored(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Result<(), Error> {
    for (name, value) in url.query_pairs() {
        let is_honoured = PARAMETERS.split(' ').chain(ALIASES.split(' ')).any(|known| known == name)
            || name.starts_with("options[") && name.ends_with(']');
        let is_harmless = UNSUPPORTED.iter().any(|(known, _, values)| *known == name && values.contains(&&*value));
        if !is_honoured && !is_harmless {
            // What is not shaped like a parameter may be the rest of a password that was not escaped.
            let is_word = name.chars().all(|letter| letter.is_ascii_alphabetic() || "_-".contains(letter));
            let which =
                if is_word && !value.is_empty() { format!("the parameter {name:?}") } else { "a parameter".into() };
            let known = PARAMETERS.replace(' ', ", ");
            return Err(Error::invalid(format!(
                "{which} in the database's URL is refused, since it would have no effect (known: {known})"
            )));
        }
    }
    for (parameter, name, harmless) in UNSUPPORTED {
        let is_overridden = url.query_pairs().any(|(given, _)| given == parameter);
        if !is_overridden && variable(name).is_some_and(|value| !harmless.contains(&&*value)) {
            return Err(Error::invalid(format!(
                "the variable {name} is refused, since it would have no effect: unset it"
            )));
        }
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mode of the connection, or why there is none.
    fn outcome(rest: &str, variables: &[(&str, &str)]) -> String {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        match options(&format!("postgres://me:hunter2@{rest}"), variable) {
            Ok(options) => format!("{:?}", options.get_ssl_mode()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_host_beyond_loopback_is_verified_unless_the_url_says_otherwise() {
        for (rest, mode) in [
            ("db.example/game", "VerifyFull"),
            ("10.0.0.7/game", "VerifyFull"),
            ("localhost.example/game", "VerifyFull"),
            ("localhost/game?host=db.example", "VerifyFull"),
            ("localhost/game?hostaddr=10.0.0.7", "VerifyFull"),
            ("localhost/game?sslrootcert=ca.pem", "VerifyFull"),
            ("localhost/game?sslrootcert=system", "VerifyFull"),
            ("db.example/game?sslmode=disable", "Disable"),
            ("db.example/game?sslmode=require", "Require"),
            ("db.example/game?sslmode=require&sslrootcert=ca.pem", "VerifyCa"),
            ("localhost/game?channel_binding=prefer", "Prefer"),
            ("127.0.0.2/game", "Prefer"),
            ("[::1]/game", "Prefer"),
            ("localhost/game?host=/run/postgresql", "Disable"),
        ] {
            assert_eq!(outcome(rest, &[]), mode, "{rest}");
        }
        assert_eq!(outcome("db.example/game", &[("PGSSLMODE", "require"), ("PGSSLROOTCERT", "ca.pem")]), "VerifyCa");
        assert_eq!(outcome("localhost/game?sslmode=disable", &[("PGSSLMODE", "require")]), "Disable");
    }

    #[test]
    fn what_would_be_ignored_is_refused_by_name() {
        for (query, variables, words) in [
            ("ssl=true", &[][..], "\"ssl\""),
            ("sslMode=verify-full", &[], "\"sslMode\""),
            ("channel_binding=require", &[], "\"channel_binding\""),
            ("sslpassword=hunter2", &[], "\"sslpassword\""),
            ("password=an&hunter2", &[], "a parameter"),
            ("host=/run/postgresql&hostaddr=10.0.0.7", &[], "the host is a socket"),
            ("sslmode=verify_full", &[], "sslmode or PGSSLMODE"),
            ("sslmode=require&sslrootcert=system", &[], "needs sslmode=verify-full"),
            ("", &[("PGSSLMODE", "verify_full")], "sslmode or PGSSLMODE"),
            ("", &[("PGCHANNELBINDING", "require")], "PGCHANNELBINDING"),
        ] {
            let refusal = outcome(&format!("localhost/game?{query}"), variables);
            assert!(refusal.contains(words) && !refusal.contains("hunter2"), "{query}: {refusal}");
        }
    }
}
