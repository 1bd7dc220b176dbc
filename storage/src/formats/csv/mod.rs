//! CSV with a header, in which dots nest and blank cells are missing.

mod cell;
mod header;
mod spellings;

use std::sync::Arc;

use aggrow_document::column::Builder;
use aggrow_document::{Column, Error, Kind, Need, Result, code, ensure, error};
use csv::{ByteRecord, ReaderBuilder};
use memchr::{memchr_iter, memrchr};

use self::header::Header;
use super::chunks::{Chunk, Chunks};
use super::{Blocks, Decode, peek};
use crate::ReadOptions;
use crate::medium::Input;

/// The header and the rows that show the separator lie within this many bytes.
const SAMPLE_BYTES: u64 = 1 << 20;

pub fn blocks(input: Input, options: &ReadOptions) -> Result<Blocks> {
    let (sample, mut input) = peek(input, SAMPLE_BYTES)?;
    let Some((header, start)) = Header::find(&sample, options)? else { return Ok(Box::new(std::iter::empty())) };
    std::io::copy(&mut std::io::Read::take(&mut input, start as u64), &mut std::io::sink())?;
    let (separator, header) = (header.separator, Arc::new(header));
    let mut lines_before = memchr_iter(b'\n', &sample[..start]).count();
    Ok(Box::new(Chunks::new(input, move |text| scan_quotes(text, separator).0).map(move |chunk| {
        let (Chunk { bytes, is_last }, header, first_line) = (chunk?, header.clone(), lines_before);
        lines_before += memchr_iter(b'\n', &bytes).count();
        Ok(Box::new(move |need: &_| {
            parse(&bytes, is_last, &header, need).map_err(|(offset, error)| at_line(error, &bytes, offset, first_line))
        }) as Decode)
    })))
}

fn at_line(error: Error, text: &[u8], offset: usize, lines_before: usize) -> Error {
    // A record's position may be that of the line breaks before it.
    let offset = offset + text[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
    error.within(format_args!("line {}", lines_before + 1 + memchr_iter(b'\n', &text[..offset]).count()))
}

fn reader(text: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

/// The end of the last whole record, and the start of a quoted cell that is still open. Only a cell's first byte opens one.
fn scan_quotes(text: &[u8], separator: u8) -> (Option<usize>, Option<usize>) {
    let line_end = |range: std::ops::Range<usize>| {
        let piece = &text[range.clone()];
        memrchr(b'\n', piece).or_else(|| memrchr(b'\r', piece)).map(|at| range.start + at + 1)
    };
    let (mut end, mut opened, mut closed) = (None, None, 0);
    for at in memchr_iter(b'"', text) {
        if opened.take().is_some() {
            closed = at + 1;
        } else if at == closed || [separator, b'\n', b'\r'].contains(&text[at - 1]) {
            (end, opened) = (line_end(closed..at).or(end), Some(at));
        }
    }
    (opened.map_or_else(|| line_end(closed..text.len()).or(end), |_| end), opened)
}

/// A failure comes with its offset.
fn parse(text: &[u8], is_last: bool, header: &Header, need: &Need) -> Result<Column, (usize, Error)> {
    let fault = |offset, cause| (offset, error!(code::FAILED_TO_PARSE, "{cause}"));
    simdutf8::compat::from_utf8(text).map_err(|error| fault(error.valid_up_to(), "the text is not UTF-8"))?;
    if let Some(opened) = is_last.then(|| scan_quotes(text, header.separator).1).flatten() {
        return Err(fault(opened, "this cell has no closing quote"));
    }
    let (mut records, mut record, mut documents) =
        (reader(text, header.separator), ByteRecord::new(), Builder::default());
    while records.read_byte_record(&mut record).map_err(|_| fault(0, "the text is not CSV"))? {
        if record.iter().all(is_blank) {
            continue;
        }
        let row = |out: &mut Vec<u8>| {
            let (cells, width) = (record.len(), header.width);
            let fits = cells >= width && record.iter().skip(width).all(is_blank);
            ensure!(fits, code::FAILED_TO_PARSE, "this row has {cells} cells, but the header has {width}");
            header.write_row(&record, need, out).map(|()| Kind::Document)
        };
        documents
            .try_push_with(row)
            .map_err(|error| (record.position().map_or(0, |position| position.byte() as usize), error))?;
    }
    Ok(documents.finish())
}
