//! A small game that notes all that it is told, and ways to play it.

use std::collections::BTreeMap;
use std::time::Duration;

use frameloop::{BoxError, Builder, Control, Host, Input, Loop, Output, Stage, StepInput};
use frameloop_net::wire::{Down, Greeting, LAST, Up, Why};
use frameloop_net::{Admit, Arrival, Client, Error, Hello, Link, Message, Net, Pipe, Refusal, Serve, Server, Viewer};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub type Outcome<T = ()> = Result<T, BoxError>;

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub async fn wait(millis: u64) {
    tokio::time::sleep(ms(millis)).await;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    /// Each step adds the player's control.
    pub places: BTreeMap<u64, i64>,
    pub log: Vec<String>,
    pub banned: Vec<u64>,
}

/// For whom it is, or 0 for all; and the text.
pub type Said = (u64, String);

pub fn game() -> Builder<World> {
    game_with(|net| net)
}

pub fn game_with(adjust: impl FnOnce(Net<World>) -> Net<World>) -> Builder<World> {
    let controls = StepInput::<i64>::serializable("controls", 4);
    let arrivals = Input::<Arrival<String>>::serializable("arrivals", 8);
    let say = Input::<Message<Said>>::serializable("say", 16);
    let shots = Input::<Message<()>>::serializable("shots", 16);
    let said = Output::<Said>::serializable("said", 2_048);
    let net = Net::view(|world: &World, _| world.places.clone())
        .controls(&controls)
        .arrivals(&arrivals)
        .messages(&say)
        .messages(&shots)
        .events_for(&said, |(to, _): &Said, viewer: Viewer| *to == 0 || viewer.player() == Some(*to))
        .turn_out(|world, viewer| world.banned.contains(&viewer.player()?).then(|| "you are banned".into()));
    Loop::builder(World::default())
        .name("room")
        .output(&said)
        .serve(adjust(net))
        .on_input(Stage::Early, &arrivals, |world, arrival, _| match arrival {
            Arrival::Came { player, data } => world.log.push(format!("{player} came as {data}")),
            Arrival::Left { player } => world.log.push(format!("{player} left")),
        })
        .on_input(Stage::Early, &say, move |world, message, tick| {
            world.log.push(format!("{} said {}", message.player(), message.value().1));
            said.send(tick, message.into_value());
        })
        .on_input(Stage::Fixed, &shots, |world, shot, tick| {
            world.log.push(format!("{} shot in {} seeing {}", shot.player(), tick.number(), shot.seen().as_micros()));
        })
        .on_step_input(Stage::Fixed, &controls, |world, player, control, _| match control {
            Control::Joined => {
                world.log.push(format!("{player} sat"));
                world.places.insert(player, 0);
            }
            Control::Left => {
                world.log.push(format!("{player} rose"));
                world.places.remove(&player);
            }
            control => *world.places.entry(player).or_default() += control.into_value().unwrap_or(0),
        })
}

pub type Places = BTreeMap<u64, i64>;

/// A token is a player's number, or "watch".
pub async fn admit(hello: Hello) -> Result<Admit, Refusal> {
    match hello.token().parse() {
        Ok(player) => Ok(Admit::player(player).with(&format!("p{player}"))),
        Err(_) if hello.token() == "watch" => Ok(Admit::watcher()),
        Err(_) => Err(Refusal::new("that token is unknown")),
    }
}

pub struct Rig<S> {
    pub host: Host,
    pub server: Server,
    pub link: Link,
    pub game: Loop<S>,
}

impl<S: Send + 'static> Rig<S> {
    pub fn new(builder: Builder<S>) -> Outcome<Self> {
        let host = Host::new();
        let server = Server::new(&host, admit);
        Ok(Self { game: builder.name("room").spawn_on(&host)?, link: Link::to(&server), server, host })
    }

    pub async fn join<V: DeserializeOwned + Send + Sync + 'static>(&self, token: &str) -> Result<Client<V>, Error> {
        join(&self.link, token).await
    }

    /// Goes on with another loop, on a new host.
    pub fn replace(&mut self, builder: Builder<S>) -> Outcome {
        self.host = Host::new();
        self.server = Server::new(&self.host, admit);
        self.game = builder.name("room").spawn_on(&self.host)?;
        self.link.point_to(&self.server);
        Ok(())
    }
}

impl Rig<World> {
    pub async fn player(&self, token: &str) -> Result<Client<Places>, Error> {
        self.join(token).await
    }

    pub async fn log(&self) -> Outcome<Vec<String>> {
        Ok(self.game.handle().with(|world| world.log.clone()).await?)
    }
}

pub async fn join<V: DeserializeOwned + Send + Sync + 'static>(link: &Link, token: &str) -> Result<Client<V>, Error> {
    Client::connect(link, Hello::new("room", token)).await
}

/// The events that have come, with "missed" for each gap.
pub fn heard<V: DeserializeOwned + Send + Sync + 'static>(client: &Client<V>) -> Vec<String> {
    let next = || match client.try_recv::<Said>("said") {
        Ok(said) => said.map(|(_, text)| text),
        Err(error) => matches!(error, Error::Missed { .. }).then(|| "missed".into()),
    };
    std::iter::from_fn(next).collect()
}

pub fn greeting(token: &str) -> Greeting {
    Greeting { room: "room".into(), token: token.into(), session: 77, attempt: 1, ..Greeting::default() }
}

pub fn bytes_of(packets: &[Up<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for packet in packets {
        packet.write(&mut bytes);
    }
    bytes
}

/// A client that does only what the test says.
pub struct Bare(pub Pipe);

impl Bare {
    pub async fn enter(link: &Link, token: &str) -> Self {
        let mut bare = Self(link.open());
        bare.0.send(greeting(token).to_bytes()).await;
        bare.batch().await;
        wait(50).await;
        bare
    }

    pub async fn batch(&mut self) -> Option<Vec<u8>> {
        let mut batch = Vec::new();
        loop {
            let message = self.0.recv().await?;
            batch.extend(&message[1..]);
            if message[0] == LAST {
                return Some(batch);
            }
        }
    }

    /// Reads on to the end, and gives the server's last words.
    pub async fn close(mut self) -> Option<(Why, String)> {
        loop {
            let batch = self.batch().await?;
            let mut rest = &batch[..];
            while !rest.is_empty() {
                if let Down::Close { why, reason } = Down::take(&mut rest).ok()? {
                    return Some((why, reason.into()));
                }
            }
        }
    }
}
