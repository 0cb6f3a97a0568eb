//! The bounds on size, memory and depth.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::*;

#[test]
fn a_value_may_fill_its_limit_and_no_more() {
    let value = (Point { x: 1, y: 2 }, vec![200u8; 40], "text");
    let whole = bytes(&value);
    let mut out = vec![7; 100];
    for limit in 0..whole.len() {
        let error = append(&value, &mut out, limit).unwrap_err();
        assert_eq!(error.to_string(), format!("the value takes more than the limit of {limit} bytes"));
        assert_eq!(out, [7; 100]);
    }
    append(&value, &mut out, whole.len()).unwrap();
    assert_eq!(out[100..], whole);
}

#[test]
fn an_endless_value_stops_at_the_limit() {
    let mut out = Vec::new();
    assert!(append(&written!(|s| s.collect_seq(std::iter::from_fn(|| Some(1)))), &mut out, 1000).is_err());
    assert_eq!(out.capacity(), 1000);
}

#[test]
fn a_large_run_takes_a_byte_each_in_a_buffer_that_is_little_larger() {
    let run = Vec::from_iter((0..=255u8).cycle().take(5 << 20));
    let out = bytes(&run);
    assert_eq!(out.len(), run.len() + 8);
    assert!(out.capacity() <= out.len() / 8 * 9);
    assert!(from_slice::<Blob>(&out).unwrap().0 == run);
}

#[test]
fn a_failed_allocation_is_an_error() {
    let size = usize::MAX / 2 + 1;
    let error = BoundedBuffer::new(&mut Vec::new(), usize::MAX).resize(0..0, size).unwrap_err();
    assert_eq!(error.to_string(), format!("there is no memory for a buffer of {size} bytes"));
}

#[test]
fn the_buffer_says_why_postcard_failed() {
    let save = |limit| {
        let mut out = vec![7];
        let mut buffer = BoundedBuffer::new(&mut out, limit);
        let result = postcard::to_io("abc", &mut buffer).map(drop).map_err(<ValueError as serde::ser::Error>::custom);
        (buffer.finish(result).map_err(|error| error.to_string()), out)
    };
    assert_eq!(save(4), (Ok(()), b"\x07\x03abc".to_vec()));
    assert_eq!(save(3), (Err("the value takes more than the limit of 3 bytes".into()), vec![7]));
}

#[test]
fn lengths_and_ends_are_checked() {
    let error = |bytes: &[u8]| from_slice::<IgnoredAny>(bytes).unwrap_err().to_string();
    for marker in [0xc6, 0xc9, 0xdb, 0xdd, 0xdf] {
        let bytes = [0x92, 0x90, marker, 0xff, 0xff, 0xff, 0xff, 0];
        assert_eq!(error(&bytes), "the bytes are damaged: they end before the value does");
    }
    // Either array alone would fit.
    assert_eq!(
        error(&[0x92, 0x90, 0x92, 0x92, 0, 0]),
        "the bytes are damaged: they end before the value does (at [0])"
    );
    assert_eq!(error(&[0x92, 0x90, 0, 0]), "the bytes are damaged: some are left over after the value");
    assert_eq!(error(&[0]), "the bytes are damaged: they do not begin with a table of names");
}

/// Grows a value by `levels` at a time, and checks that all the functions take exactly as much as fits.
fn nests_to_the_limit<T: Serialize + DeserializeOwned + 'static>(levels: usize, leaf: fn() -> T, wrap: fn(T) -> T) {
    let check = move || {
        let nested = |count| (0..count).fold(leaf(), |value, _| wrap(value));
        let fits = |count| append(&nested(count), &mut Vec::new(), usize::MAX).is_ok();
        let most = (0..=MAX_DEPTH / levels).rfind(|&count| fits(count)).unwrap();
        assert!(most >= MAX_DEPTH / levels - 1);
        let deepest = bytes(&nested(most));
        assert_eq!(bytes(&from_slice::<T>(&deepest).unwrap()), deepest);
        assert_eq!(bytes(&from_slice_unrenamed::<T>(&deepest).unwrap()), deepest);
        from_slice::<IgnoredAny>(&deepest).unwrap();
        checksum(&nested(most)).unwrap();
        assert!(write_error(nested(most + 1)).starts_with(TOO_DEEP));
        assert!(checksum(&nested(most + 1)).unwrap_err().to_string().starts_with(TOO_DEEP));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

const TOO_DEEP: &str = "the value is nested more than 512 levels deep";

#[derive(Debug, Serialize, Deserialize)]
struct Chain(Option<Box<Chain>>);

#[test]
fn the_deepest_values_fit_on_a_small_stack() {
    #[derive(Default, Serialize, Deserialize)]
    struct Tree {
        name: String,
        items: Vec<u32>,
        place: [f64; 3],
        id: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        owner: Option<String>,
        size: (f32, f32),
        alive: bool,
        children: BTreeMap<u8, Tree>,
    }
    #[derive(Serialize, Deserialize)]
    enum Sum {
        Zero,
        Minus(Box<Sum>),
        Add(Box<Sum>, u8),
        Named { sum: Box<Sum> },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Message {
        End,
        Forward { to: String, message: Box<Message> },
    }
    nests_to_the_limit(2, || Chain(None), |next| Chain(Some(next.into())));
    nests_to_the_limit(2, Tree::default, |child| Tree { children: [(1, child)].into(), ..Tree::default() });
    nests_to_the_limit(1, || Sum::Zero, |sum| Sum::Minus(sum.into()));
    nests_to_the_limit(2, || Sum::Zero, |sum| Sum::Add(sum.into(), 200));
    nests_to_the_limit(2, || Sum::Zero, |sum| Sum::Named { sum: sum.into() });
    nests_to_the_limit(1, || Message::End, |next| Message::Forward { to: "a".into(), message: next.into() });
    nests_to_the_limit(1, || serde_json::Value::Null, |value| vec![value].into());
}

#[test]
fn deeper_bytes_are_an_error_even_in_a_field_that_is_skipped() {
    let layers: [&[u8]; 4] = [&[0x91], &[0x81, 0], &[0x92, 0xd4, 9, 0], &[0x92, 0xd4, 10, 0]];
    for layer in layers {
        let bytes =
            |depth| [b"\x92\x91\x93\xa1x\xa1y\xa1z\x94\xd4\x07\0\x01\x02", &*layer.repeat(depth), &[0]].concat();
        assert_eq!(from_slice::<Point>(&bytes(MAX_DEPTH - 1)).unwrap(), Point { x: 1, y: 2 });
        for depth in [MAX_DEPTH, 100_000] {
            let error = from_slice::<Point>(&bytes(depth)).unwrap_err().to_string();
            assert!(error.starts_with(TOO_DEEP) && error.len() < 200, "{error}");
        }
    }
}

#[test]
fn wrappers_that_only_the_reader_has_count_too() {
    assert_eq!(read_error::<Chain>(5), TOO_DEEP);
}
