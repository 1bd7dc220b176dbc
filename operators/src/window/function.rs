//! One call of a window function.

use std::fmt;
use std::ops::Range;

use aggrow_document::{Column, Decimal, Need, OwnedValue, Result};

use super::frame::Frame;
use super::frames::Frames;
use super::{Run, calculus, selections, sequences, spreads, statistics};
use crate::expression::{Expr, Scope};
use crate::functions::dates::Unit;
use crate::group::accumulation::{Accumulation, Criterion, Function};

#[derive(Clone, Debug)]
pub enum Call {
    Number(Numbering),
    Shift { input: Expr, by: i32, default: OwnedValue },
    Locf(Expr),
    LinearFill(Expr),
    ExpMovingAvg { input: Expr, alpha: Decimal },
    Accumulate(Accumulation, Frame),
    Measure { measure: Measure, input: Expr, frame: Frame },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    Rank,
    DenseRank,
    DocumentNumber,
}

/// The functions of a frame that `$group` does not have.
#[derive(Clone, Debug)]
pub enum Measure {
    Covariance { is_sample: bool },
    Derivative(Option<Unit>),
    Integral(Option<Unit>),
    MinMaxScaler { low: OwnedValue, high: OwnedValue },
}

impl Call {
    fn input(&self) -> Option<&Expr> {
        match self {
            Self::Number(_) => None,
            Self::Accumulate(call, _) => Some(&call.argument),
            Self::Locf(input) | Self::LinearFill(input) => Some(input),
            Self::Shift { input, .. } | Self::ExpMovingAvg { input, .. } | Self::Measure { input, .. } => Some(input),
        }
    }

    pub fn add_need(&self, need: &mut Need) {
        match self {
            Self::Accumulate(call, _) => call.add_need(&Need::Whole, need),
            _ => self.input().iter().for_each(|input| input.add_need(&Need::Whole, need)),
        }
    }

    pub fn can_fail(&self) -> bool {
        match self {
            Self::Accumulate(call, frame) => call.can_fail() || frame.is_range(),
            Self::LinearFill(_) | Self::Measure { .. } => true,
            _ => self.input().is_some_and(Expr::can_fail),
        }
    }

    pub(super) fn evaluate(&self, run: &Run) -> Result<Column> {
        match self {
            Self::Number(numbering) => sequences::number(run, *numbering),
            Self::Shift { input, by, default } => sequences::shift(run, input, *by, default.get()),
            Self::Locf(input) => Ok(sequences::carry_forward(run, &run.evaluate(input)?)),
            Self::LinearFill(input) => sequences::interpolate(run, &run.evaluate(input)?),
            Self::ExpMovingAvg { input, alpha } => Ok(sequences::smooth(run, &run.evaluate(input)?, *alpha)),
            Self::Accumulate(call, frame) => {
                let mut frames = frame.locate(run)?;
                // Reading a sliding deviation may reset it, so the next row's differs even in the same frame.
                if frames.slides && matches!(call.function, Function::StdDevPop | Function::StdDevSamp) {
                    frames = frames.unshared();
                }
                let values = arguments(call, run, &frames)?;
                Ok(frames.spread(match call.function.is_statistic() {
                    true => statistics::evaluate(call, &values, &frames)?,
                    false => selections::evaluate(call, run, values, &frames)?,
                }))
            }
            Self::Measure { measure, input, frame } => {
                let frames = frame.locate(run)?;
                let evaluate = |scope: &Scope| input.evaluate(scope);
                let values = match measure {
                    Measure::Derivative(_) => run
                        .evaluate_within(frames.ranges().map(first_row).chain(frames.ranges().map(last_row)), evaluate),
                    _ if frames.slides => run.evaluate(input),
                    _ => run.evaluate_within(frames.ranges(), evaluate),
                }?;
                Ok(match measure {
                    Measure::Covariance { is_sample } => {
                        frames.spread(spreads::covariances(&values, &frames, *is_sample))
                    }
                    Measure::Derivative(unit) => frames.spread(calculus::derivative(run, &values, &frames, *unit)?),
                    Measure::Integral(unit) => frames.spread(calculus::integral(run, &values, &frames, *unit)?),
                    Measure::MinMaxScaler { low, high } => {
                        calculus::scale(&values, frame, &frames, low.get(), high.get())?
                    }
                })
            }
        }
    }
}

/// The argument in each row. Only the rows that MongoDB looks at can raise an error.
fn arguments(call: &Accumulation, run: &Run, frames: &Frames) -> Result<Column> {
    let values = |scope: &Scope| call.values(scope);
    match call.function {
        Function::One(Criterion::First) => run.evaluate_within(frames.ranges().map(first_row), values),
        Function::One(Criterion::Last) => run.evaluate_within(frames.ranges().map(last_row), values),
        // For a frame that slides it evaluates every document, but checks the types of only those that enter.
        _ if frames.slides => values(&Scope::new(&run.documents))
            .or_else(|_| run.evaluate(&call.argument).and_then(|_| run.evaluate_within(frames.ranges(), values))),
        _ => run.evaluate_within(frames.ranges(), values),
    }
}

fn first_row(range: Range<usize>) -> Range<usize> {
    range.start..range.end.min(range.start + 1)
}

fn last_row(range: Range<usize>) -> Range<usize> {
    range.start.max(range.end.saturating_sub(1))..range.end
}

/// Prints the fields of the call, without the braces around them.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = |unit: &Option<Unit>| unit.map(|unit| format!(", unit: \"{unit}\"")).unwrap_or_default();
        match self {
            Self::Number(Numbering::Rank) => f.write_str("$rank: {}"),
            Self::Number(Numbering::DenseRank) => f.write_str("$denseRank: {}"),
            Self::Number(Numbering::DocumentNumber) => f.write_str("$documentNumber: {}"),
            Self::Shift { input, by, default } => {
                write!(f, "$shift: {{output: {input}, by: {by}, default: {default}}}")
            }
            Self::Locf(input) => write!(f, "$locf: {input}"),
            Self::LinearFill(input) => write!(f, "$linearFill: {input}"),
            Self::ExpMovingAvg { input, alpha } => write!(f, "$expMovingAvg: {{input: {input}, alpha: {alpha}}}"),
            Self::Accumulate(call, frame) => write!(f, "{call}, window: {frame}"),
            Self::Measure { measure, input, frame } => {
                match measure {
                    Measure::Covariance { is_sample: false } => write!(f, "$covariancePop: {input}"),
                    Measure::Covariance { is_sample: true } => write!(f, "$covarianceSamp: {input}"),
                    Measure::Derivative(per) => write!(f, "$derivative: {{input: {input}{}}}", unit(per)),
                    Measure::Integral(per) => write!(f, "$integral: {{input: {input}{}}}", unit(per)),
                    Measure::MinMaxScaler { low, high } => {
                        write!(f, "$minMaxScaler: {{input: {input}, min: {low}, max: {high}}}")
                    }
                }?;
                write!(f, ", window: {frame}")
            }
        }
    }
}
