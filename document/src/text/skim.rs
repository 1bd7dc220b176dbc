//! Finds the ends of plain JSON's tokens and values, sixteen bytes at a time.

use wide::u8x16;

/// The sixteen bytes from `at`, with zeros past the end.
#[inline(always)]
pub fn window(bytes: &[u8], at: usize) -> [u8; 16] {
    #[cold]
    fn padded(rest: &[u8]) -> [u8; 16] {
        std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default())
    }
    match bytes.get(at..at + 16) {
        Some(window) => std::array::from_fn(|index| window[index]),
        None => padded(bytes.get(at..).unwrap_or_default()),
    }
}

#[inline(always)]
fn find(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u32) -> usize {
    loop {
        match stops(u8x16::from_array(window(bytes, at))) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
}

/// The next quote, backslash or control character. The end of the text counts as one.
#[inline(always)]
pub fn string_stop(bytes: &[u8], at: usize, quote: u8) -> usize {
    find(bytes, at, |window| {
        let is_control = window.min(u8x16::splat(0x1f)).simd_eq(window);
        (window.simd_eq(u8x16::splat(quote)) | window.simd_eq(u8x16::splat(b'\\')) | is_control).to_bitmask()
    })
}

#[inline(always)]
pub fn digits_end(bytes: &[u8], at: usize) -> usize {
    find(bytes, at, |window| {
        let digit = window - u8x16::splat(b'0');
        digit.max(u8x16::splat(10)).simd_eq(digit).to_bitmask()
    })
}

#[inline(always)]
fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or_default()
}

/// The next byte that is not blank, and where it is.
#[inline(always)]
fn token(bytes: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        match byte(bytes, at) {
            found @ b'!'.. => return (found, at),
            b' ' | b'\n' | b'\r' | b'\t' => at += 1,
            found => return (found, at),
        }
    }
}

/// The end of the string whose opening quote is at `at`.
#[inline(always)]
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = string_stop(bytes, at + 1, b'"');
        match byte(bytes, at) {
            b'"' => return Some(at + 1),
            b'\\' if b"\"\\/bfnrtu".contains(&byte(bytes, at + 1)) => at += 1,
            _ => return None,
        }
    }
}

/// The end of a number without an exponent.
#[inline(always)]
pub fn number_end(bytes: &[u8], at: usize) -> Option<usize> {
    let start = at + usize::from(byte(bytes, at) == b'-');
    let mut end = Some(digits_end(bytes, start)).filter(|&end| end > start)?;
    if byte(bytes, end) == b'.' {
        end = digits_end(bytes, end + 1);
    }
    matches!(byte(bytes, end), b',' | b'}' | b']' | ..=b' ').then_some(end)
}

/// Passes over a value and checks its syntax. `None` if it is anything but plain JSON of modest depth.
#[inline]
pub fn value_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    // Below a leading one, a bit for each open container that is set if it is an object.
    let mut open = 1u64;
    let after_name = |at: usize| {
        let (b'"', at) = token(bytes, at) else { return None };
        let (b':', at) = token(bytes, string_end(bytes, at)?) else { return None };
        Some(at + 1)
    };
    let word = |at: usize, word: &[u8]| bytes[at..].starts_with(word).then_some(at + word.len());
    loop {
        at = match token(bytes, at) {
            (b'"', at) => string_end(bytes, at)?,
            (bracket @ (b'{' | b'['), start) => match token(bytes, start + 1) {
                (closing, end) if closing == bracket + 2 => end + 1,
                (_, first) => {
                    open = open.checked_mul(2)? | u64::from(bracket == b'{');
                    at = if bracket == b'{' { after_name(first)? } else { first };
                    continue;
                }
            },
            (b't', at) => word(at, b"true")?,
            (b'f', at) => word(at, b"false")?,
            (b'n', at) => word(at, b"null")?,
            (_, at) => number_end(bytes, at)?,
        };
        at = loop {
            if open == 1 {
                return Some(at);
            }
            match (token(bytes, at), open & 1 == 1) {
                ((b',', comma), true) => break after_name(comma + 1)?,
                ((b',', comma), false) => break comma + 1,
                ((b'}', closing), true) | ((b']', closing), false) => (at, open) = (closing + 1, open / 2),
                _ => return None,
            }
        };
    }
}
