use aggrow::bson::DateTime;
use datafusion::arrow::util::display::array_value_to_string;

use super::*;

/// Rows with commas between them, and their values with spaces.
async fn answer(session: &SessionContext, sql: &str) -> Result<String, Box<dyn Error>> {
    let mut rows = Vec::new();
    for batch in session.sql(sql).await?.collect().await? {
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(values.collect::<Result<Vec<_>, _>>()?.join(" "));
        }
    }
    Ok(rows.join(", "))
}

#[test]
fn the_example_runs() {
    main().unwrap();
}

#[tokio::test]
async fn a_table_follows_its_collection() -> Result<(), Box<dyn Error>> {
    let (engine, session, folder) = (Engine::new(Settings::default())?, SessionContext::new(), tempfile::tempdir()?);
    let things = engine.database(folder.path())?.collection("things")?;
    let first = doc! {"_id": 1, "name": "a", "x": f64::NAN, "at": DateTime::from_millis(0), "mixed": 1, "a.b": true};
    things.insert_many([first, doc! {"_id": 2, "name": "A", "x": 1, "mixed": "one"}]).await?;
    let blind_to_case = things.find("{}").collation("{locale: 'en', strength: 1}");
    session.register_table("things", blind_to_case.table_provider().await?)?;

    for (sql, expected) in [
        ("select count(*) from things", "2"),
        ("select name, _id from things where _id > 1", "A 2"),
        ("select _id from things where name = 'a'", "1"),
        ("select _id from things where name < 'a'", "2"),
        ("select _id from things where x > 5", "1"),
        ("select _id from things where at < '1970-01-02'", "1"),
        ("select get_field(mixed, 'string') from things where get_field(mixed, 'int') is null", "one"),
        ("select \"a.b\" from things limit 1", "true"),
    ] {
        assert_eq!(answer(&session, sql).await?, expected, "{sql}");
    }

    things.insert_many([doc! {"_id": 3, "name": 3}]).await?;
    assert_eq!(answer(&session, "select sum(_id) from things").await?, "6");
    let misfit = answer(&session, "select name from things").await.unwrap_err();
    assert!(misfit.to_string().contains("'name' now has values that do not fit"), "{misfit}");
    assert!(things.aggregate("[{$out: 'copy'}]").table_provider().await.is_err());
    Ok(())
}
