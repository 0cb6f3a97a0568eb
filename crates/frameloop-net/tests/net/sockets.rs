//! Real WebSockets, on this machine's loopback.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use frameloop::Host;
use frameloop_net::{Client, Error, Hello, Server, listen};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::rig::*;

pub async fn serve(server: &Server) -> Outcome<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(listen(listener, axum::Router::new().nest("/play", server.router())));
    Ok(address)
}

async fn close_code(mut socket: WebSocketStream<MaybeTlsStream<TcpStream>>) -> Option<u16> {
    loop {
        if let Message::Close(frame) = socket.next().await?.ok()? {
            return Some(frame?.code.into());
        }
    }
}

#[tokio::test]
async fn closes_have_the_codes_of_rfc_6455() -> Outcome {
    let rig = Rig::new(game())?;
    let url = format!("ws://{}/play", serve(&rig.server).await?);
    let cases = [
        (Message::text("hello"), 1003),
        (Message::binary(vec![1, 2, 3]), 1002),
        (Message::binary(vec![0; 100_000]), 1009),
        (Message::binary(greeting("a guess").to_bytes()), 1008),
    ];
    for (message, code) in cases {
        let (mut socket, _) = connect_async(&url).await?;
        socket.send(message).await?;
        assert_eq!(close_code(socket).await, Some(code));
    }
    let (mut socket, _) = connect_async(&url).await?;
    socket.send(Message::binary(greeting("1").to_bytes())).await?;
    socket.next().await;
    rig.host.shutdown().await?;
    assert_eq!(close_code(socket).await, Some(1001));
    Ok(())
}

#[tokio::test]
async fn admit_sees_no_cookie_that_another_sites_page_has_sent() -> Outcome {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let server = Server::new(&Host::new(), move |hello: Hello| {
        assert!(hello.address().is_some_and(|address| address.ip().is_loopback()));
        noted.lock().unwrap().push(hello.headers().contains_key("cookie"));
        admit(hello)
    });
    let address = serve(&server.trust_origin("https://friend.example")).await?;
    let own = format!("http://{address}");
    for origin in [None, Some(&*own), Some("https://friend.example"), Some("https://evil.example"), Some("null")] {
        let mut request = format!("ws://{address}/play").into_client_request()?;
        request.headers_mut().insert("cookie", "session=1".parse()?);
        if let Some(origin) = origin {
            request.headers_mut().insert("origin", origin.parse()?);
        }
        let (mut socket, _) = connect_async(request).await?;
        socket.send(Message::binary(greeting("a guess").to_bytes())).await?;
        close_code(socket).await;
    }
    assert_eq!(*seen.lock().unwrap(), [true, true, true, false, false]);
    Ok(())
}

#[tokio::test]
async fn idle_connections_keep_no_player_out_and_a_plain_request_is_told_why() -> Outcome {
    let rig = Rig::new(game())?;
    let address = serve(&rig.server).await?;
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(TcpStream::connect(address).await?);
    }
    let client = Client::<Places>::connect(format!("ws://{address}/play"), Hello::new("room", "1")).await?;
    client.send("say", &(0, "hello"))?;
    client.leave().await?;

    let mut plain = TcpStream::connect(address).await?;
    plain.write_all(b"GET /play HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n").await?;
    let mut answer = String::new();
    plain.read_to_string(&mut answer).await?;
    assert!(answer.starts_with("HTTP/1.1 400") && answer.ends_with("pass on the Upgrade header"), "{answer}");
    Ok(())
}

#[tokio::test]
async fn a_wrong_address_fails_at_once() -> Outcome {
    let address = serve(&Server::new(&Host::new(), admit)).await?;
    let connect = |url: String| Client::<Places>::connect(url, Hello::new("room", "1"));
    assert!(matches!(connect(format!("http://{address}/play")).await, Err(Error::Invalid { .. })));
    let error = connect(format!("ws://{address}/paly")).await.unwrap_err().to_string();
    assert_eq!(error, format!("could not connect: ws://{address}/paly: HTTP error: 404 Not Found"));
    Ok(())
}

#[tokio::test]
#[allow(deprecated, reason = "these take the one provider that is built")]
async fn a_client_plays_over_tls_if_it_trusts_the_certificate() -> Outcome {
    let rig = Rig::new(game())?;
    let plain = serve(&rig.server).await?;
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
    let config =
        rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(vec![issued.cert.der().clone()], key)?;
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("wss://{}/play", listener.local_addr()?);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let (Ok(mut outer), Ok(mut inner)) = (acceptor.accept(stream).await, TcpStream::connect(plain).await) {
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outer, &mut inner).await });
            }
        }
    });

    let untrusting = Client::<Places>::connect(&url, Hello::new("room", "1")).await;
    assert!(untrusting.unwrap_err().to_string().contains("certificate"));
    let mut roots = rustls::RootCertStore::empty();
    roots.add(issued.cert.der().clone())?;
    let tls = Arc::new(rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
    let mut client = Client::<Places>::builder(&url, Hello::new("room", "1")).tls(tls).connect().await?;
    client.send("say", &(0, "secret"))?;
    assert_eq!(client.recv::<Said>("said").await?.1, "secret");
    Ok(())
}
