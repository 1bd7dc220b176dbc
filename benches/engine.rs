//! The scan, the kernels and the aggregation, each on one thread.

use std::fs::File;
use std::hint::black_box;
use std::sync::Arc;

use aggrow::text::{self, Purpose};
use aggrow::{Document, Engine, Query, Settings, Source, Tabular, Value};
use aggrow_datasets::{Dataset, Generator};
use aggrow_document::{Column, Need, Path};
use aggrow_operators::expression::{Context, Expr, Scope};
use aggrow_operators::group::{Grouping, Table};
use aggrow_operators::query::Predicate;
use aggrow_storage::store::Location;
use aggrow_storage::{Collection, Scan, locate};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: u64 = 1 << 19;

struct Sample {
    name: &'static str,
    collection: Collection,
    _file: tempfile::TempPath,
}

impl Sample {
    fn new(is_untidy: bool) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let orders = Source::Supplied(Arc::new(Generator { dataset: Dataset::Orders, rows: ROWS, seed: 1, is_untidy }));
        let plan = Engine::new(Settings::default()).unwrap().plan(&Query::parse(orders, "[]").unwrap()).unwrap();
        plan.export(Tabular::Parquet, &mut File::create(&file).unwrap()).unwrap();
        let collection = locate::collection(&Location::parse(&file).unwrap(), &Arc::default()).unwrap();
        Self { name: if is_untidy { "untidy" } else { "tidy" }, collection, _file: file }
    }

    fn scan(&self, need: &Need) -> Vec<Column> {
        let (scan, mut batches) = (Scan::new(Predicate::ALWAYS, need.clone(), 8192), Vec::new());
        let mut keep = |batch: aggrow_storage::Batch| {
            batches.push(batch.documents);
            Ok(())
        };
        self.collection
            .parts(self.collection.files().to_vec(), 1)
            .for_each(|part| scan.run(part.unwrap(), &mut keep).unwrap());
        batches
    }
}

fn parse<T>(source: &str, parse: impl Fn(Value, &Context) -> aggrow::Result<T>) -> T {
    parse(text::parse(source, Purpose::Query).unwrap().get(), &Context::new(Document::EMPTY, Document::EMPTY).unwrap())
        .unwrap()
}

fn scan(criterion: &mut Criterion, sample: &Sample) {
    let mut group = criterion.benchmark_group(format!("scan/{}", sample.name));
    for path in ["status", "placed", "customer.id", "items.sku", "items.price"] {
        let mut need = Need::OUTLINE;
        need.add(&Path::parse(path).unwrap(), &Need::Whole);
        group
            .throughput(Throughput::Elements(ROWS))
            .bench_function(path, |bencher| bencher.iter(|| sample.scan(&need)));
    }
}

fn kernels(criterion: &mut Criterion, sample: &Sample, batches: &[Column]) {
    let mut group = criterion.benchmark_group(format!("kernels/{}", sample.name));
    for (name, source) in [
        ("arithmetic", "{$add: [{$multiply: ['$customer.id', 1.5]}, 1]}"),
        ("condition", "{$cond: [{$eq: ['$status', 'returned']}, 1, 0]}"),
        ("date part", "{$month: '$placed'}"),
        ("concatenation", "{$concat: ['$status', '/', '$customer.country']}"),
        ("list", "{$sum: {$map: {input: '$items', in: {$multiply: ['$$this.qty', '$$this.price']}}}}"),
    ] {
        let expr = parse(source, Expr::parse);
        let evaluate = || batches.iter().for_each(|batch| drop(black_box(expr.evaluate(&Scope::new(batch)).unwrap())));
        group.throughput(Throughput::Elements(ROWS)).bench_function(name, |bencher| bencher.iter(evaluate));
    }
}

fn aggregation(criterion: &mut Criterion, sample: &Sample, batches: &[Column]) {
    let mut group = criterion.benchmark_group(format!("aggregation/{}", sample.name));
    for (name, source) in [
        ("few groups", "{_id: '$status', n: {$sum: 1}}"),
        ("two keys", "{_id: {s: '$status', c: '$customer.country'}, last: {$max: '$placed'}}"),
        ("many groups", "{_id: '$customer.id', mean: {$avg: '$_id'}}"),
        ("sets", "{_id: '$customer.country', ids: {$addToSet: '$customer.id'}}"),
    ] {
        let grouping = parse(source, |source, context| match source {
            Value::Document(source) => Grouping::parse(source, context),
            _ => unreachable!("each of the sources above is a document"),
        });
        let aggregate = || {
            let mut table = Table::new(&grouping, 0);
            batches
                .iter()
                .zip(0..)
                .for_each(|(batch, index)| table.update(&grouping.evaluate(batch).unwrap(), index << 32));
            table.finish()
        };
        group.throughput(Throughput::Elements(ROWS)).bench_function(name, |bencher| bencher.iter(aggregate));
    }
}

fn all(criterion: &mut Criterion) {
    for sample in [false, true].map(Sample::new) {
        let batches = sample.scan(&Need::Whole);
        scan(criterion, &sample);
        kernels(criterion, &sample, &batches);
        aggregation(criterion, &sample, &batches);
    }
}

criterion_group!(benches, all);
criterion_main!(benches);
