//! Cubes: their cells, their cuts, and the errors in their models.

use aggrow::cube::Question;
use aggrow::{Collection, Settings};
use fastrand::Rng;
use tempfile::TempDir;

use crate::{document, insert, open, parse, results};

const MODEL: &str = r#"{
    "cubes": [{"name": "spending", "fact": "facts", "dimensions": ["date", "cofog", "region"],
        "measures": [{"name": "amount", "aggregates": ["sum", "avg", "min", "count_nonempty"]}, "payer"],
        "aggregates": [{"name": "n", "function": "count"}, {"name": "payers", "function": "count_distinct", "measure": "payer"}],
        "mappings": {"date.year": {"column": "paid", "extract": "year"}, "date.month": {"column": "paid", "extract": "month"},
            "date.quarter": {"column": "paid", "extract": "quarter"}, "cofog.c1": "cofog.top", "cofog.c1_label": "cofog.label"}}],
    "dimensions": [{"name": "region"},
        {"name": "date", "levels": ["year", "quarter", "month"], "default_hierarchy_name": "ym",
            "hierarchies": [{"name": "yq", "levels": ["year", "quarter"]}, {"name": "ym", "levels": ["year", "month"]}]},
        {"name": "cofog", "levels": [{"name": "c1", "attributes": ["c1", "c1_label"]}, {"name": "c2"}]}],
    "mappings": {"cofog.c2": {"$toUpper": "$cofog.sub"}}
}"#;

fn facts(seed: u64, count: usize) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let fact = |_| {
        let (year, month, top, sub) = (random.u32(2019..2022), random.u32(1..13), random.u32(1..4), random.u32(1..3));
        let region = random
            .choice(["region: 'North',", "region: 'South-East',", "region: 7,", "region: 7.0,", "region: null,", ""])
            .unwrap();
        let amount = random.choice(["1", "25", "0.5", "-3", "null"]).unwrap();
        let cofog = format!("{{top: 'F{top}', label: 'Function {top}', sub: 'f{top}.{sub}'}}");
        format!(
            "{{paid: ISODate('{year}-{month:02}-15'), cofog: {cofog}, {region} amount: {amount}, payer: {}}}",
            random.u32(..9)
        )
    };
    (0..count).map(fact).collect()
}

fn built(model: &str) -> (TempDir, Collection, Collection) {
    let folder = tempfile::tempdir().unwrap();
    let facts = open(folder.path(), Settings::default());
    insert(&facts, self::facts(1, 300));
    facts.database().build_cubes(parse(model).get()).unwrap();
    let cells = facts.database().collection("spending").unwrap();
    (folder, facts, cells)
}

/// Every cell, from a `$group` of its own over the facts.
fn expected_cells(facts: &Collection) -> Vec<String> {
    const QUARTER: &str = "date_yq: [{$year: '$paid'}, {$toInt: {$ceil: {$divide: [{$month: '$paid'}, 3]}}}],";
    let dates = [
        "",
        "date: [{$year: '$paid'}],",
        "date: [{$year: '$paid'}, {$month: '$paid'}],",
        "date_yq: [{$year: '$paid'}],",
        QUARTER,
    ];
    let mut cells = Vec::new();
    for date in dates {
        for cofog in ["", "cofog: ['$cofog.top'],", "cofog: ['$cofog.top', {$toUpper: '$cofog.sub'}],"] {
            for region in ["", "region: ['$region']"] {
                let pipeline = format!(
                    "[{{$group: {{_id: {{{date} {cofog} {region}}}, n: {{$sum: 1}}, payers: {{$addToSet: '$payer'}},
                        sum: {{$sum: '$amount'}}, avg: {{$avg: '$amount'}}, min: {{$min: '$amount'}},
                        filled: {{$sum: {{$toInt: {{$isNumber: '$amount'}}}}}}}}}},
                    {{$project: {{value: {{n: '$n', payers: {{$size: '$payers'}}, amount_sum: '$sum', amount_avg: '$avg',
                        amount_min: '$min', amount_count_nonempty: '$filled'}}}}}}]"
                );
                cells.extend(results(facts, parse(&pipeline), false).unwrap());
            }
        }
    }
    cells.sort();
    cells
}

fn check_look_ups<'a>(cells: &Collection, expected: impl Iterator<Item = &'a String>) {
    for cell in expected {
        let found = cells.find_by_id(document(parse(cell).get()).get("_id")).unwrap();
        assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), [cell.as_str()]);
    }
    for absent in ["{date: [1900]}", "{region: ['North'], date: [2020]}", "{date: 2020}", "{date: []}", "7"] {
        assert_eq!(cells.find_by_id(parse(absent).get()).unwrap(), []);
    }
}

#[test]
fn every_cell_equals_the_direct_group_as_the_facts_change() {
    let (_folder, facts, cells) = built(MODEL);
    let check = || {
        let (mut all, expected) = (results(&cells, parse("[]"), true).unwrap(), expected_cells(&facts));
        all.sort();
        assert_eq!(all, expected);
        check_look_ups(&cells, expected.iter().step_by(37));
    };
    check();
    insert(&facts, self::facts(2, 50));
    check();
    facts.flush().unwrap();
    check();
    assert_eq!(facts.database().build_cubes(parse(MODEL).get()).unwrap()[0].combinations, 30);
    check();
    assert_eq!(cells.insert(&[document(parse("{}").get())], true).unwrap_err().code(), 166);
    facts.database().drop_cube("spending").unwrap();
    assert!(facts.rollups().unwrap().is_empty() && cells.describe().unwrap().is_none());
}

#[test]
fn a_combination_that_is_not_kept_is_still_answered() {
    let (_folder, facts, cells) =
        built(&MODEL.replace("\"fact\"", r#""cuboids": ["date|cofog:c1", ["region"]], "fact""#));
    assert_eq!(facts.rollups().unwrap().len(), 3);
    check_look_ups(&cells, expected_cells(&facts).iter().step_by(37));
    assert!(crate::notes(&facts, "[{$sortByCount: '$cofog.top'}]").contains("spending/date:month|cofog:c1: used"));
}

#[test]
fn cuts_pick_the_facts_that_a_match_picks() {
    let (_folder, facts, _) = built(MODEL);
    let model = facts.database().cube("spending").unwrap().unwrap();
    let between = |from, to| format!("paid: {{$gte: ISODate('{from}-01'), $lt: ISODate('{to}-01')}}");
    for (cut, filter) in [
        ("", String::new()),
        ("date:2020", between("2020-01", "2021-01")),
        ("date:2020,03", between("2020-03", "2020-04")),
        ("date@yq:2020,2", between("2020-04", "2020-07")),
        ("date:2019,9-2020,10", between("2019-09", "2020-11")),
        ("date:-2019,11", between("1900-01", "2019-12")),
        ("date:2020,2-", between("2020-02", "2100-01")),
        (
            "cofog:F1;F2,F2.1|!region:North",
            "$or: [{'cofog.top': 'F1'}, {'cofog.sub': 'f2.1'}], region: {$ne: 'North'}".into(),
        ),
        ("region:South\\-East;7", "region: {$in: ['South-East', 7]}".into()),
        ("region:__null__", "region: null".into()),
        ("region:-O", "region: {$in: ['North', 7]}".into()),
    ] {
        let question = Question { cut: cut.into(), aggregates: "n".into(), ..Question::default() };
        let cells = results(&facts, model.view(&question).unwrap().cells().unwrap(), true).unwrap();
        let expected = results(&facts, parse(&format!("[{{$match: {{{filter}}}}}, {{$count: 'n'}}]")), false).unwrap();
        assert_eq!((cells, 1), (expected.clone(), expected.len()), "{cut}");
    }
}

#[test]
fn a_drill_down_goes_below_the_cut_and_is_ordered_and_paged() {
    let (_folder, facts, _) = built(MODEL);
    let model = facts.database().cube("spending").unwrap().unwrap();
    let [cut, drilldown, aggregates, order] = ["cofog:F2", "cofog|region", "n", "n:desc"].map(String::from);
    let question = Question { cut, drilldown, aggregates, order, page: 1, page_size: Some(3) };
    let expected = "[{$match: {'cofog.top': 'F2'}}, {$sortByCount: {$mergeObjects: {c2: {$toUpper: '$cofog.sub'}, region: {$ifNull: ['$region', null]}}}},
        {$sort: {count: -1, '_id.c2': 1, '_id.region': 1}}, {$skip: 3}, {$limit: 3},
        {$replaceWith: {$arrayToObject: [[['cofog.c1', 'F2'], ['cofog.c1_label', 'Function 2'], ['cofog.c2', '$_id.c2'], ['region', '$_id.region'], ['n', '$count']]]}}]";
    let cells = results(&facts, model.view(&question).unwrap().cells().unwrap(), true).unwrap();
    assert_eq!((cells, 3), results(&facts, parse(expected), false).map(|cells| (cells.clone(), cells.len())).unwrap());

    for (message, question) in [
        ("no dimension 'place'", Question { cut: "place:1".into(), ..Question::default() }),
        ("more keys than the levels", Question { cut: "date:1,2,3".into(), ..Question::default() }),
        ("write a -", Question { cut: "region:a-b-c".into(), ..Question::default() }),
        ("no level 'c3'", Question { drilldown: "cofog:c3".into(), ..Question::default() }),
        ("no 'region' to be ordered by", Question { order: "region".into(), ..Question::default() }),
    ] {
        let error = model.view(&question).and_then(|view| view.cells()).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn a_bad_model_names_the_key_at_fault() {
    let (_folder, facts, _) = built(MODEL);
    for (old, new, message) in [
        ("\"cubes\"", "\"cube\"", "cube: unknown key"),
        ("\"fact\"", "\"joins\": [], \"fact\"", "cubes[0].joins: joins are not supported"),
        ("\"cofog\", \"region\"]", "\"cofog\", \"place\"]", "cubes[0].dimensions[2]: there is no dimension 'place'"),
        ("\"count_distinct\"", "\"mode\"", "cubes[0].aggregates[1].function: there is no function 'mode'"),
        (
            "\"measure\": \"payer\"",
            "\"measure\": \"buyer\"",
            "cubes[0].aggregates[1].measure: there is no measure 'buyer'",
        ),
        ("\"function\": \"count\"", "\"expression\": \"a + b\"", "cubes[0].aggregates[0].expression:"),
        ("\"extract\": \"year\"", "\"extract\": \"era\"", "cubes[0].mappings.date.year.extract:"),
        ("\"cofog.c1_label\"", "\"cofog.c1_name\"", "cubes[0].mappings.cofog.c1_name: 'cofog' has no attribute"),
        ("$toUpper", "$toUper", "mappings.cofog.c2:"),
        (
            "[\"year\", \"month\"]",
            "[\"year\", \"day\"]",
            "dimensions[1].hierarchies[1].levels[1]: there is no level 'day'",
        ),
        ("{\"name\": \"c2\"}", "{\"name\": \"c2\", \"key\": \"code\"}", "dimensions[2].levels[1].key:"),
        ("{\"name\": \"region\"}", "{\"label\": \"region\"}", "dimensions[0].name: it is required"),
        ("\"fact\": \"facts\"", "\"fact\": \"gone\"", "its fact, the collection 'gone', does not exist"),
    ] {
        let error = facts.database().build_cubes(parse(&MODEL.replace(old, new)).get()).unwrap_err();
        assert!(error.to_string().contains(message), "{new}: {error}");
    }
}

#[test]
fn a_cube_neither_explodes_nor_replaces_a_collection() {
    let (_folder, facts, _) = built(MODEL);
    let names = aggrow::text::join((0..40).map(|number| format!("'d{number}'")));
    let wide = format!("{{cubes: [{{name: 'wide', fact: 'facts', dimensions: [{names}]}}], dimensions: [{names}]}}");
    let error = facts.database().build_cubes(parse(&wide).get()).unwrap_err();
    assert!(error.message().contains("1099511627776 combinations") && error.message().contains("estimated"), "{error}");

    insert(&facts.database().collection("mine").unwrap(), ["{}"]);
    assert_eq!(facts.database().build_cubes(parse(&MODEL.replace("spending", "mine")).get()).unwrap_err().code(), 48);
    assert_eq!(
        facts.database().build_cubes(parse(&MODEL.replace("spending", "facts")).get()).unwrap()[0].collection,
        "facts_cube"
    );
}
