//! Stores some orders, and reads a report as Rust values and as Arrow: `cargo run -p aggrow --example orders`.

use aggrow::bson::doc;
use aggrow::{Engine, Settings};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
struct Order {
    city: &'static str,
    total: f64,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Revenue {
    #[serde(rename = "_id")]
    city: String,
    revenue: f64,
}

#[tokio::main]
async fn main() -> aggrow::Result<()> {
    let (engine, folder) = (Engine::new(Settings::default())?, tempfile::tempdir()?);
    let orders = engine.database(folder.path())?.collection("orders")?;
    let new = [("Oslo", 20.0), ("Rome", 12.5), ("Oslo", 5.0)].map(|(city, total)| Order { city, total });
    orders.insert_many(new).await?;

    let pipeline = [doc! {"$group": {"_id": "$city", "revenue": {"$sum": "$total"}}}, doc! {"$sort": {"revenue": -1}}];
    let report: Vec<Revenue> = orders.aggregate(pipeline.clone()).with_type().await?.try_collect().await?;
    println!("{report:?}");
    assert_eq!(report[0], Revenue { city: "Oslo".into(), revenue: 25.0 });

    let (schema, mut batches) = orders.aggregate(pipeline).arrow().await?;
    while let Some(batch) = batches.try_next().await? {
        println!("{} rows of {schema}", batch.num_rows());
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
