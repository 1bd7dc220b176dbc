//! Bytes that are expected at some place in a buffer.

/// Testing for it takes a few instructions, and the position after it does not have to wait for the test.
#[derive(Clone, Debug, Default)]
pub struct Prefix {
    words: [u128; 2],
    masks: [u128; 2],
    bytes: Box<[u8]>,
}

const WINDOW: usize = 32;

#[inline(always)]
fn words(window: &[u8; WINDOW]) -> [u128; 2] {
    std::array::from_fn(|half| u128::from_le_bytes(window.as_chunks().0[half]))
}

impl Prefix {
    pub fn new(bytes: &[u8]) -> Self {
        let window =
            |byte: &dyn Fn(u8) -> u8| words(&std::array::from_fn(|at| bytes.get(at).map_or(0, |&found| byte(found))));
        Self { words: window(&|byte| byte), masks: window(&|_| 0xff), bytes: bytes.into() }
    }

    /// Where it ends, if it stands at `at`.
    #[inline(always)]
    pub fn end(&self, bytes: &[u8], at: usize) -> Option<usize> {
        let rest = &bytes[at..];
        let differs = |found: u128, half: usize| (found ^ self.words[half]) & self.masks[half];
        let is_there = match (self.bytes.len(), rest.first_chunk(), rest.first_chunk()) {
            (..=16, Some(first), _) => differs(u128::from_le_bytes(*first), 0) == 0,
            (..=WINDOW, _, Some(window)) => differs(words(window)[0], 0) | differs(words(window)[1], 1) == 0,
            _ => rest.starts_with(&self.bytes),
        };
        is_there.then_some(at + self.bytes.len())
    }

    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.bytes.len();
        out.extend_from_slice(&self.words[0].to_le_bytes());
        out.truncate(end);
        if let Some(rest @ [_, ..]) = self.bytes.get(16..) {
            out.extend_from_slice(rest);
        }
    }
}

/// Appends a range of `bytes`. A short one is copied at a fixed size, which takes a few instructions and no call.
#[inline(always)]
pub fn append_range(out: &mut Vec<u8>, bytes: &[u8], start: usize, len: usize) {
    match bytes[start..].first_chunk::<WINDOW>() {
        Some(window) if len <= WINDOW => append_part(out, window, len),
        _ if let (true, Some(window)) = (len <= 2 * WINDOW, bytes[start..].first_chunk::<{ 2 * WINDOW }>()) => {
            append_part(out, window, len)
        }
        _ => append_long(out, &bytes[start..start + len]),
    }
}

#[inline(always)]
pub(crate) fn append_part<const N: usize>(out: &mut Vec<u8>, window: &[u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(window);
    out.truncate(end);
}

/// Inlined, it would be merged with the short copy into one call for both.
#[inline(never)]
pub(crate) fn append_long(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(bytes);
}
