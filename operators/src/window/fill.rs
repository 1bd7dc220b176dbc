//! `$fill`, which stands for a `$setWindowFields` for its methods and a `$set` for its values.

use aggrow_document::{Name, Path, Result, Value, code, ensure, error, fail};

use super::Windowing;
use super::function::Call;
use crate::expression::{Context, Expr};
use crate::options::{Options, document, required};
use crate::projection::Projection;

pub fn parse_fill(operand: Value, context: &Context) -> Result<(Option<Windowing>, Option<Projection>)> {
    let known = ["partitionBy", "partitionByFields", "sortBy", "output"];
    let options = Options::new(document(operand, code::FAILED_TO_PARSE)?, &known)?;
    let (keys, outputs) = (options.document("sortBy")?, required(options.document("output")?, "output")?);
    ensure!(!outputs.is_empty(), 6050203, "output needs at least one field");
    let mut windowing = Windowing::new(partition(options, context)?, keys, context)?;
    let mut values = Vec::new();
    for (name, source) in outputs.entries() {
        let ways = Options::new(document(source, 6050200)?, &["method", "value"])?;
        let path = Path::parse(name)?;
        let field = Expr::Path(path.clone());
        match (ways.string("method")?, ways.raw("value")) {
            (Some(_), Some(_)) => fail!(6050201, "'{name}' is filled by a method or with a value, not both"),
            (Some("locf"), _) => windowing.add_output(path, Call::Locf(field))?,
            (Some("linear"), _) => windowing.add_output(path, Call::LinearFill(field))?,
            (Some(other), _) => fail!(6050202, "the method is \"locf\" or \"linear\", not \"{other}\""),
            (None, Some(value)) => {
                values.push((path, Expr::call_of("$ifNull", vec![field, Expr::parse(value, context)?], context)?));
            }
            (None, None) => {}
        }
    }

    Ok((
        Some(windowing).filter(|windowing| !windowing.outputs.is_empty()),
        (!values.is_empty()).then(|| Projection::setting(values)).transpose()?,
    ))
}

fn partition(options: Options, context: &Context) -> Result<Expr> {
    let is_valid = |source: &Value| matches!(source, Value::String(_) | Value::Document(_));
    let mismatch = || error!(code::TYPE_MISMATCH, "partitionBy must be a string or a document");
    let source = options.raw("partitionBy").map(|source| Some(source).filter(is_valid).ok_or_else(mismatch));
    match (source.transpose()?, options.strings("partitionByFields")?) {
        (Some(_), Some(_)) => fail!(6050204, "partitionBy and partitionByFields cannot both be given"),
        (None, Some(names)) if !names.is_empty() => {
            let field = |name: &str| Ok((Name::from(name.replace('.', "_")), Expr::Path(Path::parse(name)?)));
            names.into_iter().map(field).collect::<Result<_>>().map(Expr::Object)
        }
        (source, _) => Expr::parse(source.unwrap_or(Value::Null), context),
    }
}
