//! Reads numbers that are packed in a fixed number of bits each.

/// Eight bytes, with zeros past the end.
#[inline(always)]
pub fn load(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Fills `out` with the numbers from the `first` on.
pub fn unpack(bytes: &[u8], width: usize, first: usize, out: &mut [u32]) {
    let one_by_one = |first: usize, out: &mut [u32]| {
        for (number, bit) in out.iter_mut().zip((first..).map(|index| index * width)) {
            *number = (load(bytes, bit / 8) >> (bit % 8) & ((1 << width) - 1)) as u32;
        }
    };
    let (head, out) = out.split_at_mut((first.next_multiple_of(8) - first).min(out.len()));
    one_by_one(first, head);
    let first = first + head.len();
    let done = 8 * unpack_groups(bytes.get(first / 8 * width..).unwrap_or_default(), width, out.as_chunks_mut().0);
    one_by_one(first + done, &mut out[done..]);
}

/// Unpacks as many groups of eight as can be loaded without passing the end, and returns how many that is.
fn unpack_groups(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if aggrow_document::cpu::has_avx2() && (1..=avx2::MAX_WIDTH).contains(&width) {
        // SAFETY: AVX2 has just been detected.
        return unsafe { avx2::unpack_groups(bytes, width, groups) };
    }
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_by_words::<$width>(bytes, groups),)*
                _ => 0,
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24)
}

fn unpack_by_words<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) -> usize {
    let count = (bytes.len().saturating_sub(8) / WIDTH).min(groups.len());
    // One load serves as many numbers as a word is sure to hold.
    let per_load = match WIDTH {
        ..=8 => 8,
        9..=15 => 4,
        _ => 2,
    };
    for (index, group) in groups[..count].iter_mut().enumerate() {
        let bytes = &bytes[index * WIDTH..][..WIDTH + 8];
        *group = std::array::from_fn(|position| {
            let byte = position / per_load * per_load * WIDTH / 8;
            (load(bytes, byte) >> (position * WIDTH - 8 * byte) & ((1 << WIDTH) - 1)) as u32
        });
    }
    count
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    /// A number and the bits before it in its first byte must fit a lane.
    pub const MAX_WIDTH: usize = 24;

    /// Each half of a register gets the 16 bytes that hold four numbers, and each lane picks its own from those.
    #[target_feature(enable = "avx2")]
    pub fn unpack_groups(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) -> usize {
        let (half, count) = (width / 2, (bytes.len().saturating_sub(32) / width).min(groups.len()));
        let bits: [u32; 8] = std::array::from_fn(|lane| (lane * width - lane / 4 * 8 * half) as u32);
        let (picks, shifts) = (bits.map(|bit| bit / 8 * 0x0101_0101 + 0x0302_0100), bits.map(|bit| bit % 8));
        let mask = _mm256_set1_epi32((1 << width) - 1);
        for (index, group) in groups[..count].iter_mut().enumerate() {
            let bytes = &bytes[index * width..][..32];
            let sixteen = |at: usize| bytemuck::pod_read_unaligned(&bytes[at..][..16]);
            let lanes = _mm256_shuffle_epi8(_mm256_set_m128i(sixteen(half % 16), sixteen(0)), cast(picks));
            *group = cast(_mm256_and_si256(_mm256_srlv_epi32(lanes, cast(shifts)), mask));
        }
        count
    }
}

#[cfg(test)]
#[test]
fn every_way_to_unpack_gives_the_same_groups() {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..200).map(|_| random.u8(..)).collect();
    for (width, by_words) in
        [(3, unpack_by_words::<3> as fn(&_, &mut _) -> _), (13, unpack_by_words::<13>), (23, unpack_by_words::<23>)]
    {
        let (mut ours, mut theirs) = ([[0; 8]; 5], [[0; 8]; 5]);
        assert_eq!((unpack_groups(&bytes, width, &mut ours), by_words(&bytes, &mut theirs)), (5, 5));
        assert_eq!(ours, theirs);
    }
}
