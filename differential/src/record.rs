//! Turns pipelines into cases of the corpus, with mongod's answers.

use std::io::stdin;
use std::path::PathBuf;

use aggrow::text::{self, Purpose};
use aggrow::{Result, Value, code};
use aggrow_document::error;

use crate::case::{Collections, Request};
use crate::pair::Pair;
use crate::tree::Tree;

/// Each line of the standard input is a pipeline, or a case without its answer, in mongosh's syntax.
/// Such a case may hold its collections, as in `documents: {c: [{a: 1}]}`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The mongod program
    #[arg(long)]
    mongod: PathBuf,
    /// What the cases' names start with, such as found/dates/leap_day
    name: String,
    /// The folder of the collections that cases name without holding them
    #[arg(long, default_value = "engine/tests/corpus/fixtures")]
    fixtures: PathBuf,
}

/// Prints the cases, and tells whether aggrow passes them all.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let (mut pair, mut all_agree) = (Pair::start(&arguments.mongod)?, true);
    for (index, line) in
        stdin().lines().filter(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty())).enumerate()
    {
        let case = Tree::from(text::parse(&line?, Purpose::Query)?.get());
        let case = if matches!(case, Tree::Array(_)) { Tree::document([("pipeline", case)]) } else { case };
        let (request, inline) = read_case(&case);
        let also = case.get("also").children().into_iter().filter_map(|name| name.value().as_str());
        for name in also.chain([&*request.collection]).filter(|name| !inline.contains_key(*name)) {
            let lines = std::fs::read_to_string(arguments.fixtures.join(format!("{name}.jsonl")))?;
            let documents = lines.lines().map(|line| Ok(text::parse(line, Purpose::Data)?.get().into()));
            pair.load(name, &documents.collect::<Result<Vec<_>>>()?)?;
        }
        inline.iter().try_for_each(|(name, documents)| pair.load(name, documents))?;
        let name = format!("{}.{:03}", arguments.name, index + 1);
        let answers = pair.ask(&request)?.ok_or_else(|| error!(code::INTERNAL, "mongod has no answer for {name}"))?;
        println!("{}", request.corpus_line(&name, &inline, &answers.theirs));
        if let Some((theirs, ours)) = answers.difference(&request) {
            eprintln!("{name} fails\n  mongod: {theirs}\n  aggrow: {ours}");
            all_agree = false;
        }
    }
    Ok(all_agree)
}

/// A case that names no collection reads `c`, which unless it is given has one empty document.
fn read_case(case: &Tree) -> (Request, Collections) {
    let numbered = |(row, document): (usize, &Tree)| match document.get("_id").kind() {
        aggrow::Kind::Missing => {
            Tree::Document([&[("_id".into(), Value::Int(row as i32).into())], document.fields()].concat())
        }
        _ => document.clone(),
    };
    let collection = |(name, documents): &(String, Tree)| {
        (name.clone(), documents.children().into_iter().enumerate().map(numbered).collect())
    };
    let mut inline: Collections = case.get("documents").fields().iter().map(collection).collect();
    let named = case.get("collection").value().as_str();
    if named.is_none() {
        inline.entry("c".into()).or_insert_with(|| vec![numbered((0, &Tree::document([])))]);
    }
    let unordered = case.get("unordered_arrays").children().into_iter().filter_map(|path| path.value().as_str());
    let request = Request {
        collection: named.unwrap_or("c").into(),
        pipeline: case.get("pipeline").clone(),
        collation: case.get("options").get("collation").clone(),
        variables: case.get("options").get("let").clone(),
        is_ordered: !matches!(case.get("ordered").value(), Value::Bool(false)),
        unordered_arrays: unordered.map(String::from).collect(),
    };
    (request, inline)
}
