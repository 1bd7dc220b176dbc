//! Selects the first few elements with a heap. Ties come out as they do from MongoDB's, so each step is as it is there.

/// Keeps the `count` elements that sort first, in order.
pub fn keep_sorted_front(elements: &mut Vec<u32>, count: usize, is_less: impl Fn(u32, u32) -> bool + Copy) {
    let count = count.min(elements.len());
    let (heap, others) = elements.split_at_mut(count);
    (0..count / 2).rev().for_each(|parent| sink(heap, parent, heap[parent], is_less));
    for &other in &*others {
        if heap.first().is_some_and(|&greatest| is_less(other, greatest)) {
            sink(heap, 0, other, is_less);
        }
    }
    for end in (1..count).rev() {
        heap.swap(0, end);
        let displaced = heap[0];
        sink(&mut heap[..end], 0, displaced, is_less);
    }
    elements.truncate(count);
}

/// Replaces the element at `top`: the hole goes down to a leaf, and the new element rises from there.
fn sink(heap: &mut [u32], top: usize, element: u32, is_less: impl Fn(u32, u32) -> bool) {
    let mut hole = top;
    while 2 * hole + 1 < heap.len() {
        let left = 2 * hole + 1;
        let child = left + usize::from(heap.get(left + 1).is_some_and(|&right| !is_less(right, heap[left])));
        (heap[hole], hole) = (heap[child], child);
    }
    while hole > top && is_less(heap[(hole - 1) / 2], element) {
        (heap[hole], hole) = (heap[(hole - 1) / 2], (hole - 1) / 2);
    }
    heap[hole] = element;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_full_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut kept: Vec<u32> = (0..random.usize(..30)).map(|_| random.u32(..10)).collect();
            let (mut sorted, count) = (kept.clone(), random.usize(..35));
            sorted.sort_unstable();
            sorted.truncate(count);
            keep_sorted_front(&mut kept, count, |a, b| a < b);
            assert_eq!(kept, sorted);
        }
    }
}
