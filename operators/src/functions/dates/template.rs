//! The `format` argument of `$dateToString` and `$dateFromString`.

use aggrow_document::{Result, fail};

#[derive(Clone, Copy)]
pub enum Piece {
    Literal(u8),
    /// The letter after a `%`.
    Specifier(u8),
}

/// Splits a format whose specifiers must be among `letters`.
pub fn pieces(format: &[u8], letters: &[u8]) -> Result<Vec<Piece>> {
    let (mut bytes, mut pieces) = (format.iter().copied(), Vec::with_capacity(format.len()));
    while let Some(byte) = bytes.next() {
        pieces.push(match byte {
            b'%' => match bytes.next() {
                Some(b'%') => Piece::Literal(b'%'),
                Some(letter) if letters.contains(&letter) => Piece::Specifier(letter),
                Some(letter) => fail!(18536, "%{} is not a specifier of this date format", char::from(letter)),
                None => fail!(18535, "the date format ends in a lone '%'"),
            },
            _ => Piece::Literal(byte),
        });
    }
    Ok(pieces)
}
