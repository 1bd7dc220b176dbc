//! What a document of each dataset holds. All of it is invented.

use aggrow_document::Value::{self, Bool, Date, Double, Int, Long};
use aggrow_document::calendar::MILLIS_PER_DAY;

use crate::writer::Writer;

const START_OF_2024: i64 = 1_704_067_200_000;
const YEAR: i64 = 366 * MILLIS_PER_DAY;

/// Dates rise through 2024 with the row, give or take a minute.
fn moment(writer: &mut Writer) -> Value<'static> {
    let elapsed = i128::from(YEAR - 60_000) * i128::from(writer.row) / i128::from(writer.rows);
    Date(START_OF_2024 + elapsed as i64 + writer.random.i64(0..60_000))
}

fn numbered(writer: &mut Writer, name: &str, prefix: &str, count: u32) {
    let number = writer.skewed(count);
    writer.text(name, format_args!("{prefix}{number}"));
}

fn one_of(writer: &mut Writer, name: &str, choices: &[&str]) {
    let choice = writer.choose(choices);
    writer.field(name, Value::text(choice));
}

fn below(writer: &mut Writer, name: &str, limit: i32) {
    let number = writer.random.i32(0..limit);
    writer.field(name, Int(number));
}

fn sentence(writer: &mut Writer, name: &str) {
    const WORDS: [&str; 12] =
        ["data", "query", "column", "fast", "index", "shard", "array", "stream", "cache", "page", "log", "plan"];
    let words: Vec<&str> = (0..writer.random.u32(3..8)).map(|_| WORDS[writer.random.usize(..WORDS.len())]).collect();
    writer.field(name, Value::text(&words.join(" ")));
}

pub fn article(writer: &mut Writer) {
    sentence(writer, "title");
    numbered(writer, "author", "author-", 20_000);
    let (posted, views) = (moment(writer), writer.skewed(100_000) as i32);
    writer.field("posted", posted);
    writer.field("pageViews", Int(views));
    let (tags, comments) = (writer.random.u32(0..7), writer.random.u32(0..5));
    writer.array("tags", tags, |writer, key| numbered(writer, key, "tag-", 3000));
    writer.array("comments", comments, |writer, key| {
        writer.document(key, |writer| {
            numbered(writer, "author", "reader-", 100_000);
            sentence(writer, "text");
        });
    });
}

pub fn order(writer: &mut Writer) {
    const CATEGORIES: [&str; 8] = ["books", "garden", "kitchen", "music", "office", "sports", "tools", "toys"];
    let placed = moment(writer);
    writer.field("placed", placed);
    one_of(writer, "status", &["delivered", "shipped", "paid", "returned", "cancelled"]);
    writer.document("customer", |writer| {
        below(writer, "id", (writer.rows / 10 + 1).min(1 << 30) as i32);
        one_of(writer, "segment", &["consumer", "business", "public"]);
        one_of(writer, "country", &["US", "DE", "JP", "BR", "IN", "FR", "NG", "FI"]);
    });
    let items = writer.random.u32(1..8);
    writer.array("items", items, |writer, key| {
        writer.document(key, |writer| {
            let (product, quantity, price) = (writer.skewed(50_000), writer.skewed(12) as i32 + 1, writer.money(200));
            writer.text("sku", format_args!("SKU-{product}"));
            writer.field("category", Value::text(CATEGORIES[product as usize % CATEGORIES.len()]));
            writer.field("qty", Int(quantity));
            writer.field("price", price);
        });
    });
    if writer.random.u32(..6) == 0 {
        numbered(writer, "coupon", "SAVE", 50);
    }
}

pub fn hit(writer: &mut Writer) {
    const REFERRERS: [&str; 3] =
        ["https://search.example.com/?q=", "https://news.example.org/item/", "https://example.net/"];
    numbered(writer, "site", "site-", 2000);
    let (time, visitor) = (moment(writer), writer.random.u64(..=writer.rows / 5) as i64);
    writer.field("ts", time);
    writer.field("visitor", Long(10_000_000_019 + 7919 * visitor));
    numbered(writer, "path", "/blog/post-", 200_000);
    if writer.random.u32(..10) < 6 {
        let referrer = writer.choose(&REFERRERS);
        numbered(writer, "referrer", referrer, 50_000);
    }
    writer.document("screen", |writer| {
        let (width, height) =
            writer.choose(&[(1920, 1080), (390, 844), (1366, 768), (1440, 900), (2560, 1440), (768, 1024)]);
        writer.field("w", Int(width));
        writer.field("h", Int(height));
    });
    writer.document("browser", |writer| {
        one_of(writer, "name", &["Chrome", "Safari", "Firefox", "Edge", "Opera", "Other"]);
        below(writer, "major", 24);
    });
    writer.document("geo", |writer| {
        numbered(writer, "country", "C", 180);
        numbered(writer, "city", "City ", 20_000);
    });
    let (load, is_fresh) = (20.0 - 400.0 * (1.0 - writer.random.f64()).ln(), writer.random.u32(..3) == 0);
    writer.field("load_ms", Double(load));
    writer.field("fresh", Bool(is_fresh));
}

pub fn entry(writer: &mut Writer) {
    let (year, amount, function) = (writer.random.i32(2017..2025), writer.money(1_000_000), writer.skewed(69));
    writer.field("fiscal_year", Int(year));
    writer.field("amount", amount);
    writer.document("cofog1", |writer| {
        writer.text("_id", format_args!("F{}", function % 10));
        writer.text("label", format_args!("Function {}", function % 10));
    });
    writer.document("cofog2", |writer| writer.text("_id", format_args!("F{}.{}", function % 10, function / 10)));
    writer.document("payer", |writer| numbered(writer, "name", "Department ", 120));
    numbered(writer, "region", "Region ", 12);
}
