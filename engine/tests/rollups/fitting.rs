//! Which pipelines a rollup answers, and what `explain` says of the others.

use aggrow::{Collection, Settings};
use tempfile::TempDir;

use crate::{check, check_uses, declare, insert, notes, open, parse};

fn hits() -> (TempDir, Collection) {
    let folder = tempfile::tempdir().unwrap();
    let hits = open(folder.path(), Settings::default());
    let hit = |id: i64| {
        let (time, site, width) = (1_709_000_000_000 + id * 7_000_000, id % 3, 300 + id % 7 * 200);
        format!(
            "{{_id: {id}, site: 's{site}', ts: new Date({time}), geo: {{country: 'c{}'}}, width: {width}, ms: {}}}",
            id % 5,
            id % 11
        )
    };
    insert(&hits, (0..600).map(hit));
    declare(&hits, "by_site", "[{$group: {_id: '$site', ms: {$sum: '$ms'}}}]");
    declare(
        &hits,
        "by_hour",
        "[{$group: {_id: {site: '$site', hour: {$dateTrunc: {date: '$ts', unit: 'hour'}}}, ms: {$avg: '$ms'}}}]",
    );
    declare(
        &hits,
        "screens",
        "[{$group: {_id: {country: '$geo.country', width: '$width'}}}, {$sort: {_id: 1}}, {$limit: 3}]",
    );
    declare(
        &hits,
        "slow",
        "[{$match: {ms: {$gt: 8}}}, {$bucket: {groupBy: '$width', boundaries: [0, 1000, 2000], output: {ms: {$max: '$ms'}}}}]",
    );
    insert(&hits, (600..620).map(hit));
    (folder, hits)
}

#[test]
fn the_smallest_rollup_that_fits_answers() {
    let (_folder, hits) = hits();
    for (name, pipeline) in [
        ("by_site", "[{$count: 'n'}]"),
        ("by_site", "[{$sortByCount: '$site'}]"),
        ("by_site", "[{$match: {site: 's1'}}, {$group: {_id: null, mean: {$avg: '$ms'}}}]"),
        ("by_site", "[{$limit: 1}, {$unionWith: {coll: 'facts', pipeline: [{$sortByCount: '$site'}]}}]"),
        (
            "by_hour",
            "[{$group: {_id: {$dateTrunc: {date: '$ts', unit: 'month', timezone: 'Europe/Paris'}}, n: {$sum: 1}}}]",
        ),
        (
            "by_hour",
            "[{$project: {day: {$dayOfWeek: '$ts'}, time: '$ms'}}, {$group: {_id: '$day', ms: {$sum: '$time'}}}]",
        ),
        ("by_hour", "[{$match: {ts: {$gte: ISODate('2024-03-01'), $lt: ISODate('2024-04-01')}}}, {$count: 'n'}]"),
        ("screens", "[{$match: {'geo.country': 'c1'}}, {$bucket: {groupBy: '$width', boundaries: [0, 800, 9000]}}]"),
        (
            "screens",
            "[{$group: {_id: '$geo.country', widths: {$addToSet: '$width'}}}, {$set: {widths: {$size: '$widths'}}}]",
        ),
        ("slow", "[{$match: {ms: {$gt: 8}}}, {$group: {_id: 0, ms: {$max: '$ms'}}}]"),
        (
            "by_hour",
            "[{$match: {site: 's2'}}, {$facet: {all: [{$count: 'n'}], years: [{$sortByCount: {$year: '$ts'}}]}}]",
        ),
    ] {
        check_uses(&hits, name, pipeline);
    }
}

#[test]
fn explain_says_why_none_fits() {
    let (_folder, hits) = hits();
    for (reason, pipeline) in [
        ("by_site: not used, as it does not read the field 'width'", "[{$group: {_id: '$site', w: {$sum: '$width'}}}]"),
        ("by_site: not used, as it has no {$min: \"$ms\"}", "[{$group: {_id: '$site', least: {$min: '$ms'}}}]"),
        ("by_hour: not used, as its keys do not give {$minute", "[{$sortByCount: {$minute: '$ts'}}]"),
        (
            "by_hour: not used, as its keys do not give {$hour",
            "[{$sortByCount: {$hour: {date: '$ts', timezone: 'Asia/Kolkata'}}}]",
        ),
        (
            "by_hour: not used, as its keys do not decide",
            "[{$match: {ts: {$lte: ISODate('2024-03-01')}}}, {$count: 'n'}]",
        ),
        ("slow: not used, as it has only the documents that match", "[{$group: {_id: 0, ms: {$max: '$ms'}}}]"),
        ("by_site: not used, as the stages before its $group differ", "[{$unwind: '$site'}, {$count: 'n'}]"),
        ("the pipeline does not start by grouping", "[{$limit: 5}, {$count: 'n'}]"),
    ] {
        let notes = notes(&hits, pipeline);
        assert!(notes.contains(reason) && !notes.contains(": used"), "{pipeline}\n{notes}");
        check(&hits, pipeline);
    }
}

#[test]
fn a_string_is_not_taken_for_the_path_that_it_looks_like() {
    let (_folder, hits) = hits();
    declare(&hits, "joined", "[{$group: {_id: {$concat: ['$geo.country', '$site']}}}]");
    check(&hits, "[{$sortByCount: {$concat: ['$geo.country', {$literal: '$site'}]}}]");
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let (_folder, hits) = hits();
    for (message, pipeline) in [
        ("needs a $group", "[{$match: {site: 's1'}}]"),
        ("needs a $group", "[{$limit: 5}, {$count: 'n'}]"),
        ("use $top", "[{$sort: {ts: 1}}, {$group: {_id: '$site', last: {$last: '$ms'}}}]"),
        ("$$NOW", "[{$match: {$expr: {$lt: ['$ts', '$$NOW']}}}, {$count: 'n'}]"),
        ("$rand", "[{$group: {_id: {$round: {$rand: {}}}}}]"),
        ("no $out", "[{$count: 'n'}, {$out: 'counts'}]"),
        ("to a date", "[{$sortByCount: {$year: '$site'}}]"),
    ] {
        let error = hits.create_rollup("new", parse(pipeline).get()).unwrap_err();
        assert!(error.to_string().contains(message), "{pipeline}: {error}");
    }
    assert_eq!(hits.create_rollup("by_site", parse("[{$count: 'n'}]").get()).unwrap_err().code(), 48);
    assert_eq!(hits.rollups().unwrap().len(), 4);
}

#[test]
fn keys_that_spell_out_a_date_give_coarser_units_and_ranges() {
    let (_folder, hits) = hits();
    declare(&hits, "months", "[{$group: {_id: {y: {$year: '$ts'}, m: {$month: '$ts'}}}}]");
    declare(&hits, "days", "[{$sortByCount: {$dateToString: {date: '$ts', format: '%d.%m.%Y'}}}]");
    check_uses(&hits, "months", "[{$sortByCount: {$dateTrunc: {date: '$ts', unit: 'quarter'}}}]");
    check_uses(&hits, "days", "[{$match: {ts: {$gte: ISODate('2024-03-05')}}}, {$sortByCount: {$month: '$ts'}}]");
}
