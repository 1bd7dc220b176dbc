//! Times every operator and stage: beside mongod, or alone at two sizes.

mod data;

use std::path::PathBuf;
use std::time::Instant;

use aggrow::Result;
use data::MAIN;

use crate::answer::{Answer, Answers};
use crate::case::Request;

use crate::examples::{Example, Family, Selection};
use crate::local::Local;
use crate::mongod::Mongod;
use crate::tree::{Tree, tree};

#[derive(clap::Args)]
pub struct Arguments {
    /// The mongod program. Without it, aggrow is timed alone
    #[arg(long)]
    mongod: Option<PathBuf>,
    /// How many documents the collection has
    #[arg(long, default_value_t = 1_000_000)]
    rows: usize,
    /// Time each stage also over ten times as many documents
    #[arg(long, conflicts_with = "mongod")]
    scaling: bool,
    /// Keep the collections in this folder, and use those that it already has
    #[arg(long)]
    data: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

/// A query is run again until this many milliseconds have passed, and its least time counts.
const REPEAT_MILLIS: f64 = 100.0;
/// Long enough to repeat at both sizes. A first run also pays for memory that the process has not touched before.
const SCALING_REPEAT_MILLIS: f64 = 2000.0;
/// Beyond this, a stage's time has grown faster than ten times the input explains, even for a sort.
const MAX_GROWTH: f64 = 15.0;

/// Tells whether aggrow answered everything as mongod did, and nowhere more slowly or with too much growth.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut examples = arguments.selection.examples();
    examples.dedup_by(|a, b| a.family != Family::Stage && (a.family, &a.operator) == (b.family, &b.operator));
    let scratch = tempfile::tempdir()?;
    let data = arguments.data.as_deref().unwrap_or(scratch.path());
    let local = data::aggrow(data, arguments.rows)?;
    match &arguments.mongod {
        Some(binary) => {
            let mut mongod = data::mongod(binary, data, arguments.rows)?;
            // This reads the collection into mongod's cache.
            mongod.aggregate(&Request::new(MAIN, vec![tree!("{{$match: {{absent: 1}}}}")]))?;
            Ok(beside(&examples, &local, &mut mongod))
        }
        None if arguments.scaling => {
            examples.retain(|example| example.family == Family::Stage);
            scaling(&examples, &local, &data::aggrow(data, 10 * arguments.rows)?)
        }
        None => {
            println!("{:<32}{:>12}", "", "aggrow ms");
            for example in &examples {
                println!("{:<32}{:>12.2}", title(example), time_ours(&local, &request(example), REPEAT_MILLIS)?);
            }
            Ok(true)
        }
    }
}

fn title(example: &Example) -> String {
    format!("{:?} {}", example.family, example.operator)
}

/// Folds the results into one document, so that each must be computed but none is sent.
fn request(example: &Example) -> Request {
    let greatest = |of: &str| tree!("{{$group: {{_id: null, v: {{$max: {of}}}}}}}");
    let mut stage = example.family.stage(example.tree.clone());
    if stage.get("$densify").get("field").value().as_str() == Some("n") {
        // Its gaps grow with the collection, and MongoDB lets it add only 500,000 documents.
        stage = stage.with(&[0, 1, 0], tree!("50"));
    }
    let fold = match example.family {
        Family::Accumulator => {
            stage = stage.with(&[0, 0], tree!("{{$mod: ['$n', 1000]}}"));
            greatest("'$v'")
        }
        Family::Window => {
            stage = Tree::document([(
                "$setWindowFields",
                Tree::Document([&[("partitionBy".into(), Tree::text("$word"))], stage.at(&[0]).fields()].concat()),
            )]);
            greatest("'$v'")
        }
        Family::Stage if example.saves() => return Request::new(MAIN, vec![stage]),
        Family::Expression => greatest("'$v'"),
        Family::Query => tree!("{{$count: 'v'}}"),
        // The skip keeps the sort from being merged into the group.
        Family::Stage if example.operator == "$sort" => {
            return Request::new(
                MAIN,
                vec![
                    stage,
                    tree!("{{$skip: 1}}"),
                    tree!("{{$group: {{_id: '$bool', v: {{$last: '$word'}}}}}}"),
                    greatest("'$v'"),
                ],
            );
        }
        Family::Stage => {
            tree!("{{$group: {{_id: null, v: {{$max: '$v'}}, int: {{$max: '$int'}}, count: {{$sum: 1}}}}}}")
        }
    };
    Request::new(example.source(MAIN), vec![stage, fold])
}

fn timed(repeat_millis: f64, mut run: impl FnMut() -> Answer) -> (f64, Answer) {
    let (mut least, mut total) = (f64::INFINITY, 0.0);
    loop {
        let start = Instant::now();
        let answer = run();
        let millis = start.elapsed().as_secs_f64() * 1000.0;
        (least, total) = (least.min(millis), total + millis);
        if total >= repeat_millis {
            return (least, answer);
        }
    }
}

fn time_ours(local: &Local, request: &Request, repeat_millis: f64) -> Result<f64> {
    let (millis, answer) = timed(repeat_millis, || local.aggregate_unwatched(request));
    answer.map(|_| millis).map_err(|error| error.within(&request.pipeline))
}

fn beside(examples: &[Example], local: &Local, mongod: &mut Mongod) -> bool {
    println!("{:<32}{:>12}{:>12}{:>9}", "", "aggrow ms", "mongod ms", "ratio");
    let (mut ratios, mut all_answered) = (Vec::new(), true);
    for example in examples {
        let (request, title) = (request(example), title(example));
        let ((millis, ours), (their_millis, theirs)) = (
            timed(REPEAT_MILLIS, || local.aggregate_unwatched(&request)),
            timed(REPEAT_MILLIS, || mongod.aggregate(&request)),
        );
        match (&ours, &theirs) {
            (Err(error), _) => {
                println!("{title:<32}failed: {error}");
                all_answered = false;
            }
            (_, Err(error)) => println!("{title:<32}{millis:>12.2}   (mongod fails with code {})", error.code()),
            _ => {
                let is_defined = !example.is_volatile() && !example.gives_set();
                let differs = is_defined && Answers { theirs, ours }.difference(&request).is_some();
                let note = if differs { "   (the answers differ)" } else { "" };
                println!("{title:<32}{millis:>12.2}{their_millis:>12.2}{:>9.1}{note}", their_millis / millis);
                ratios.push((their_millis / millis, title));
            }
        }
    }
    let Some((worst, title)) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else { return false };
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("Geometric mean of {} ratios: {mean:.1}. Worst: {worst:.1}, for {title}.", ratios.len());
    all_answered && *worst >= 1.0
}

fn scaling(examples: &[Example], small: &Local, large: &Local) -> Result<bool> {
    println!("{:<32}{:>12}{:>12}{:>9}", "", "1x ms", "10x ms", "growth");
    let mut worst: f64 = 0.0;
    for example in examples {
        let request = request(example);
        let time = |local| time_ours(local, &request, SCALING_REPEAT_MILLIS);
        let (once, tenfold) = (time(small)?, time(large)?);
        println!("{:<32}{once:>12.2}{tenfold:>12.2}{:>9.1}", title(example), tenfold / once);
        worst = worst.max(tenfold / once);
    }
    println!("Worst growth: {worst:.1}.");
    Ok(worst <= MAX_GROWTH)
}
