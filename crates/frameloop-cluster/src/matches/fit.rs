//! Whether a node restores a game version, asked before a match of it is claimed or sent there.

use std::sync::Arc;

use tokio::time::timeout;

use crate::local::kind::MakeBuilder;
use crate::local::member::Member;
use crate::local::start::{Ownership, Start};
use crate::mail::protocol::Request;
use crate::model::settings::WAIT_FOR_BATCH;
use crate::{Error, NodeId};

/// `example` names a match of that kind and version, for whose parameters the kind's function is called.
pub(crate) async fn fits(member: &Arc<Member>, kind: &str, version: &str, example: &str) -> Result<bool, Error> {
    let Some(kind) = member.kinds.get(kind).cloned() else { return Ok(false) };
    if let Some(fits) = kind.fits(version) {
        return Ok(fits);
    }
    let params = member.store.params(example).await?.ok_or_else(|| Error::UnknownMatch { name: example.into() })?;
    let mut start = Start::new(example.into(), params, None, Ownership::default());
    let example = example.to_owned();
    let version = version.to_owned();
    let asked = tokio::spawn(async move {
        let versions = move |make_builder: &MakeBuilder| {
            let builder = make_builder(&mut start).ok()?;
            Some(builder.versions().into_iter().map(String::from).collect::<Vec<_>>())
        };
        let fits = kind.call(&example, 0, versions).await.ok()??.contains(&version);
        kind.note_fit(&version, fits);
        Some(fits)
    });
    match timeout(WAIT_FOR_BATCH * 2, asked).await {
        Ok(Ok(Some(fits))) => Ok(fits),
        // A function that fails or is slow for this match says nothing about the version. Each match's own start will tell.
        _ => Ok(true),
    }
}

/// The same for any node. An answer also shows that the node is there, and one that drains refuses to give it.
pub(crate) async fn fits_on(
    member: &Arc<Member>,
    node: NodeId,
    kind: &str,
    version: &str,
    example: &str,
) -> Result<bool, Error> {
    if node == member.id() {
        return fits(member, kind, version, example).await;
    }
    let request = Request::Fits { kind: kind.into(), game_version: version.into(), example: example.into() };
    member.post.ask(member.id(), node, &request, member.settings.patience()).await
}

pub(crate) fn unfit(node: NodeId, kind: &str, version: &str) -> Error {
    Error::refused(format!("node {node} cannot restore the kind {kind:?} in game version {version:?}"))
}
