//! Registers a pipeline and a collection in a DataFusion session, and queries them with SQL.

use std::error::Error;

use aggrow::bson::doc;
use aggrow::{Engine, Settings};
use datafusion::prelude::SessionContext;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/orders.parquet");

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (engine, session, folder) = (Engine::new(Settings::default())?, SessionContext::new(), tempfile::tempdir()?);

    let items = engine.aggregate(SAMPLE, "[{$unwind: '$items'}, {$replaceWith: '$items'}]");
    session.register_table("items", items.table_provider().await?)?;

    let rates = engine.database(folder.path())?.collection("rates")?;
    rates.insert_many([doc! {"_id": "books", "tax": 0.05}, doc! {"_id": "garden", "tax": 0.2}]).await?;
    session.register_table("rates", rates.find(doc! {}).table_provider().await?)?;

    let sql = "select category, sum(qty * price * tax) as tax
               from items join rates on category = _id where qty >= 2 group by category order by tax desc";
    session.sql(sql).await?.show().await?;
    Ok(())
}

#[cfg(test)]
mod tests;
