//! Writes levels and dictionary codes: as one run if they are all the same, and else packed, which is quickest to read.

/// The bits that the numbers up to this one take.
pub fn width(highest: u32) -> usize {
    (u32::BITS - highest.leading_zeros()) as usize
}

pub fn append_hybrid<T: Copy + PartialEq + Into<u32>>(out: &mut Vec<u8>, numbers: &[T], width: usize) {
    let Some((&first, rest)) = numbers.split_first() else { return };
    if rest == &numbers[..rest.len()] {
        append_header(out, numbers.len() << 1);
        return out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8)]);
    }
    append_header(out, numbers.len().div_ceil(8) << 1 | 1);
    append_packed(out, numbers, width);
}

fn append_header(out: &mut Vec<u8>, mut header: usize) {
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
}

/// Pads the numbers to whole groups of eight.
pub fn append_packed<T: Copy + Into<u32>>(out: &mut Vec<u8>, numbers: &[T], width: usize) {
    let (start, size) = (out.len(), numbers.len().div_ceil(8) * width);
    out.resize(start + size + 8, 0);
    let (bytes, mut pending, mut bit) = (&mut out[start..], 0u64, 0);
    for &number in numbers {
        pending |= u64::from(number.into()) << (bit % 8);
        bytes[bit / 8..][..8].copy_from_slice(&pending.to_le_bytes());
        pending >>= (bit % 8 + width) & !7;
        bit += width;
    }
    out.truncate(start + size);
}
