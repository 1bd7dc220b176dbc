//! The API as a program that embeds the engine uses it. Python's tests cover the Arrow types in depth.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use aggrow::bson::{self, Bson, doc};
use aggrow::{Cancellation, Engine, ReadOptions, Result, Settings, Source, Supply, code};
use aggrow_document::{Column, Document, Need, Value};
use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use futures::{FutureExt, TryStreamExt};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Point {
    x: i32,
}

fn engine() -> Engine {
    Engine::new(Settings::default()).unwrap()
}

fn all(query: aggrow::Aggregate) -> Result<Vec<bson::Document>> {
    query.run()?.into_iter().collect()
}

#[test]
fn serde_types_go_in_and_come_out() -> Result<()> {
    let points = Source::documents((0..20_000).map(|x| Point { x }))?;
    let query =
        engine().aggregate(points, "[{$match: {$expr: {$gte: ['$x', '$$least']}}}]").let_vars(doc! {"least": 5});
    let found: Vec<Point> = query.with_type().run()?.into_iter().collect::<Result<_>>()?;
    assert!(found.iter().map(|point| point.x).eq(5..20_000));
    Ok(())
}

#[test]
fn a_result_of_the_wrong_type_fails_alone() -> Result<()> {
    let source = Source::documents([doc! {"x": 1}, doc! {"x": "two"}, doc! {"x": 3}])?;
    let found = engine().aggregate(source, "[]").with_type::<Point>().run()?;
    let found: Vec<_> = found.into_iter().map(|point| point.map_err(|error| error.code())).collect();
    assert_eq!(found, [Ok(Point { x: 1 }), Err(code::TYPE_MISMATCH), Ok(Point { x: 3 })]);
    Ok(())
}

#[test]
fn errors_have_mongodbs_codes() -> Result<()> {
    let query = |pipeline| engine().aggregate(Source::documents([Point { x: 0 }]).unwrap(), pipeline);
    assert_eq!(all(query("[{$nope: 1}]")).unwrap_err().code(), 40324);
    assert_eq!(all(query("[{$set: {y: {$size: '$x'}}}]")).unwrap_err().code(), 17124);
    assert_eq!(all(query("[]").collation("{")).unwrap_err().code(), code::FAILED_TO_PARSE);
    assert_eq!(Source::documents([1]).unwrap_err().code(), code::INVALID_BSON);
    Ok(())
}

#[tokio::test]
async fn record_batches_join_registered_documents() -> Result<()> {
    let column = |name, array: ArrayRef| (name, array, true);
    let sales = [
        column("id", Arc::new(Int32Array::from(vec![1, 2, 1]))),
        column("n", Arc::new(Int64Array::from(vec![1, 2, 4]))),
    ];
    let sales = RecordBatch::try_from_iter_with_nullable(sales).unwrap();
    let sales = Source::record_batches(&sales.schema(), [sales], &ReadOptions::default())?;
    let names = Source::documents([doc! {"_id": 1, "name": "pen"}, doc! {"_id": 2, "name": "ink"}])?;
    let pipeline = "[{$lookup: {from: 'names', localField: 'id', foreignField: '_id', as: 'item'}},
        {$group: {_id: {$first: '$item.name'}, n: {$sum: '$n'}}}, {$sort: {n: 1}}]";
    let (schema, batches) = engine().aggregate(sales, pipeline).register("names", names).arrow().await?;
    let expected = [
        column("_id", Arc::new(StringArray::from(vec!["ink", "pen"]))),
        column("n", Arc::new(Int64Array::from(vec![2, 5]))),
    ];
    let expected = RecordBatch::try_from_iter_with_nullable(expected).unwrap();
    assert_eq!((schema, batches.try_collect().await?), (expected.schema(), vec![expected]));
    Ok(())
}

#[tokio::test]
async fn a_collection_works_as_a_drivers_does() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let database = engine().database(folder.path())?;
    let points = database.collection("points")?;
    let ids = points.insert_many([doc! {"_id": 7, "x": 1}, doc! {"x": [2, 1]}]).await?;
    assert!(matches!(ids[..], [Bson::Int32(7), Bson::ObjectId(_)]));
    assert_eq!(all(points.find("{x: 2}"))?, [doc! {"_id": &ids[1], "x": [2, 1]}]);
    assert_eq!(points.distinct::<i32>("x", "{}").await?, [1, 2]);

    let refused = points.insert_many([doc! {"_id": 8}, doc! {"_id": 7}, doc! {"_id": 9}]).await.unwrap_err();
    assert!(refused.code() == code::DUPLICATE_KEY && refused.to_string().starts_with("document 1"));
    drop(points.aggregate("[{$out: 'copy'}]").await?);
    assert_eq!(database.collection("copy")?.count_documents(doc! {}).run()?, 3);
    assert_eq!(points.count_documents("{x: 5}").await?, 0);
    Ok(())
}

/// It reports each block that is read, and its channel closes when the last query lets go of it.
#[derive(Debug)]
struct Endless(Sender<()>);

impl Supply for Endless {
    fn block_count(&self) -> usize {
        usize::MAX
    }

    fn block(&self, _: usize, _: &Need) -> Result<Column> {
        _ = self.0.send(());
        Ok(Column::constant(Value::Document(Document::EMPTY), 1))
    }
}

#[test]
fn a_query_stops_when_it_is_dropped_or_cancelled() -> Result<()> {
    const TOTAL: &str = "[{$group: {_id: null, n: {$sum: '$n'}}}]";
    let (sender, blocks) = channel();
    let source = Source::Supplied(Arc::new(Endless(sender)));
    let cancellation = Cancellation::default();

    let mut waiting = engine().aggregate(source.clone(), TOTAL).cancellation(&cancellation).plan().run()?.arrow();
    assert!((&mut waiting).now_or_never().is_none());
    blocks.recv().unwrap();
    drop(waiting);
    drop(engine().aggregate(source.clone(), "[]").cancellation(&cancellation).run()?);
    assert!(!cancellation.is_cancelled());

    let cursor = engine().aggregate(source, "[]").cancellation(&cancellation).run()?;
    cancellation.cancel();
    assert_eq!(cursor.into_iter().find_map(Result::err).map(|error| error.code()), Some(code::INTERRUPTED));
    blocks.iter().for_each(drop);
    Ok(())
}
