//! Checks the specification of `$setWindowFields`.

use aggrow_document::code::FAILED_TO_PARSE;
use aggrow_document::order::compare;
use aggrow_document::{Column, Decimal, Document, OwnedValue, Path, Result, Value, ensure, error, fail};

use super::collector::partition_keys;
use super::frame::Frame;
use super::function::{Call, Measure, Numbering};
use super::{Output, Windowing};
use crate::expression::{Context, Expr};
use crate::functions::dates::Unit;
use crate::group::accumulation::{Accumulation, Function, count};
use crate::options::{Options, document, required};
use crate::projection::Projection;
use crate::sort::SortOrder;

impl Windowing {
    pub fn parse(operand: Value, context: &Context) -> Result<Self> {
        let options = Options::new(document(operand, FAILED_TO_PARSE)?, &["partitionBy", "sortBy", "output"])?;
        let (keys, outputs) = (options.document("sortBy")?, required(options.document("output")?, "output")?);
        let partition = Expr::parse(options.raw("partitionBy").unwrap_or(Value::Null), context)?;
        let mut windowing = Self::new(partition, keys, context)?;
        for (name, source) in outputs.entries() {
            let Value::Document(fields) = source else {
                fail!(FAILED_TO_PARSE, "expected a window function for '{name}', such as {{$sum: 1}}");
            };
            let parser = Parser { fields, order: &windowing.order, has_sort: keys.is_some(), context };
            let call = parser.call().map_err(|error| error.in_field(name))?;
            windowing.add_output(Path::parse(name)?, call)?;
        }
        Ok(windowing)
    }

    pub(super) fn new(partition: Expr, keys: Option<Document>, context: &Context) -> Result<Self> {
        partition.as_constant().map(|key| partition_keys(Column::constant(key, 1))).transpose()?;
        let order = keys.filter(|keys| !keys.is_empty()).map_or(Ok(SortOrder::new(Vec::new())), SortOrder::parse)?;
        let order = if partition.as_constant().is_some() { order } else { order.with_plain_id() };
        Ok(Self { partition, order: order.collated(context.collation()), outputs: Vec::new(), last_rank: None })
    }

    pub(super) fn add_output(&mut self, path: Path, call: Call) -> Result<()> {
        let collides = self.outputs.iter().any(|output| output.path.overlaps(&path));
        ensure!(!collides, 6307900, "the path '{path}' collides with another");
        let needs_one_key = matches!(call, Call::LinearFill(_));
        ensure!(!needs_one_key || self.order.keys.len() == 1, 605001, "filling linearly needs a sortBy of one field");
        let setter = Projection::setting(vec![(path.clone(), Expr::Path(Path::default()))])?;
        self.outputs.push(Output { path, call, setter });
        Ok(())
    }
}

struct Parser<'a> {
    /// The function, and perhaps its `window`.
    fields: Document<'a>,
    order: &'a SortOrder,
    has_sort: bool,
    context: &'a Context,
}

impl Parser<'_> {
    fn call(&self) -> Result<Call> {
        let mut calls = self.fields.entries().filter(|(name, _)| *name != "window");
        let (Some((name, operand)), other) = (calls.next(), calls.next()) else {
            fail!(FAILED_TO_PARSE, "expected a window function, such as {{$sum: 1}}");
        };
        if let Some((other, _)) = other {
            let code = if name == "$minMaxScaler" && !other.starts_with('$') { 40415 } else { FAILED_TO_PARSE };
            fail!(code, "expected one function and perhaps a window, but found both {name} and {other}");
        }
        let measure = |measure, input| Ok(Call::Measure { measure, input, frame: self.frame()? });
        match name {
            "$rank" => self.number(name, operand, Numbering::Rank),
            "$denseRank" => self.number(name, operand, Numbering::DenseRank),
            "$documentNumber" => self.number(name, operand, Numbering::DocumentNumber),
            "$shift" => self.without_window(name).and_then(|()| self.shift(operand)),
            "$locf" => self.without_window(name).and_then(|()| self.expr(operand)).map(Call::Locf),
            "$linearFill" => self.without_window(name).and_then(|()| self.expr(operand)).map(Call::LinearFill),
            "$expMovingAvg" => self.without_window(name).and_then(|()| self.moving_average(operand)),
            "$covariancePop" => measure(Measure::Covariance { is_sample: false }, self.expr(operand)?),
            "$covarianceSamp" => measure(Measure::Covariance { is_sample: true }, self.expr(operand)?),
            "$derivative" => {
                let (input, unit) = self.calculus(name, operand)?;
                ensure!(self.has_window(), FAILED_TO_PARSE, "$derivative needs a window");
                measure(Measure::Derivative(unit), input)
            }
            "$integral" => {
                self.calculus(name, operand).and_then(|(input, unit)| measure(Measure::Integral(unit), input))
            }
            "$minMaxScaler" => self.scaler(),
            "$count" => {
                ensure!(
                    is_empty_document(operand),
                    FAILED_TO_PARSE,
                    "$count takes no arguments: write {{$count: {{}}}}"
                );
                Ok(Call::Accumulate(Accumulation::counting(), self.frame()?))
            }
            _ => self.accumulate(name, operand),
        }
    }

    fn expr(&self, source: Value) -> Result<Expr> {
        Expr::parse(source, self.context)
    }

    fn constant(&self, name: &str, source: Value) -> Result<OwnedValue> {
        let Expr::Constant(value) = self.expr(source)? else { fail!(FAILED_TO_PARSE, "{name} must be a constant") };
        Ok(value)
    }

    fn has_window(&self) -> bool {
        !self.fields.get("window").is_missing()
    }

    fn without_window(&self, name: &str) -> Result<()> {
        ensure!(!self.has_window(), FAILED_TO_PARSE, "{name} takes no window");
        Ok(())
    }

    fn frame(&self) -> Result<Frame> {
        let window =
            if self.has_window() { document(self.fields.get("window"), FAILED_TO_PARSE)? } else { Document::EMPTY };
        self.frame_of(window)
    }

    fn frame_of(&self, window: Document) -> Result<Frame> {
        Frame::parse(window, self.has_sort.then_some(self.order), self.context)
    }

    fn accumulate(&self, name: &str, operand: Value) -> Result<Call> {
        let function =
            Function::named(name).ok_or_else(|| error!(FAILED_TO_PARSE, "unknown window function {name}"))?;
        let call = Accumulation::parse(function, operand, self.context)?;
        call.count.as_ref().map(|n| count(n.as_constant().unwrap_or(Value::Missing))).transpose()?;
        let frame = self.frame()?;
        // MongoDB finds this out only once the stage is to run.
        let can_slide = function != Function::MergeObjects || !self.context.is_optimized();
        ensure!(can_slide || !frame.slides(), 5461500, "the window of {name} must start \"unbounded\"");
        Ok(Call::Accumulate(call, frame))
    }

    fn number(&self, name: &str, operand: Value, numbering: Numbering) -> Result<Call> {
        ensure!(!self.has_window(), 5371601, "{name} takes no window");
        ensure!(is_empty_document(operand), 5371603, "{name} takes no arguments: write {{{name}: {{}}}}");
        ensure!(self.order.keys.len() == 1, 5371602, "{name} needs a sortBy of one field");
        Ok(Call::Number(numbering))
    }

    fn shift(&self, operand: Value) -> Result<Call> {
        let options = options(operand, &["output", "by", "default"])?;
        let (input, by) =
            (self.expr(options.needed("output", FAILED_TO_PARSE)?)?, options.needed("by", FAILED_TO_PARSE)?);
        let default = self.constant("default", options.raw("default").unwrap_or(Value::Null))?;
        let Some(by) = by.as_whole().and_then(|by| by.try_into().ok()) else {
            fail!(FAILED_TO_PARSE, "by must be a whole number that fits 32 bits, not {by}");
        };
        ensure!(self.has_sort, FAILED_TO_PARSE, "$shift needs a sortBy");
        Ok(Call::Shift { input, by, default })
    }

    fn moving_average(&self, operand: Value) -> Result<Call> {
        let options = options(operand, &["input", "N", "alpha"])?;
        ensure!(self.has_sort, FAILED_TO_PARSE, "$expMovingAvg needs a sortBy");
        let input = self.expr(options.needed("input", FAILED_TO_PARSE)?)?;
        let (zero, one) = (Decimal::ZERO, Decimal::from(1));
        let alpha = match (options.raw("N"), options.raw("alpha")) {
            (Some(n), None) => {
                let saturated = n.as_f64().filter(|&n| n >= i64::MAX as f64).map(|_| i64::MAX);
                n.as_whole().or(saturated).filter(|&n| n > 0).map(|n| Decimal::from(2) / (Decimal::from(n) + one))
            }
            (None, Some(alpha)) => alpha.as_decimal().filter(|&alpha| zero < alpha && alpha < one),
            _ => None,
        };
        let rule = "$expMovingAvg takes either N, a positive whole number, or alpha, a number between 0 and 1";
        Ok(Call::ExpMovingAvg { input, alpha: alpha.ok_or_else(|| error!(FAILED_TO_PARSE, "{rule}"))? })
    }

    fn calculus(&self, name: &str, operand: Value) -> Result<(Expr, Option<Unit>)> {
        ensure!(self.order.keys.len() == 1, FAILED_TO_PARSE, "{name} needs a sortBy of one field");
        let options = options(operand, &["input", "unit"])?;
        let unit = options.raw("unit").map(parse_unit).transpose()?;
        ensure!(unit.is_none_or(|unit| unit.millis().is_some()), 5490710, "the unit must be a week or less");
        Ok((self.expr(options.needed("input", FAILED_TO_PARSE)?)?, unit))
    }

    fn scaler(&self) -> Result<Call> {
        let call = Options::new(self.fields, &["$minMaxScaler", "window"])?;
        let (options, window) = (call.document("$minMaxScaler")?, call.document("window")?);
        let options = Options::new(required(options, "$minMaxScaler")?, &["input", "min", "max"])?;
        let input = self.expr(options.needed("input", 40414)?)?;
        let (low, high): (OwnedValue, OwnedValue) = match (options.raw("min"), options.raw("max")) {
            (None, None) => (Value::Int(0).into(), Value::Int(1).into()),
            (Some(low), Some(high)) => (self.constant("min", low)?, self.constant("max", high)?),
            _ => fail!(FAILED_TO_PARSE, "min and max must be given together"),
        };
        let is_valid = low.kind().is_number() && high.kind().is_number() && compare(low.get(), high.get()).is_lt();
        ensure!(is_valid, FAILED_TO_PARSE, "min and max must be numbers in rising order, not {low} and {high}");
        let frame = self.frame_of(window.unwrap_or(Document::EMPTY))?;
        ensure!(frame.holds_current(), FAILED_TO_PARSE, "the window of $minMaxScaler must hold the current document");
        Ok(Call::Measure { measure: Measure::MinMaxScaler { low, high }, input, frame })
    }
}

fn options<'a>(operand: Value<'a>, known: &[&str]) -> Result<Options<'a>> {
    Options::checked(document(operand, FAILED_TO_PARSE)?, known, FAILED_TO_PARSE)
}

fn is_empty_document(operand: Value) -> bool {
    matches!(operand, Value::Document(fields) if fields.is_empty())
}

pub(super) fn parse_unit(unit: Value) -> Result<Unit> {
    Unit::named(unit.as_str().ok_or_else(|| error!(FAILED_TO_PARSE, "unit must be a string, not {}", unit.kind()))?)
}
