//! The bytes and the checksums, which files hold for ever.

use std::collections::BTreeMap;

use serde::ser::SerializeStruct;

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    Wait,
    Buy(u8),
    Move(i8, i8),
    Say {
        #[serde(skip_serializing_if = "Option::is_none")]
        to: Option<u8>,
        text: String,
    },
}

#[track_caller]
fn pinned<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, hex: &str, sum: u64) {
    let written: String = bytes(&value).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(written, hex.replace(' ', ""));
    assert_eq!(checksum(&value).unwrap(), sum);
    assert_eq!(checksum_of_format_2(&value).unwrap(), sum);
    comes_back(value);
}

#[test]
fn bytes_and_checksums_never_change() {
    pinned((true, 200u8, 300u16, 5u32, 6u64), "9290 95 c3 ccc8 cd012c 05 06", 0x5ef1d30bf850fbcb);
    pinned((-1i8, -200i16, 5i32, i64::MIN), "9290 94 ff d1ff38 05 d38000000000000000", 0xe7bbe293f9ecf36c);
    pinned((1.5f32, -0.0f64), "9290 92 ca3fc00000 cb8000000000000000", 0xe7649cd4263c3a3d);
    pinned(u128::MAX - 1, "9290 d803 fffffffffffffffffffffffffffffffe", 0x6b3642ba3095fe26);
    pinned(i128::MIN, "9290 d804 80000000000000000000000000000000", 0x771fdc2bac57534a);
    pinned(('é', String::from("frameloop")), "9290 92 d502c3a9 a96672616d656c6f6f70", 0xc637c8cac8eaf666);
    pinned((Blob(vec![1, 255]), vec![1u8, 2, 255], [0u8; 0]), "9290 93 c40201ff c703000102ff 90", 0x72c0c116a1c42905);
    pinned((None::<u8>, Some(()), Wrap(Marker)), "9290 93 c0 92d40900d40100 92d40a00d40100", 0xb5627e983a552fbc);
    pinned(BTreeMap::from([(1, 2), (3, 4)]), "9290 82 0102 0304", 0xfc3fa5fb41ce368c);
    pinned(
        [Point { x: 1, y: 2 }, Point { x: 3, y: 4 }],
        "9291 92a178a179 92 93d407000102 93d407000304",
        0x6ba4f7dbb6a36b41,
    );
    pinned([Order::Wait, Order::Buy(3)], "9292 81a45761697400 81a342757901 92 d40500 92d4060103", 0xd31d3403a006ba14);
    pinned(Order::Move(1, -1), "9291 81a44d6f766502 92d40600 9201ff", 0x5a79490b8ab2a263);
    pinned(
        Order::Say { to: None, text: "a".into() },
        "9292 81a353617903 91a474657874 92d40600 92d40801a161",
        0xe662a5963bc434fe,
    );
}

#[test]
fn ids_widen_with_the_table() {
    struct Numbered(u32);
    impl Serialize for Numbered {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_unit_variant("Order", self.0, "Wait")
        }
    }
    for (len, tail) in [(256, &[0x93, 0xd5, 7, 1, 0, 1, 2][..]), (65_536, &[0x93, 0xd6, 7, 0, 1, 0, 0, 1, 2])] {
        let bytes = bytes(&(Vec::from_iter((0..len).map(Numbered)), Point { x: 1, y: 2 }));
        assert!(bytes.ends_with(tail));
        let (orders, point): (Vec<Order>, Point) = from_slice(&bytes).unwrap();
        assert_eq!((orders.len(), point), (len as usize, Point { x: 1, y: 2 }));
    }
}

#[test]
fn a_name_has_a_limit() {
    let long = written!(|s| {
        let mut fields = s.serialize_struct("", 1)?;
        fields.serialize_field(const { unwrap_text(&[b'a'; 1025]) }, &1)?;
        fields.end()
    });
    const fn unwrap_text(bytes: &[u8]) -> &str {
        let Ok(text) = str::from_utf8(bytes) else { panic!() };
        text
    }
    assert_eq!(write_error(long), format!("the name {}… is over 1024 bytes long", "a".repeat(32)));
}

fn sum(value: impl Serialize) -> u64 {
    checksum(&value).unwrap()
}

#[test]
fn a_checksum_ignores_the_order_of_entries_and_the_bits_of_a_nan() {
    assert_eq!(sum(written!(|s| s.collect_map([(3, 4), (1, 2)]))), sum(BTreeMap::from([(1, 2), (3, 4)])));
    assert_eq!(sum((f32::NAN, f64::NAN)), sum((f32::from_bits(0xff80_0001), -f64::NAN)));
}

#[test]
fn a_checksum_ignores_nothing_else() {
    let mut sums = vec![
        sum(BTreeMap::from([(1, 2), (3, 4)])),
        sum(BTreeMap::from([(1, 4), (3, 2)])),
        sum(BTreeMap::from([(2, 1), (4, 3)])),
        sum(BTreeMap::<u8, u8>::new()),
        sum(written!(|s| s.collect_map([(1, 2), (1, 2)]))),
    ];
    sums.extend([sum(0.0), sum(-0.0), sum(0.0f32), sum(0u8), sum(0u32), sum(0i32), sum(false), sum(f64::NAN)]);
    sums.extend([sum(()), sum(None::<u8>), sum(Some(())), sum(Some(None::<u8>)), sum(Wrap(())), sum([(); 0])]);
    sums.extend([sum(("a", "b")), sum(("ab", "")), sum("a"), sum("\0a"), sum("a\0"), sum('a'), sum(Blob(vec![97]))]);
    sums.extend([sum([1, 2]), sum([2, 1]), sum(([1], 2)), sum(([1, 2],)), sum(Point { x: 1, y: 2 })]);
    sums.extend([sum(Order::Wait), sum("Wait"), sum([1.0, 1.0]), sum([-1.0, -1.0])]);
    assert_eq!(std::collections::BTreeSet::from_iter(&sums).len(), sums.len());
}
