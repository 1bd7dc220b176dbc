//! The tracker that inserts each hit as it is, and declares the seven reports as rollups.

use aggrow_document::text::join;
use aggrow_document::{Result, Value, write};

use crate::Tracker;
use crate::hits::{self, Hit, LABELS, MONTH, SCREENS, ZONE};
use crate::wire::{Connection, Request};

const DATABASE: &str = "bench_hits";

pub struct Recording {
    pub counts_visitors: bool,
}

impl Recording {
    fn traffic(&self) -> String {
        let uniques = if self.counts_visitors { "$addToSet: '$visitor'" } else { "$sum: '$daily'" };
        format!("views: {{$sum: 1}}, uniques: {{{uniques}}}")
    }
}

fn start_of(unit: &str) -> String {
    format!("{{$dateTrunc: {{date: '$ts', unit: '{unit}', timezone: '{ZONE}'}}}}")
}

fn encode(hit: &Hit, out: &mut Vec<u8>) {
    let fields = [
        ("_id", Value::ObjectId(hit.id)),
        ("ts", Value::Date(hit.time)),
        ("visitor", Value::Long(hit.visitor)),
        ("daily", Value::Int(hit.is_daily_first.into())),
        ("width", Value::Int(hit.width)),
    ];
    let labels = LABELS.iter().enumerate().map(|(which, label)| (label.field, Value::text(hit.label(which))));
    write::document(out, fields.into_iter().chain(labels).map(|(name, value)| (name.as_bytes(), value)));
}

impl Tracker for Recording {
    fn prepare(&self) -> Vec<Request> {
        let rollup = |name: &str, keys: String, measures: &str| {
            format!(
                "createRollup: 'hits', name: '{name}', pipeline: [{{$group: {{_id: {{site: '$site', {keys}}}, {measures}}}}}]"
            )
        };
        let mut commands = vec![
            "dropDatabase: 1".into(),
            "create: 'hits', partitionBy: 'ts:month'".into(),
            rollup("traffic", format!("day: {}", start_of("day")), &self.traffic()),
        ];
        for field in LABELS[1..].iter().map(|label| label.field).chain(["width"]) {
            commands.push(rollup(
                field,
                format!("month: {}, {field}: '${field}'", start_of("month")),
                "views: {$sum: 1}",
            ));
        }
        commands.iter().map(|command| Request::new(DATABASE, command)).collect()
    }

    fn record(&self, hits: &[Hit]) -> Vec<Request> {
        let insert = Request::new(DATABASE, "insert: 'hits', ordered: false, writeConcern: {w: 1, j: true}");
        vec![insert.with_sequence("documents", |out| hits.iter().for_each(|hit| encode(hit, out)))]
    }

    fn fill(&self, connection: &mut Connection, hits: u64) -> Result<()> {
        let mut history = hits::history(hits);
        let batches = std::iter::repeat_with(|| history.by_ref().take(10_000).collect::<Vec<_>>());
        let mut requests = batches.take_while(|batch| !batch.is_empty()).flat_map(|batch| self.record(&batch));
        requests.try_for_each(|request| connection.send(&request).map(drop))
    }

    fn dashboard(&self, site: usize) -> Vec<Request> {
        let count = |field| format!("{{$group: {{_id: '${field}', views: {{$sum: 1}}}}}}");
        let size = if self.counts_visitors { "{$set: {uniques: {$size: '$uniques'}}}, " } else { "" };
        let mut reports = vec![
            format!("{{$group: {{_id: {}, {}}}}}, {size}{{$sort: {{_id: 1}}}}", start_of("day"), self.traffic()),
            format!("{{$bucket: {{groupBy: '$width', boundaries: [{}, 100000]}}}}", join(SCREENS)),
        ];
        reports.extend(LABELS[1..4].iter().map(|label| count(label.field) + ", {$sort: {views: -1}}, {$limit: 10}"));
        reports.extend(LABELS[4..].iter().map(|label| count(label.field)));
        let month = format!("{{$gte: new Date({}), $lt: new Date({})}}", MONTH.start, MONTH.end);
        let filter = format!("{{$match: {{site: '{}', ts: {month}}}}}", LABELS[0].values[site]);
        let read = |stages| format!("aggregate: 'hits', pipeline: [{filter}, {stages}], cursor: {{}}");
        reports.iter().map(|stages| Request::new(DATABASE, &read(stages))).collect()
    }
}
