//! Passes a request for a loop that is not here to the node that has it. The guard has let it in already.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::future::join_all;
use serde::Deserialize;

use super::others::{self, Others};
use super::remote_stream;
use super::wire::Ask;
use crate::cluster::RemoteNode;
use crate::loops::app::App;
use crate::loops::census::Found;
use crate::loops::tickets::{self, PrefersTicket};
use crate::refusal::Refusal;
use crate::request::{InPath, no_loop, query, read_body};

/// A loop that has left its node is looked for again this often, this far apart: a move takes less than all of it.
const SEARCHES: u32 = 10;
const SEARCH_REST: Duration = Duration::from_millis(50);

/// How often another node is asked whether a slow command is done.
const TICKET_REST: Duration = Duration::from_millis(100);

/// For the question whether a node remembers a loop that failed.
const MEMORY_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) async fn layer(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct InQuery {
        name: Option<String>,
    }
    let Some(others) = request.extensions().get::<Others>().cloned() else { return Ok(next.run(request).await) };
    let (mut parts, body) = request.into_parts();
    let name = InPath::from_request_parts(&mut parts, &()).await?.name(query::<InQuery>(&parts.uri)?.name)?;
    let is_here = || matches!(app.loops.find(&name), Some(Found::Loop(_)));
    if is_here() || !matches!(parts.method, Method::GET | Method::POST) {
        return Ok(next.run(Request::from_parts(parts, body)).await);
    }

    let place = others.enter()?;
    let body = read_body(body).await?;
    let Ok(PrefersTicket(prefers_ticket)) = PrefersTicket::from_request_parts(&mut parts, &()).await;
    let forwarded = Forwarded {
        app: &app,
        others: &others,
        name: &name,
        route: parts.uri.path().splitn(5, '/').nth(4).unwrap_or_default(),
        target: parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        body: (parts.method == Method::POST).then_some(&body),
        prefers_ticket,
    };
    if let Some(response) = forwarded.deliver(is_here).await? {
        return Ok(response);
    }
    drop(place);
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

struct Forwarded<'a> {
    app: &'a Arc<App>,
    others: &'a Others,
    name: &'a str,
    /// What follows the loop's name in the path.
    route: &'a str,
    target: String,
    /// `None` for a GET.
    body: Option<&'a [u8]>,
    prefers_ticket: bool,
}

impl Forwarded<'_> {
    /// `None` if it is for this node to answer after all.
    async fn deliver(&self, is_here: impl Fn() -> bool) -> Result<Option<Response>, Refusal> {
        let unavailable = |cause: &dyn std::fmt::Display| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause);
        for _ in 0..SEARCHES {
            let owner = self.others.cluster().locate(self.name).await;
            match owner {
                _ if is_here() => return Ok(None),
                Ok(Some(node)) => match self.hand_to(&node).await? {
                    Some(response) => return Ok(Some(response)),
                    None => tokio::time::sleep(SEARCH_REST).await,
                },
                _ if self.app.loops.find(self.name).is_some() => return Ok(None),
                Ok(None) => return Err(no_loop(self.name)),
                Err(cause) => return self.ask_who_remembers().await.map(Some).ok_or_else(|| unavailable(&cause)),
            }
        }
        Err(unavailable(&format_args!("the loop {:?} is between two nodes: try again", self.name)))
    }

    /// A loop that a fault ended has no node, but the host that ran it has its last status.
    async fn ask_who_remembers(&self) -> Option<Response> {
        let ask = async {
            let nodes = self.others.cluster().others().await.ok().filter(|_| self.body.is_none())?;
            let answers = join_all(nodes.iter().map(|node| self.hand_to(node))).await;
            answers.into_iter().find_map(|answer| answer.ok().flatten())
        };
        tokio::time::timeout(MEMORY_PATIENCE, ask).await.ok().flatten()
    }

    /// `None` if the loop is not there, so that nothing has been done.
    async fn hand_to(&self, node: &RemoteNode) -> Result<Option<Response>, Refusal> {
        if self.route == "stream" && self.body.is_none() {
            return remote_stream::open(self.app, self.others, node, self.name).await;
        }
        // A command may take longer than a call can. An interrupt gets no ticket, so its sender decides.
        let prefers_ticket = self.prefers_ticket || self.route != "interrupt";
        let name = Some(self.name.into());
        let target = self.target.clone();
        let ask = Ask::Request { name, is_post: self.body.is_some(), target, prefers_ticket };
        match self.others.ask(node, &ask, self.body.unwrap_or_default()).await? {
            Some(response) if response.status() == StatusCode::ACCEPTED => self.follow(node, response).await.map(Some),
            answer => Ok(answer),
        }
    }

    /// Gives a ticket of this node for the other node's, or else waits for the command.
    async fn follow(&self, node: &RemoteNode, accepted: Response) -> Result<Response, Refusal> {
        #[derive(Deserialize)]
        struct Accepted {
            ticket: Option<u64>,
        }
        let Accepted { ticket: Some(ticket) } = others::read(node, accepted).await? else {
            return Ok(tickets::accepted(None));
        };
        if self.prefers_ticket {
            return Ok(self.app.tickets.stand_in_for(node.clone(), ticket));
        }
        loop {
            tokio::time::sleep(TICKET_REST).await;
            let response = self.others.redeem(node, ticket).await?;
            if response.status() != StatusCode::ACCEPTED {
                return Ok(response);
            }
        }
    }
}
