//! Collections that take single writes, beside a list that takes the same ones.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::ops::ControlFlow;
use std::path::Path;

use aggrow::{Collection, Document, Encode, Engine, Object, Settings, Value, code, object};
use aggrow_operators::expression::Context;
use aggrow_operators::query::Predicate;
use common::{engine, run, supplied};
use fastrand::Rng;

fn open(engine: &Engine, folder: &Path) -> Collection {
    engine.database(folder).unwrap().collection("c").unwrap()
}

/// Its files hold about 32 KiB of BSON, so that a few hundred documents fill several.
fn small_engine() -> Engine {
    Engine::new(Settings { memory_limit: Some(256 << 10), batch_rows: 64.try_into().unwrap(), ..Settings::default() })
        .unwrap()
}

fn document(id: Value, rng: &mut Rng) -> Object {
    object! { "_id": id, "n": rng.i32(0..20), "text": "x".repeat(if rng.u8(..8) == 0 { rng.usize(..200) } else { 60 }) }
}

fn random_id(rng: &mut Rng) -> aggrow::OwnedValue {
    let number = rng.i32(0..1500);
    match rng.u8(..20) {
        0 => f64::from(number).to_value(),
        1 => object! { "key": number }.to_value(),
        _ => number.to_value(),
    }
}

fn position(model: &[Object], id: Value) -> Option<usize> {
    model.iter().position(|document| aggrow::order::equal(document.document().get("_id"), id))
}

fn number_is(n: i32) -> Predicate {
    Predicate::parse(object! { "n": n }.document(), &Context::new(Document::EMPTY, Document::EMPTY).unwrap()).unwrap()
}

fn insert_some(collection: &Collection, model: &mut Vec<Object>, rng: &mut Rng) {
    let new: Vec<_> = (0..rng.usize(1..150)).map(|_| document(random_id(rng).get(), rng)).collect();
    let refused = collection.insert(&new.iter().map(Object::document).collect::<Vec<_>>(), false).unwrap();
    let mut expected = Vec::new();
    for (index, document) in new.into_iter().enumerate() {
        match position(model, document.document().get("_id")) {
            Some(_) => expected.push((index, code::DUPLICATE_KEY)),
            None => model.push(document),
        }
    }
    assert_eq!(refused.into_iter().map(|(index, error)| (index, error.code())).collect::<Vec<_>>(), expected);
}

fn change_one(collection: &Collection, model: &mut Vec<Object>, rng: &mut Rng) {
    let Some(at) = rng.choice(0..model.len()).map(|at| if rng.bool() { at % 5 } else { at }) else { return };
    let old = model[at].clone();
    let id = old.document().get("_id");
    let new = (rng.u8(..4) > 0).then(|| document(id, rng));
    let change = |editor: &mut aggrow::Editor| {
        let [found] = &editor.find_id(id)?.unwrap()[..] else { panic!("{id} is not there once") };
        assert_eq!(found.document, old.to_value());
        match &new {
            Some(new) => editor.replace(found, new.document()),
            None => editor.delete(found),
        }
    };
    collection.edit(change).unwrap();
    model.splice(at..=at, new);
}

fn change_many(collection: &Collection, model: &mut Vec<Object>, rng: &mut Rng) {
    let (n, deletes) = (rng.i32(0..20), rng.bool());
    let grown = |id: Value| object! { "_id": id, "n": n, "text": "y".repeat(900) };
    let mut visit = |editor: &mut aggrow::Editor, found: aggrow::Found| {
        let Value::Document(old) = found.document.get() else { unreachable!() };
        if deletes { editor.delete(&found) } else { editor.replace(&found, grown(old.get("_id")).document()) }
            .map(ControlFlow::Continue)
    };
    collection.edit(|editor| editor.each(&number_is(n), true, &mut visit)).unwrap();
    model.retain_mut(|document| {
        let matches = document.document().get("n").as_integer() == Some(n.into());
        if matches {
            *document = grown(document.document().get("_id"));
        }
        !(matches && deletes)
    });
}

fn compare(reader: &Engine, folder: &Path, model: &[Object], rng: &mut Rng) {
    let collection = open(reader, folder);
    let list = supplied(model.iter().map(|document| document.document().as_bytes().to_vec()).collect());
    for pipeline in [
        "[]",
        "[{$match: {n: {$lt: 3}}}, {$project: {n: 1}}]",
        "[{$sort: {n: -1}}, {$limit: 9}]",
        "[{$skip: 500}, {$limit: 9}]",
        "[{$project: {text: 1, m: {$mod: ['$n', 7]}}}, {$match: {m: {$ne: 1}}}, {$sort: {m: 1}}, {$limit: 9}]",
        "[{$match: {n: {$gt: 4}}}, {$facet: {all: [{$count: 'n'}], page: [{$skip: 200}, {$limit: 9}]}}]",
    ] {
        assert!(run(reader, &collection.source(), pipeline) == run(reader, &list, pipeline), "{pipeline}");
    }
    assert_eq!(collection.describe().unwrap().and_then(|found| found.documents).unwrap_or(0), model.len() as u64);
    for id in (0..10).map(|_| random_id(rng)) {
        let expected = Vec::from_iter(position(model, id.get()).map(|at| model[at].to_value()));
        assert_eq!(collection.find_by_id(id.get()).unwrap(), expected);
    }
}

/// Two engines share nothing but the folder, like two processes.
#[test]
fn random_writes_of_two_engines_read_back_in_order() {
    for seed in 0..4 {
        let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(seed));
        let (mut engines, mut model) = ([small_engine(), engine(), engine()], Vec::new());
        for _ in 0..250 {
            let collection = open(&engines[rng.usize(..2)], folder.path());
            match rng.u8(..40) {
                0..6 => insert_some(&collection, &mut model, rng),
                6..28 => change_one(&collection, &mut model, rng),
                28..30 => change_many(&collection, &mut model, rng),
                30..33 => collection.flush().unwrap(),
                33 => engines[rng.usize(1..3)] = engine(),
                34 if rng.u8(..5) == 0 => model = collection.remove().map(|_| Vec::new()).unwrap(),
                _ => compare(&engines[rng.usize(1..3)], folder.path(), &model, rng),
            }
        }
        compare(&engine(), folder.path(), &model, rng);
    }
}

#[test]
fn racing_writers_lose_nothing() {
    const ROUNDS: i32 = 150;
    let (folder, engines) = (tempfile::tempdir().unwrap(), [small_engine(), small_engine()]);
    let increment = |editor: &mut aggrow::Editor| match editor.find_id(Value::text("count"))?.unwrap().pop() {
        None => editor.insert(object! { "_id": "count", "n": 1 }.document()).map(drop),
        Some(found) => {
            let Value::Document(old) = found.document.get() else { unreachable!() };
            editor.replace(&found, object! { "_id": "count", "n": old.get("n").as_integer().unwrap() + 1 }.document())
        }
    };
    open(&engines[0], folder.path()).edit(increment).unwrap();
    let write = |engine: &Engine| {
        let (collection, rng) = (open(engine, folder.path()), &mut Rng::with_seed(1));
        let round = |round: i32| {
            collection.edit(increment).unwrap();
            let documents: Vec<_> = (0..10).map(|at| document(Value::Int(10 * round + at), rng)).collect();
            let refused = collection.insert(&documents.iter().map(Object::document).collect::<Vec<_>>(), false);
            assert_eq!(collection.find_by_id(Value::Int(10 * round)).unwrap().len(), 1);
            10 - refused.unwrap().len()
        };
        (0..ROUNDS).map(round).sum::<usize>()
    };
    let inserted: usize = std::thread::scope(|scope| {
        let writers = [0, 0, 1, 1].map(|engine| &engines[engine]).map(|engine| scope.spawn(|| write(engine)));
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    let collection = open(&engine(), folder.path());
    assert_eq!(inserted, 10 * ROUNDS as usize);
    assert_eq!(run(collection.engine(), &collection.source(), "[]").unwrap().len(), inserted + 1);
    let expected = object! { "_id": "count", "n": i64::from(4 * ROUNDS + 1) };
    assert_eq!(collection.find_by_id(Value::text("count")).unwrap(), [expected.to_value()]);
}
