//! The tracker as applications write it for MongoDB: each hit increments counters in seven documents.

use std::collections::HashMap;

use aggrow_document::Result;

use crate::Tracker;
use crate::hits::{self, Hit, LABELS, SCREENS};
use crate::wire::{Connection, Request, parse};

const DATABASE: &str = "bench_counters";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Report {
    /// A document for each site, with views and uniques in all and by year, month and day.
    Traffic,
    /// A document for each site and month, with a field for each range of widths.
    Screens,
    /// The same, with a field for each value of a label.
    Histogram(usize),
    /// A collection for each month, with a document for each site and value of a label.
    TopList(usize),
}

use Report::{Histogram, Screens, TopList, Traffic};

const REPORTS: [Report; 7] = [Traffic, Screens, Histogram(4), Histogram(5), TopList(1), TopList(2), TopList(3)];

impl Report {
    fn collection(self) -> String {
        match self {
            Traffic => "traffic".into(),
            Screens => "screens".into(),
            Histogram(label) => LABELS[label].field.into(),
            TopList(label) => format!("{}.2011.02", LABELS[label].field),
        }
    }

    /// Hits of one site that agree in this increment the same counters.
    fn cell(self, hit: &Hit) -> usize {
        match self {
            Traffic => 2 * hit.day() as usize + usize::from(hit.is_daily_first),
            Screens => SCREENS.partition_point(|&start| start <= hit.width) - 1,
            Histogram(label) | TopList(label) => hit.labels[label],
        }
    }

    /// The upsert that counts a hit so many times.
    fn upsert(self, hit: &Hit, times: u32) -> String {
        let site = hit.label(0);
        let (id, update) = match self {
            Traffic => {
                let frames = [String::new(), "2011.".into(), "2011.02.".into(), format!("2011.02.{:02}.", hit.day())];
                let counters = if hit.is_daily_first { &["t", "u"][..] } else { &["t"] };
                let counters = frames
                    .iter()
                    .flat_map(|frame| counters.iter().map(move |name| format!("'{frame}{name}': {times}")));
                (site.into(), format!("$inc: {{{}}}", counters.collect::<Vec<_>>().join(", ")))
            }
            Screens => (format!("{site}:2011:02"), format!("$inc: {{'sx.{}': {times}}}", SCREENS[self.cell(hit)])),
            Histogram(label) => (format!("{site}:2011:02"), format!("$inc: {{'n.{}': {times}}}", hit.label(label))),
            TopList(label) => {
                let value = hit.label(label);
                (
                    format!("{site}:{value}"),
                    format!("$inc: {{views: {times}}}, $set: {{site: '{site}', value: '{value}'}}"),
                )
            }
        };
        format!("{{q: {{_id: '{id}'}}, u: {{{update}}}, upsert: true}}")
    }

    fn request(self, hits: impl Iterator<Item = (Hit, u32)>) -> Request {
        let command = format!("update: '{}', ordered: false, writeConcern: {{w: 1, j: true}}", self.collection());
        Request::new(DATABASE, &command).with_sequence("updates", |out| {
            hits.for_each(|(hit, times)| parse(&self.upsert(&hit, times)).get().encode(out));
        })
    }
}

pub struct Counting;

impl Tracker for Counting {
    fn prepare(&self) -> Vec<Request> {
        let index = |report: Report| {
            format!("createIndexes: '{}', indexes: [{{key: {{site: 1, views: -1}}, name: 'top'}}]", report.collection())
        };
        let indexes = REPORTS.into_iter().filter(|report| matches!(report, TopList(_))).map(index);
        ["dropDatabase: 1".into()].into_iter().chain(indexes).map(|command| Request::new(DATABASE, &command)).collect()
    }

    fn record(&self, hits: &[Hit]) -> Vec<Request> {
        REPORTS.map(|report| report.request(hits.iter().map(|&hit| (hit, 1)))).into()
    }

    fn fill(&self, connection: &mut Connection, hits: u64) -> Result<()> {
        let mut tallies = REPORTS.map(|_| HashMap::new());
        for hit in hits::history(hits) {
            for (report, tally) in REPORTS.iter().zip(&mut tallies) {
                tally.entry((hit.labels[0], report.cell(&hit))).or_insert((hit, 0)).1 += 1;
            }
        }
        for (report, tally) in REPORTS.into_iter().zip(tallies) {
            let mut cells: Vec<_> = tally.into_values().collect();
            cells.sort_by_key(|(hit, _)| hit.id);
            cells
                .chunks(10_000)
                .try_for_each(|cells| connection.send(&report.request(cells.iter().copied())).map(drop))?;
        }
        Ok(())
    }

    fn dashboard(&self, site: usize) -> Vec<Request> {
        let site = &LABELS[0].values[site];
        let read = |report: Report| {
            let query = match report {
                Traffic => format!("filter: {{_id: '{site}'}}"),
                Screens | Histogram(_) => format!("filter: {{_id: '{site}:2011:02'}}"),
                TopList(_) => format!("filter: {{site: '{site}'}}, sort: {{views: -1}}, limit: 10"),
            };
            Request::new(DATABASE, &format!("find: '{}', {query}", report.collection()))
        };
        REPORTS.map(read).into()
    }
}
