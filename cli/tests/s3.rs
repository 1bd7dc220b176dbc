//! Sources and databases in S3. `.ci/with-s3` starts a server on loopback and runs a command beside it.

mod common;

use std::process::{Command, Stdio};

use common::{Scratch, succeeded};

#[test]
#[ignore = "needs an S3 server"]
fn a_bucket_serves_as_a_folder_does() {
    // Without these, the client would look for credentials and a server elsewhere.
    assert!(std::env::var("AWS_ENDPOINT_URL").unwrap().starts_with("http://127.0.0.1:"));
    assert!(std::env::var("AWS_ACCESS_KEY_ID").is_ok() && std::env::var("AWS_SECRET_ACCESS_KEY").is_ok());
    let scratch = Scratch::new();
    let upload = |file: &str, key: &str| {
        let url = format!("{}/test/{key}", std::env::var("AWS_ENDPOINT_URL").unwrap());
        let user = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| std::env::var(name).unwrap()).join(":");
        let signing = [
            "-fsS",
            "--noproxy",
            "*",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ];
        succeeded(
            Command::new("curl")
                .args(signing)
                .args(["--user", &user, "-T"])
                .arg(scratch.path(file))
                .arg(url)
                .output()
                .unwrap(),
        );
    };
    let pipeline =
        "[{$match: {status: 'paid'}}, {$unwind: '$items'}, {$sort: {'items.price': -1, _id: 1}}, {$limit: 5}]";
    for name in ["o.parquet", "o.json", "o.arrow"] {
        scratch.run(&["generate", "orders", "--rows", "5000", "--untidy", "--output", name]);
        upload(name, &format!("exports/{name}"));
        assert_eq!(
            scratch.run(&["query", &format!("s3://test/exports/{name}"), pipeline]),
            scratch.run(&["query", name, pipeline])
        );
    }
    ["2023", "2024"].into_iter().for_each(|year| upload("o.parquet", &format!("hive/year%3D{year}/part.parquet")));
    for source in ["s3://test/hive", "s3://test/hive/*/*.parquet"] {
        assert_eq!(scratch.run(&["query", source, "[{$match: {year: 2024}}, {$count: 'n'}]"]), "{\"n\":5000}\n");
    }

    scratch.run(&["import", "s3://test/exports/o.json", "--db", "s3://test/db"]);
    assert_eq!(
        scratch.run(&["query", "--db", "s3://test/db", "o", pipeline]),
        scratch.run(&["query", "o.json", pipeline])
    );
    let append = |id: usize| {
        scratch.write(&format!("{id}.json"), format!("{{_id: 'new {id}'}}"));
        scratch
            .command(&["import", &format!("{id}.json"), "--db", "s3://test/db", "--collection", "o", "--append"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let racing: Vec<_> = (0..6).map(append).collect();
    racing.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert!(!append(0).wait().unwrap().success());
    scratch.run(&["query", "--db", "s3://test/db", "o", "[{$count: 'n'}, {$set: {_id: 1}}, {$out: 'total'}]"]);
    assert_eq!(scratch.run(&["query", "s3://test/db/total", "[]"]), "{\"_id\":1,\"n\":5006}\n");
}
