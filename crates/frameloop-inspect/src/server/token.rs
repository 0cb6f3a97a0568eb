//! The secret that lets a client in.

use std::sync::Arc;
use std::{fmt, io};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::MethodRouter;
use subtle::ConstantTimeEq;

use crate::error::{Error, MIN_TOKEN_CHARS};
use crate::refusal::Refusal;

/// The secret that a client sends as `Authorization: Bearer TOKEN`. Its `Debug` output leaves it out.
///
/// [`Inspector::serve`](crate::Inspector::serve) makes its own. Make one yourself for a server that mounts the
/// inspector, where it can guard other routes too:
///
/// ```
/// use axum::{Router, routing::get};
/// use frameloop_inspect::{Inspector, Token};
///
/// let token = Token::random()?;
/// let app: Router = Router::new()
///     .nest_service("/inspect", Inspector::new().token(&token).router()?)
///     .route("/metrics", token.guard(get("players 3")));
/// println!("inspect it at {}", token.link("http://127.0.0.1:7878/inspect/"));
/// # Ok::<(), frameloop_inspect::Error>(())
/// ```
#[derive(Clone)]
pub struct Token {
    secret: Arc<str>,
    is_random: bool,
}

impl Token {
    /// A token that you chose, and that can therefore outlast the process.
    ///
    /// # Errors
    ///
    /// [`Error::BadToken`] unless it is 16 or more visible ASCII characters.
    pub fn new(secret: &str) -> Result<Self, Error> {
        if secret.len() < MIN_TOKEN_CHARS || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::BadToken {});
        }
        Ok(Self { secret: secret.into(), is_random: false })
    }

    /// 128 bits from the operating system's secure generator, as 32 hexadecimal digits.
    ///
    /// # Errors
    ///
    /// [`Error::NoRandomness`] if the system has none to give.
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| Error::NoRandomness { error: io::Error::other(error) })?;
        Ok(Self { secret: format!("{:032x}", u128::from_be_bytes(bytes)).into(), is_random: true })
    }

    /// The secret itself, for a client's header.
    pub fn as_str(&self) -> &str {
        &self.secret
    }

    /// The link to print for the inspector's page at `page_url`.
    ///
    /// It carries a [random](Self::random) token, which nobody could learn otherwise, as `#token=TOKEN`. A browser
    /// sends that part of a link to no server. A token that you chose is left out, so that it reaches neither a log nor
    /// a browser's history, and the page asks for it.
    pub fn link(&self, page_url: &str) -> String {
        if self.is_random { format!("{page_url}#token={}", self.secret) } else { page_url.into() }
    }

    /// Has a route of your own answer 401 to a request without this token.
    ///
    /// It checks neither `Host` nor `Origin`, so a scraper can reach the route under any name.
    pub fn guard<S: Clone + Send + Sync + 'static>(&self, route: MethodRouter<S>) -> MethodRouter<S> {
        route.layer(middleware::from_fn_with_state(self.clone(), require))
    }

    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let cause = match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, given)) if given.trim().as_bytes().ct_eq(self.secret.as_bytes()).into() => return Ok(()),
            Some(_) => "the token is wrong",
            None => "a token is needed: send the header Authorization: Bearer TOKEN",
        };
        Err(Refusal::new(StatusCode::UNAUTHORIZED, cause))
    }
}

async fn require(State(token): State<Token>, request: Request, next: Next) -> Result<Response, Refusal> {
    token.check(request.headers())?;
    Ok(next.run(request).await)
}

impl From<&Token> for String {
    fn from(token: &Token) -> Self {
        token.as_str().into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("is_random", &self.is_random).finish_non_exhaustive()
    }
}
