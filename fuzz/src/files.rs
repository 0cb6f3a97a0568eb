//! Gets a fuzzer past the framing of recordings and snapshots: their lengths and checksums.

use std::fs;

use libfuzzer_sys::fuzzer_mutate;

const PREAMBLE: usize = 11;
const BLOCK_HEAD: usize = 12;

/// Seeds the corpus with the released files that have this extension.
pub fn seed_released(extension: &str) {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/tests/replay/files")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|found| found == extension) {
            crate::seed(path.file_name().unwrap().to_str().unwrap(), &fs::read(&path).unwrap());
        }
    }
}

/// The payloads, as far as the file has them.
fn blocks(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    pieces(file.get(PREAMBLE..).unwrap_or_default(), BLOCK_HEAD)
}

/// Splits bytes in which each piece has a head that starts with its length.
fn pieces(mut rest: &[u8], head: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, body) = (u32::from_le_bytes(*rest.first_chunk()?), rest.get(head..)?);
        let piece;
        (piece, rest) = body.split_at(body.len().min(length as usize));
        Some(piece)
    })
}

/// The file with checksums that fit whatever it holds.
pub fn repaired(file: &[u8]) -> Vec<u8> {
    let (mut repaired, mut start) = (file.to_vec(), PREAMBLE);
    for (number, payload) in (0_u64..).zip(blocks(file)) {
        let of_length = crc32fast::hash(&[&number.to_le_bytes(), &file[start..start + 4]].concat());
        let checksums = [of_length, crc32fast::hash(payload)].map(u32::to_le_bytes);
        repaired[start + 4..start + BLOCK_HEAD].copy_from_slice(checksums.as_flattened());
        start += BLOCK_HEAD + payload.len();
    }
    repaired
}

/// Mostly changes, moves or drops whole records, and keeps the lengths right.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut dice = u64::from(seed);
    let mut roll = |sides: usize| {
        dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (dice >> 33) as usize % sides
    };
    let stream = blocks(&data[..size]).collect::<Vec<_>>().concat();
    let mut records: Vec<_> = pieces(&stream, 4).map(<[u8]>::to_vec).collect();
    if records.is_empty() || roll(8) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }

    // The long ones are the opening and the keyframes, which have the most to get wrong.
    let [first, second, other] = [(); 3].map(|()| roll(records.len()));
    let index = if records[first].len() > records[second].len() { first } else { second };
    let index = if roll(4) == 0 { 0 } else { index };
    match roll(12) {
        0 if other > 0 => drop(records.drain(other..records.len().min(other + 1 + roll(16)))),
        1 if other > 0 => records.insert(other, records[first].clone()),
        2 => records.truncate(other + 1),
        3 | 4 => widen(&mut records[index], &mut roll),
        _ => {
            let record = &mut records[index];
            let length = record.len();
            record.resize(length + 32, 0);
            let length = fuzzer_mutate(record, length, length + 32);
            record.truncate(length);
        }
    }

    let framed = |piece: &[u8], head| [&(piece.len() as u32).to_le_bytes(), &[0; BLOCK_HEAD][4..head], piece].concat();
    let stream: Vec<_> = records.iter().flat_map(|record| framed(record, 4)).collect();
    let blocks: Vec<_> = stream.chunks(64 << roll(11)).flat_map(|block| framed(block, BLOCK_HEAD)).collect();
    let file = repaired(&[&data[..PREAMBLE], &blocks].concat());
    let size = file.len().min(max_size);
    data[..size].copy_from_slice(&file[..size]);
    size
}

/// Puts a number near a power of two in the place of what may be a varint. No change of a single byte can do that.
fn widen(record: &mut Vec<u8>, roll: &mut impl FnMut(usize) -> usize) {
    let start = roll(record.len() + 1);
    let end = record[start..].iter().position(|byte| *byte < 0x80).map_or(start, |last| start + last + 1);
    let power = [0, 1, 1 << 16, 1 << 32, 1 << 62, 1 << 63, 1_u64 << roll(64)][roll(7)];
    record.splice(start..end, postcard::to_stdvec(&power.wrapping_sub(roll(3) as u64)).unwrap());
}
