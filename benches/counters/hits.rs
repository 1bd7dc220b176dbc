//! Invented page views, in February 2011 in New York.

use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use aggrow_document::calendar::MILLIS_PER_DAY;
use fastrand::Rng;

pub const ZONE: &str = "America/New_York";
pub const MONTH: std::ops::Range<i64> = 1_296_536_400_000..1_296_536_400_000 + 28 * MILLIS_PER_DAY;
pub const SITES: usize = 1000;
pub const WIDTHS: [i32; 12] = [1366, 1280, 1920, 1440, 1024, 1680, 320, 1600, 768, 2560, 800, 1152];
/// The lower ends of the histogram of screen widths.
pub const SCREENS: [i32; 6] = [0, 800, 1024, 1280, 1440, 1920];

/// A text field of a hit, and the values that it takes.
pub struct Label {
    pub field: &'static str,
    pub values: Vec<String>,
}

/// The site, the three that make top lists, and the two that make histograms.
pub static LABELS: LazyLock<[Label; 6]> = LazyLock::new(|| {
    let label =
        |field, prefix: &str, count| Label { field, values: (0..count).map(|n| format!("{prefix}{n}")).collect() };
    [
        label("site", "site-", SITES),
        label("path", "/articles/page-", 200),
        label("referrer", "https://example.org/link-", 50),
        label("term", "search term ", 100),
        label("browser", "browser-", 8),
        label("country", "country-", 40),
    ]
});

#[derive(Clone, Copy)]
pub struct Hit {
    pub id: [u8; 12],
    pub time: i64,
    pub visitor: i64,
    /// Whether the visitor's cookie says that this is their first view of the day.
    pub is_daily_first: bool,
    pub width: i32,
    /// A value for each of the [`LABELS`].
    pub labels: [usize; 6],
}

impl Hit {
    fn new(random: &mut Rng, time: i64, id: u128) -> Self {
        let mut skewed = |count: usize| (random.f64().powi(3) * count as f64) as usize;
        Self {
            id: *id.to_be_bytes().last_chunk().expect("it has 16 bytes"),
            time,
            labels: LABELS.each_ref().map(|label| skewed(label.values.len())),
            width: WIDTHS[skewed(WIDTHS.len())],
            visitor: skewed(1_000_000) as i64,
            is_daily_first: random.u8(..4) == 0,
        }
    }

    pub fn label(&self, which: usize) -> &'static str {
        &LABELS[which].values[self.labels[which]]
    }

    /// The day of the month.
    pub fn day(&self) -> i64 {
        (self.time - MONTH.start) / MILLIS_PER_DAY + 1
    }
}

/// The same hits every time, from the start of the month to its last day.
pub fn history(count: u64) -> impl Iterator<Item = Hit> {
    over(MONTH.start..MONTH.end - MILLIS_PER_DAY, count, 0)
}

/// Hits of the last day, whose ids rise from the present time as a driver's do.
pub fn latest(count: u64) -> impl Iterator<Item = Hit> {
    over(MONTH.end - MILLIS_PER_DAY..MONTH.end, count, UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() << 48)
}

fn over(period: std::ops::Range<i64>, count: u64, first_id: u128) -> impl Iterator<Item = Hit> {
    let (mut random, step) = (Rng::with_seed(period.start as u64), (period.end - period.start) as f64 / count as f64);
    (0..count).map(move |n| Hit::new(&mut random, period.start + (n as f64 * step) as i64, first_id + u128::from(n)))
}
