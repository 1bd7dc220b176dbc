//! Uses the processor's wider instructions where it has them, so that one build runs on any.

/// Whether the processor has the x86-64 extensions of 2013: AVX2 and its companions.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2")
}

/// Runs a loop, of which there is a second copy for AVX2. Only what is inlined into the closure gains.
#[inline(always)]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: the features have just been detected, and POPCNT is older than any of them.
        return unsafe { with_avx2(kernel) };
    }
    kernel()
}

/// The lowest and the highest of the numbers.
#[inline]
pub fn extremes<T: Copy + Ord>(numbers: &[T]) -> Option<(T, T)> {
    let first = *numbers.first()?;
    Some(vectorized(
        #[inline(always)]
        || numbers.iter().fold((first, first), |(low, high), &number| (low.min(number), high.max(number))),
    ))
}
