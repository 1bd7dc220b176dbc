//! Damaged messages are refused, and never make the parser panic.

use aggrow::{Document, Object, Result, Value, object};
use aggrow_server::wire::{Compressor, Frame, Header};

const LIMIT: usize = 1 << 16;

fn framed(opcode: u32, body: &[u8]) -> Vec<u8> {
    [&[body.len() as u32 + 16, 7, 0, opcode].map(u32::to_le_bytes).concat(), body].concat()
}

/// One of each form, all of the same command.
fn messages(command: &Object) -> Vec<Vec<u8>> {
    let command = command.document().as_bytes();
    let sequence = [b"documents\0", command, command].concat();
    let sections = [&[0][..], command, &[1], &(sequence.len() as u32 + 4).to_le_bytes(), &sequence].concat();
    let body = [&[0; 4], &sections[..]].concat();
    let mut checked = framed(2013, &[&[1, 0, 0, 0], &sections[..], &[0; 4]].concat());
    checked.truncate(checked.len() - 4);
    checked.extend(crc32c::crc32c(&checked).to_le_bytes());
    let compressed = [Compressor::None, Compressor::Snappy, Compressor::Zlib, Compressor::Zstd].map(|compressor| {
        let prefix = [2013, body.len() as u32].map(u32::to_le_bytes).concat();
        framed(2012, &[&prefix[..], &[compressor as u8], &compressor.compress(&body).unwrap()].concat())
    });
    let query = framed(2004, &[&[0; 4][..], b"admin.$cmd\0", &[0; 8], command].concat());
    [checked, framed(2013, &body), query].into_iter().chain(compressed).collect()
}

fn command() -> Object {
    let text = "{a: [1, 2.5, 'x', /a/i, null, true, {b: Decimal128('1')}], c: BinData(0, 'AAE='), d: new Date(0)}";
    object! {"insert": "c", "value": aggrow::text::parse(text, aggrow::text::Purpose::Query).unwrap(), "$db": "d"}
}

fn walk(document: Document) -> usize {
    let size = |value| if let Value::Document(inner) | Value::Array(inner) = value { walk(inner) } else { 1 };
    document.values().map(size).sum()
}

/// Gives the command, after reading every value in the message.
fn parse(mut bytes: &[u8]) -> Result<Option<Object>> {
    let Some(header) = Header::read(&mut bytes)?.filter(|header| header.body_bytes <= LIMIT) else { return Ok(None) };
    let frame = Frame::read(header, &mut bytes, LIMIT)?;
    let message = frame.parse()?;
    let documents = message.sequences.iter().flat_map(|sequence| &sequence.documents);
    std::hint::black_box(documents.chain([&message.command]).copied().map(walk).sum::<usize>());
    Ok(Some(message.command.into()))
}

#[test]
fn every_form_gives_its_command() {
    messages(&command()).iter().for_each(|message| assert_eq!(parse(message).unwrap(), Some(command())));
}

#[test]
fn a_checksum_notices_any_flipped_byte_of_the_sections() {
    let message = messages(&command()).swap_remove(0);
    for at in 20..message.len() {
        let mut damaged = message.clone();
        damaged[at] ^= 1;
        assert!(parse(&damaged).is_err(), "byte {at}");
    }
}

#[test]
fn size_and_nesting_are_bounded_in_every_form() {
    let deep = (0..Document::MAX_DEPTH).fold(object! {}, |inner, _| object! {"a": inner});
    messages(&deep).iter().for_each(|message| assert_eq!(parse(message).unwrap_err().code(), 22));
    messages(&object! {"a": "x".repeat(LIMIT)})
        .iter()
        .for_each(|message| assert!(!matches!(parse(message), Ok(Some(_)))));
}

/// `AGGROW_FUZZ_ROUNDS` makes it run longer.
#[test]
fn no_damage_makes_it_panic() {
    let rounds = std::env::var("AGGROW_FUZZ_ROUNDS").map_or(200_000, |rounds| rounds.parse().unwrap());
    let (seeds, mut random, mut accepted) = (messages(&command()), fastrand::Rng::with_seed(1), 0);
    for _ in 0..rounds {
        let mut bytes = seeds[random.usize(..seeds.len())].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            let until = (at + random.usize(1..=4)).min(bytes.len());
            let length = [0, 1, 4, 5, bytes.len() - at, i32::MAX as usize, usize::MAX][random.usize(..7)] as u32;
            match random.u8(..5) {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] = random.u8(..20),
                2 => bytes[at..until].copy_from_slice(&length.to_le_bytes()[..until - at]),
                3 => drop(bytes.drain(at..until)),
                _ => bytes.insert(at, random.u8(..)),
            }
        }
        // With the right size in the header, the damage reaches the deeper checks.
        if random.u8(..8) > 0 {
            let size = bytes.len() as u32;
            bytes[..4].copy_from_slice(&size.to_le_bytes());
        }
        accepted += usize::from(matches!(parse(&bytes), Ok(Some(_))));
    }
    assert!((rounds / 100..rounds / 2).contains(&accepted), "{accepted} of {rounds} were accepted");
}
