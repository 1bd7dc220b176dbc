//! Numbers dealt out to numbered buckets, which lie end to end.

pub struct Buckets {
    offsets: Vec<u32>,
    items: Vec<u32>,
}

impl Buckets {
    /// Takes each item with its bucket. A bucket's items come out ascending and distinct.
    pub fn new(count: usize, entries: impl DoubleEndedIterator<Item = (u32, u32)> + Clone) -> Self {
        let mut offsets = vec![0u32; count + 1];
        entries.clone().for_each(|(bucket, _)| offsets[bucket as usize] += 1);
        let mut total = 0;
        for offset in &mut offsets {
            total += *offset;
            *offset = total;
        }
        let mut items = vec![0; total as usize];
        for (bucket, item) in entries.rev() {
            offsets[bucket as usize] -= 1;
            items[offsets[bucket as usize] as usize] = item;
        }
        Self { offsets, items }.tidied()
    }

    fn tidied(mut self) -> Self {
        if (0..self.len()).all(|bucket| self.get(bucket).is_sorted_by(|a, b| a < b)) {
            return self;
        }
        let mut tidy = Self { offsets: vec![0], items: Vec::with_capacity(self.items.len()) };
        for bounds in self.offsets.windows(2) {
            let items = &mut self.items[bounds[0] as usize..bounds[1] as usize];
            items.sort_unstable();
            tidy.items.extend(items.chunk_by(u32::eq).map(|same| same[0]));
            tidy.offsets.push(tidy.items.len() as u32);
        }
        tidy
    }

    /// Puts each bucket's items in the order of their ranks instead.
    pub fn order_by(&mut self, ranks: &[u64]) {
        for bounds in self.offsets.windows(2) {
            self.items[bounds[0] as usize..bounds[1] as usize].sort_unstable_by_key(|&item| ranks[item as usize]);
        }
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn get(&self, bucket: usize) -> &[u32] {
        &self.items[self.offsets[bucket] as usize..self.offsets[bucket + 1] as usize]
    }

    pub fn memory_size(&self) -> usize {
        4 * (self.offsets.capacity() + self.items.capacity())
    }
}
