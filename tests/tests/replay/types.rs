//! Ordinary serde types, through a snapshot's bytes.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;

use frameloop::replay::{Encoding, Snapshot};
use frameloop::{BoxError, Error, Input, Loop, Stage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::game::*;

async fn hand_over<T: Serialize + DeserializeOwned + Send + 'static>(state: T) -> Result<Snapshot, Error> {
    let snapshot = Loop::builder(state).capture_state().spawn()?.handle().snapshot_and_stop().await?;
    Snapshot::read(&bytes_of(&snapshot)[..])
}

/// As the state, and as a value that waits in an input.
async fn comes_back<T: Serialize + DeserializeOwned + Clone + Debug + PartialEq + Send + Sync + 'static>(value: T) {
    let game = |input: &Input<T>, state| {
        Loop::builder(state)
            .paused()
            .capture_state()
            .on_input(Stage::Early, input, |seen: &mut Vec<T>, value, _| seen.push(value))
    };
    let input = Input::serializable("values", 1);
    input.try_send(value.clone()).unwrap();
    let file =
        bytes_of(&game(&input, vec![value.clone()]).spawn().unwrap().handle().snapshot_and_stop().await.unwrap());
    let restored = game(&Input::serializable("values", 1), Vec::new()).restore(Snapshot::read(&file[..]).unwrap());
    let restored = restored.spawn().unwrap();
    restored.handle().advance_frames(1).await.unwrap();
    assert_eq!(restored.shutdown().await.unwrap(), [value.clone(), value]);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    #[serde(skip)]
    #[expect(dead_code)]
    Draft,
    Buy(u8),
    Sell(u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Message {
    Walk { x: i32 },
    Invite { to: std::net::IpAddr, friends: HashSet<u8> },
}

#[tokio::test(start_paused = true)]
async fn what_serde_can_say_comes_back() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Bag {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        items: Vec<u8>,
        gold: u8,
        #[serde(flatten)]
        rest: BTreeMap<String, serde_json::Value>,
    }
    comes_back([Order::Buy(3), Order::Sell(4)]).await;
    comes_back(Bag {
        items: Vec::new(),
        gold: 9,
        rest: [("pet".into(), serde_json::json!({"hp": [1.5, null]}))].into(),
    })
    .await;
    comes_back([Message::Walk { x: -3 }, Message::Invite { to: [10, 0, 0, 1].into(), friends: (0..50).collect() }])
        .await;
    comes_back((Some(None::<u8>), Some(()), u128::MAX, BTreeMap::from([((1, 'a'), "b".to_string())]))).await;
    assert_eq!(hand_over(-0.0_f64).await.unwrap().state::<f64>().unwrap().to_bits(), (-0.0_f64).to_bits());
}

#[tokio::test(start_paused = true)]
async fn fields_and_variants_can_be_added_removed_and_moved() -> Result<(), BoxError> {
    #[derive(Serialize, Deserialize)]
    struct Old {
        luck: u8,
        order: Order,
        hp: u8,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    enum NewOrder {
        Hold,
        Sell(u8),
        Buy(u8),
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct New {
        hp: u8,
        order: NewOrder,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Grown {
        #[serde(default)]
        mana: u8,
        hp: u8,
        order: NewOrder,
        luck: u8,
    }
    let snapshot = hand_over(Old { luck: 1, order: Order::Buy(3), hp: 9 }).await?;
    assert_eq!(snapshot.state::<New>()?, New { hp: 9, order: NewOrder::Buy(3) });
    assert_eq!(snapshot.state::<Grown>()?, Grown { mana: 0, hp: 9, order: NewOrder::Buy(3), luck: 1 });
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn what_would_not_come_back_fails_the_hand_over() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Number {
        Real(f64),
        Whole(i64),
    }
    #[derive(Serialize, Deserialize)]
    struct Chain(Option<Box<Chain>>);

    assert!(replay_error(hand_over(Number::Whole(3)).await).to_string().contains("another value"));
    let chain = |links| (0..links).fold(Chain(None), |rest, _| Chain(Some(Box::new(rest))));
    assert!(hand_over(chain(200)).await.is_ok());
    assert!(replay_error(hand_over(chain(1_000)).await).to_string().contains("512"));
}

#[tokio::test(start_paused = true)]
async fn the_compact_encoding_is_a_choice_that_the_file_remembers() -> Result<(), BoxError> {
    let state = || vec![std::time::Duration::from_secs(1); 100];
    let saved = async |encoding| Loop::builder(state()).encoding(encoding).spawn()?.handle().snapshot().await;
    let (named, compact) = (saved(Encoding::Named).await?, saved(Encoding::Compact).await?);
    assert!(bytes_of(&compact).len() + 300 < bytes_of(&named).len());
    for (snapshot, other) in [(named, Encoding::Compact), (compact, Encoding::Named)] {
        assert_eq!(
            Loop::builder(Vec::<std::time::Duration>::new())
                .encoding(other)
                .restore(snapshot)
                .spawn()?
                .shutdown()
                .await?,
            state()
        );
    }

    let tagged = Loop::builder(Message::Walk { x: 1 }).encoding(Encoding::Compact).capture_state().spawn()?;
    assert!(replay_error(tagged.handle().snapshot_and_stop().await).to_string().contains("cannot be read back"));
    assert_eq!(tagged.shutdown().await?, Message::Walk { x: 1 });
    Ok(())
}
