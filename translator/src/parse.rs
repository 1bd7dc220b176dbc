//! Checks the stages of a pipeline.

use aggrow_document::{Document, Path, Result, Value, code, ensure, error, fail};
use aggrow_operators::expression::{Context, Expr};
use aggrow_operators::group::Grouping;
use aggrow_operators::projection::Projection;
use aggrow_operators::query::Predicate;
use aggrow_operators::sort::{SortKey, SortOrder};
use aggrow_operators::{Family, ReplaceRoot, Unwind};

use crate::{Action, Origin, Pipeline, Slice, Stage};

const MAX_STAGES: usize = 1000;

/// Turns a stage's operand into the actions that it stands for.
type Parser = fn(Value, &Context) -> Result<Vec<Action>>;

const STAGES: &[(&str, Parser)] = &[
    ("$addFields", set),
    ("$count", count),
    ("$group", |operand, context| Ok(vec![Action::Group(Grouping::parse(document(operand, 15947)?, context)?)])),
    ("$limit", limit),
    ("$match", |operand, context| Ok(vec![Action::Match(Predicate::parse(document(operand, 15959)?, context)?)])),
    ("$project", project),
    ("$replaceRoot", replace_root),
    ("$replaceWith", replace_with),
    ("$set", set),
    ("$skip", |operand, _| Ok(vec![Action::Slice(Slice { skip: natural(operand, 5107200)?, limit: None })])),
    ("$sort", |operand, _| Ok(vec![Action::Sort(SortOrder::parse(document(operand, 15973)?)?)])),
    ("$sortByCount", sort_by_count),
    ("$unset", unset),
    ("$unwind", unwind),
];

impl Pipeline {
    pub fn parse(source: Value, context: &Context) -> Result<Self> {
        let Value::Array(stages) = source else {
            fail!(code::TYPE_MISMATCH, "a pipeline is an array of stages, not {}", source.kind());
        };
        ensure!(stages.len() <= MAX_STAGES, 7749501, "a pipeline has at most {MAX_STAGES} stages");
        let mut pipeline = Self::default();
        for (source, number) in stages.values().zip(1..) {
            let (name, parse, operand) =
                look_up(source).map_err(|error| error.within(format_args!("stage {number}")))?;
            let origin = Origin { number, name };
            parse(operand, context)
                .map_err(|error| origin.blame(error))?
                .into_iter()
                .for_each(|action| pipeline.add(action, origin));
        }
        Ok(pipeline)
    }

    fn add(&mut self, action: Action, origin: Origin) {
        let reshapes = |stage: &Stage| match &stage.action {
            Action::Project(projection) => projection.computes(),
            Action::ReplaceRoot(ReplaceRoot(root)) => matches!(root, Expr::Object(_)),
            action => matches!(action, Action::Group(_)),
        };
        let action = match action {
            Action::Project(projection) if self.stages.iter().any(reshapes) => {
                Action::Project(projection.after_reshaping())
            }
            action => action,
        };
        self.stages.push(Stage::new(action, origin));
    }
}

fn look_up(stage: Value<'_>) -> Result<(&'static str, Parser, Value<'_>)> {
    let Value::Document(stage) = stage else {
        fail!(code::TYPE_MISMATCH, "a stage is a document, not {}", stage.kind())
    };
    let mut entries = stage.entries();
    let (Some((name, operand)), None) = (entries.next(), entries.next()) else {
        fail!(40323, "a stage has exactly one field, not {}", stage.len());
    };
    let known = STAGES.iter().find(|(known, _)| *known == name);
    let &(name, parse) =
        known.ok_or_else(|| Family::Stage.unknown(name, 40324, STAGES.iter().map(|(name, _)| *name)))?;
    Ok((name, parse, operand))
}

fn document(operand: Value<'_>, code: i32) -> Result<Document<'_>> {
    let Value::Document(operand) = operand else { fail!(code, "expected a document, found {}", operand.kind()) };
    Ok(operand)
}

fn natural(operand: Value, code: i32) -> Result<u64> {
    let number = operand.as_whole().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| error!(code, "expected a whole number that is not negative, found {operand}"))
}

fn limit(operand: Value, _: &Context) -> Result<Vec<Action>> {
    let limit = natural(operand, 5107201)?;
    ensure!(limit > 0, 15958, "the limit must be positive");
    Ok(vec![Action::Slice(Slice { skip: 0, limit: Some(limit) })])
}

fn project(operand: Value, context: &Context) -> Result<Vec<Action>> {
    Ok(vec![Action::Project(Projection::parse_project(document(operand, 15969)?, context)?)])
}

fn set(operand: Value, context: &Context) -> Result<Vec<Action>> {
    Ok(vec![Action::Project(Projection::parse_set(document(operand, 40272)?, context)?)])
}

fn unset(operand: Value, _: &Context) -> Result<Vec<Action>> {
    let paths: Option<Vec<&str>> = match operand {
        Value::Array(paths) => paths.values().map(Value::as_str).collect(),
        Value::String(_) => operand.as_str().map(|path| vec![path]),
        _ => fail!(31002, "expected a field's name or an array of them, found {}", operand.kind()),
    };
    let paths = paths.ok_or_else(|| error!(31120, "every field's name must be a string"))?;
    ensure!(!paths.is_empty(), 31119, "expected at least one field");
    Ok(vec![Action::Project(Projection::parse_unset(&paths)?)])
}

fn replace_root(operand: Value, context: &Context) -> Result<Vec<Action>> {
    let options = document(operand, 40229)?;
    if let Some((name, _)) = options.entries().find(|(name, _)| *name != "newRoot") {
        fail!(40415, "unknown option '{name}'; the only one is newRoot");
    }
    ensure!(!options.is_empty(), 40414, "the option newRoot is required");
    replace_with(options.get("newRoot"), context)
}

fn replace_with(operand: Value, context: &Context) -> Result<Vec<Action>> {
    Ok(vec![Action::ReplaceRoot(ReplaceRoot(Expr::parse(operand, context)?))])
}

fn unwind(operand: Value, _: &Context) -> Result<Vec<Action>> {
    let (mut path, mut index, mut preserves_empty) = (operand.as_str(), None, false);
    let options = if path.is_some() { Document::EMPTY } else { document(operand, 15981)? };
    for option in options.entries() {
        match option {
            ("path", value) => path = Some(value.as_str().ok_or_else(|| error!(28808, "the path must be a string"))?),
            ("preserveNullAndEmptyArrays", Value::Bool(flag)) => preserves_empty = flag,
            ("preserveNullAndEmptyArrays", _) => fail!(28809, "preserveNullAndEmptyArrays must be a boolean"),
            ("includeArrayIndex", value) => {
                let name = value.as_str().filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| error!(28810, "includeArrayIndex must be a field's name"))?;
                ensure!(!name.starts_with('$'), 28822, "includeArrayIndex is a name, so it cannot start with '$'");
                index = Some(name);
            }
            (name, _) => fail!(28811, "unknown option '{name}'"),
        }
    }
    let path = path.filter(|path| !path.is_empty()).ok_or_else(|| error!(28812, "a path is required"))?;
    let path = path.strip_prefix('$').ok_or_else(|| error!(28818, "the path needs a '$', as in \"${path}\""))?;
    let (path, index) = (Path::parse(path)?, index.map(Path::parse).transpose()?);
    Ok(vec![Action::Unwind(Unwind { path, index, preserves_empty })])
}

fn count(operand: Value, _: &Context) -> Result<Vec<Action>> {
    let name = operand.as_str().ok_or_else(|| error!(40156, "expected a field's name, found {}", operand.kind()))?;
    ensure!(!name.is_empty(), 40157, "the field's name cannot be empty");
    ensure!(!name.starts_with('$'), 40158, "the field's name cannot start with '$'");
    ensure!(!name.contains('\0'), 40159, "the field's name cannot contain a zero byte");
    ensure!(!name.contains('.'), 40160, "the field's name cannot contain '.'");
    ensure!(name != "_id", 9039800, "the field's name cannot be _id");
    let grouping = Grouping::counting(Expr::constant(Value::Null), name);
    Ok(vec![Action::Group(grouping), Action::Project(Projection::parse_unset(&["_id"])?)])
}

fn sort_by_count(operand: Value, context: &Context) -> Result<Vec<Action>> {
    let (start, code) = match operand {
        Value::Document(call) => (call.entries().next().map(|(name, _)| name), 40147),
        Value::String(_) => (operand.as_str(), 40148),
        _ => (None, 40149),
    };
    ensure!(
        start.is_some_and(|start| start.starts_with('$')),
        code,
        "expected a field path or an expression, found {operand}"
    );
    let by_count = SortOrder { keys: vec![SortKey { path: Path::parse("count")?, descending: true }] };
    Ok(vec![Action::Group(Grouping::counting(Expr::parse(operand, context)?, "count")), Action::Sort(by_count)])
}
