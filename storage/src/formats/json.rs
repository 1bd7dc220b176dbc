//! Extended JSON and shell text: one document a line, spread over lines, or in an array.

use std::io::Read;

use aggrow_document::column::Builder;
use aggrow_document::text::{Parser, Purpose, Records, SyntaxError};
use aggrow_document::{Column, Document, Kind, Need, Result};
use memchr::{memchr_iter, memchr2, memrchr_iter};

use super::Decode;
use super::chunks::{Chunk, Chunks};

/// Cuts the text between documents, so that the pieces can be parsed side by side.
pub fn blocks(input: Box<dyn Read + Send>) -> impl Iterator<Item = Result<Decode>> + Send {
    let (mut lines_before, mut is_array) = (0, None);
    Chunks::new(input, |text| between_lines(text).or_else(|| after_last_document(text))).map(move |chunk| {
        let Chunk { bytes, is_last, .. } = chunk?;
        let opens_array =
            || Parser::new(&String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]), Purpose::Data).peek();
        let must_close = *is_array.get_or_insert_with(|| opens_array() == Some(b'[')) && is_last;
        let first_line = lines_before;
        lines_before += memchr_iter(b'\n', &bytes).count();
        Ok(Box::new(move |need: &_| parse(&bytes, must_close, need).map_err(|error| error.locate(&bytes, first_line)))
            as Decode)
    })
}

/// A string cannot span lines and values need commas, so only the top level has `}` and `{` around a line break.
fn between_lines(text: &[u8]) -> Option<usize> {
    let is_boundary =
        |&at: &usize| text[..at].trim_ascii_end().ends_with(b"}") && text[at..].trim_ascii_start().starts_with(b"{");
    memrchr_iter(b'\n', text)
        .filter(|&at| text.get(at + 1).is_some_and(|next| !b"\r\n".contains(next)))
        .find(is_boundary)
        .map(|at| at + 1)
}

/// Follows the nesting from the start, for layouts in which line breaks show nothing.
fn after_last_document(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut last) = (0, 0usize, None);
    while let Some(&byte) = text.get(at) {
        at += 1;
        let skipped = match (byte, text.get(at)) {
            (b'/', Some(b'/')) => memchr::memchr(b'\n', &text[at..]),
            (b'/', Some(b'*')) => memchr::memmem::find(&text[at + 1..], b"*/").map(|end| end + 3),
            (b'"' | b'\'' | b'/', _) => quoted_len(&text[at..], byte),
            (b'{' | b'}', _) => {
                depth = if byte == b'{' { depth + 1 } else { depth.saturating_sub(1) };
                last = (depth == 0).then_some(at).or(last);
                continue;
            }
            _ => continue,
        };
        let Some(skipped) = skipped else { break };
        at += skipped;
    }
    last
}

fn quoted_len(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr2(quote, b'\\', text.get(at..)?)?;
        if text[at] == quote {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn parse(bytes: &[u8], must_close_array: bool, need: &Need) -> Result<Column, SyntaxError> {
    let fault = |offset, message: &str| SyntaxError { offset, message: message.into() };
    let text =
        simdutf8::compat::from_utf8(bytes).map_err(|error| fault(error.valid_up_to(), "the text is not UTF-8"))?;
    let (mut parser, mut documents) = (Parser::new(text, Purpose::Data), Builder::default());
    documents.reserve_bytes(if *need == Need::Whole { bytes.len() * 9 / 8 } else { 0 });
    let (mut records, mut is_closed) = (Records::new(text, need), false);
    while let Some(next) = parser.peek() {
        is_closed = next == b']' || (is_closed && next == b';');
        if matches!(next, b'[' | b']' | b',' | b';') {
            parser.eat(next);
            continue;
        }
        let offset = parser.offset();
        documents.try_push_with(|out| {
            let start = out.len();
            let read = records.read(offset, out);
            parser = Parser::new(text, Purpose::Data).at(read.unwrap_or(offset), 0);
            match read.map_or_else(|| parser.value(out), |_| Ok(Kind::Document))? {
                Kind::Document if out.len() - start <= Document::MAX_BYTES => Ok(Kind::Document),
                Kind::Document => Err(fault(offset, "this document is larger than 16 MiB")),
                kind => Err(fault(offset, &format!("expected a document, found a value of type {kind}"))),
            }
        })?;
    }
    if must_close_array && !is_closed {
        return Err(fault(bytes.len(), "the array of documents has no closing ']'"));
    }
    Ok(documents.finish())
}
