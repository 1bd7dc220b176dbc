//! One call of an accumulator, as `$group` and `$setWindowFields` have it.

use std::fmt;

use aggrow_document::text::join;
use aggrow_document::{Column, Kind, Need, Result, Value, code, ensure, error, fail};

use crate::expression::{Context, Expr, Scope};
use crate::options::{Options, document, required};
use crate::sort::SortOrder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Sum,
    Avg,
    StdDevPop,
    StdDevSamp,
    Median,
    Percentile,
    /// The value in the row that leads.
    One(Criterion),
    /// The values in the `n` rows that lead.
    Several(Criterion),
    Push,
    ConcatArrays,
    AddToSet,
    SetUnion,
    MergeObjects,
}

/// What makes one row lead another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    First,
    Last,
    Min,
    Max,
    Top,
    Bottom,
}

pub const FUNCTIONS: [(&str, Function); 23] = [
    ("$addToSet", Function::AddToSet),
    ("$avg", Function::Avg),
    ("$bottom", Function::One(Criterion::Bottom)),
    ("$bottomN", Function::Several(Criterion::Bottom)),
    ("$concatArrays", Function::ConcatArrays),
    ("$first", Function::One(Criterion::First)),
    ("$firstN", Function::Several(Criterion::First)),
    ("$last", Function::One(Criterion::Last)),
    ("$lastN", Function::Several(Criterion::Last)),
    ("$max", Function::One(Criterion::Max)),
    ("$maxN", Function::Several(Criterion::Max)),
    ("$median", Function::Median),
    ("$mergeObjects", Function::MergeObjects),
    ("$min", Function::One(Criterion::Min)),
    ("$minN", Function::Several(Criterion::Min)),
    ("$percentile", Function::Percentile),
    ("$push", Function::Push),
    ("$setUnion", Function::SetUnion),
    ("$stdDevPop", Function::StdDevPop),
    ("$stdDevSamp", Function::StdDevSamp),
    ("$sum", Function::Sum),
    ("$top", Function::One(Criterion::Top)),
    ("$topN", Function::Several(Criterion::Top)),
];

#[derive(Clone, Debug)]
pub struct Accumulation {
    pub function: Function,
    pub argument: Expr,
    /// The `n` of those that keep several values.
    pub count: Option<Expr>,
    /// The `sortBy` of `$top` and its kin.
    pub order: Option<SortOrder>,
    /// The `p` of a percentile.
    pub fractions: Vec<f64>,
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|(known, _)| *known == name).map(|&(_, function)| function)
    }

    pub fn name(self) -> &'static str {
        FUNCTIONS.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }

    pub fn criterion(self) -> Option<Criterion> {
        if let Self::One(criterion) | Self::Several(criterion) = self { Some(criterion) } else { None }
    }

    /// Whether the order of the rows is what it is about.
    pub fn is_positional(self) -> bool {
        matches!(self, Self::Push | Self::ConcatArrays | Self::MergeObjects)
            || matches!(self.criterion(), Some(Criterion::First | Criterion::Last))
    }

    /// Whether the order of the rows has no part in the result.
    pub fn is_statistic(self) -> bool {
        matches!(self, Self::Sum | Self::Avg | Self::StdDevPop | Self::StdDevSamp | Self::Median | Self::Percentile)
    }
}

impl Criterion {
    /// Whether it goes by the values themselves, of which it leaves out the null ones.
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    /// Whether the highest key leads.
    pub fn is_reversed(self) -> bool {
        matches!(self, Self::Max | Self::Bottom)
    }
}

impl Accumulation {
    pub fn new(function: Function, argument: Expr) -> Self {
        Self { function, argument, count: None, order: None, fractions: Vec::new() }
    }

    pub fn counting() -> Self {
        Self::new(Function::Sum, Expr::constant(Value::Int(1)))
    }

    pub fn parse(function: Function, operand: Value, context: &Context) -> Result<Self> {
        let expr = |source| Expr::parse(source, context);
        let is_several = matches!(function, Function::Several(_));
        Ok(match (function, function.criterion()) {
            (_, Some(Criterion::Top | Criterion::Bottom)) => {
                let known = &["output", "sortBy", "n"][..2 + usize::from(is_several)];
                let options = Options::checked(document(operand, 5788001)?, known, 5788002)?;
                let keys = options
                    .raw("sortBy")
                    .map(|keys| if let Value::Array(keys) = keys { Ok(keys) } else { document(keys, 10065) });
                let keys = keys.transpose()?;
                let count = is_several.then(|| expr(options.needed("n", 5788003)?)).transpose()?;
                let argument = expr(options.needed("output", 5788004)?)?;
                let keys = keys.ok_or_else(|| error!(5788005, "the option sortBy is required"))?;
                ensure!(!keys.is_empty(), 9657900, "sortBy needs at least one key");
                let order = Some(SortOrder::parse(keys)?.with_plain_id().collated(context.collation()));
                Self { count, order, ..Self::new(function, argument) }
            }
            (Function::Several(criterion), _) => {
                let code = if criterion.is_extreme() { 5787900 } else { 5787801 };
                let options = Options::checked(document(operand, code)?, &["input", "n"], 5787901)?;
                let count = Some(expr(options.needed("n", 5787906)?)?);
                Self { count, ..Self::new(function, expr(options.needed("input", 5787907)?)?) }
            }
            (Function::Median, _) => Self::parse_percentile(function, operand, 7436100, context)?,
            (Function::Percentile, _) => Self::parse_percentile(function, operand, 7429703, context)?,
            _ => Self::new(function, expr(operand)?),
        })
    }

    /// The code for an operand that is not a document depends on where it stands.
    pub fn parse_percentile(function: Function, operand: Value, code: i32, context: &Context) -> Result<Self> {
        let has_p = function == Function::Percentile;
        let options = Options::new(document(operand, code)?, &["input", "method", "p"][..2 + usize::from(has_p)])?;
        let (method, input) = (options.string("method")?, options.needed("input", 40414)?);
        let p = has_p.then(|| options.needed("p", 40414)).transpose()?;
        let (method, argument) = (required(method, "method")?, Expr::parse(input, context)?);
        let fractions = p.map_or(Ok(vec![0.5]), |p| fractions(&Expr::parse(p, context)?))?;
        ensure!(method == "approximate", code::BAD_VALUE, "the only method is \"approximate\", not \"{method}\"");
        Ok(Self { fractions, ..Self::new(function, argument) })
    }

    /// MongoDB evaluates the argument of `$first` on a group's first documents alone, so no others may make it fail.
    pub fn is_lazy(&self) -> bool {
        self.function.criterion() == Some(Criterion::First) && self.argument.can_fail()
    }

    pub fn can_fail(&self) -> bool {
        let checks_types =
            matches!(self.function, Function::ConcatArrays | Function::SetUnion | Function::MergeObjects);
        let checks_count = self.count.as_ref().is_some_and(|n| n.as_constant().is_none_or(|n| count(n).is_err()));
        checks_types || checks_count || self.argument.can_fail()
    }

    /// Adds to `input` what must be read to give the `result` parts of its value.
    pub fn add_need(&self, result: &Need, input: &mut Need) {
        let passes_values_on =
            self.function == Function::Push || self.function.criterion().is_some_and(|by| !by.is_extreme());
        self.argument.add_need(if passes_values_on { result } else { &Need::Whole }, input);
        self.order.iter().for_each(|order| input.add(&[], &order.need()));
    }

    /// The argument in each row, checked, and with null for missing where that counts as a value.
    pub fn values(&self, scope: &Scope) -> Result<Column> {
        let values = self.argument.evaluate(scope)?;
        let (code, expected, is_valid): (_, _, fn(Kind) -> bool) = match self.function {
            Function::One(_) | Function::Several(_) => return Ok(values.or_null()),
            Function::MergeObjects => (40400, "documents", |kind| kind == Kind::Document || kind.is_nullish()),
            Function::ConcatArrays | Function::SetUnion => {
                (code::TYPE_MISMATCH, "arrays", |kind| matches!(kind, Kind::Array | Kind::Missing))
            }
            _ => return Ok(values),
        };
        if let Some(row) = (!&values.has_kind(is_valid)).set_indices().next() {
            let kind = values.slice(row, 1).values().get(0).kind();
            fail!(code, "{} takes {expected}, not {kind}", self.function.name());
        }
        Ok(values)
    }
}

/// The value of `n`.
pub fn count(n: Value) -> Result<usize> {
    ensure!(n.is_number(), 5787902, "n must be a whole number, not {}", n.kind());
    ensure!(n.kind() != Kind::Double || n.truncated().is_some(), 31109, "n is out of range: {n}");
    let whole = n.as_whole().ok_or_else(|| error!(5787903, "n must be a whole number, not {n}"))?;
    ensure!(whole > 0, 5787908, "n must be positive, not {n}");
    Ok(whole as usize)
}

fn fractions(p: &Expr) -> Result<Vec<f64>> {
    let rule = "p must be a constant array of numbers from 0 to 1";
    let items = match p.as_constant() {
        Some(Value::Array(items)) if !items.is_empty() => items,
        Some(_) => fail!(7750301, "{rule}, not {p}"),
        None => fail!(7750300, "{rule}, not {p}"),
    };
    let fraction = |item: Value| {
        let fraction = item.as_f64().ok_or_else(|| error!(7750302, "{rule}, but it holds {item}"))?;
        ensure!(fraction.is_nan() || (0.0..=1.0).contains(&fraction), 7750303, "{rule}, but it holds {item}");
        Ok(fraction)
    };
    items.values().map(fraction).collect()
}

/// Prints the name and the operand, without the braces around them.
impl fmt::Display for Accumulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, argument) = (self.function.name(), &self.argument);
        let n = self.count.as_ref().map(|n| format!(", n: {n}")).unwrap_or_default();
        match (self.function, &self.order) {
            (_, Some(order)) => write!(f, "{name}: {{output: {argument}, sortBy: {order}{n}}}"),
            (Function::Several(_), _) => write!(f, "{name}: {{input: {argument}{n}}}"),
            (Function::Median, _) => write!(f, "{name}: {{input: {argument}}}"),
            (Function::Percentile, _) => write!(f, "{name}: {{input: {argument}, p: [{}]}}", join(&self.fractions)),
            _ => write!(f, "{name}: {argument}"),
        }
    }
}
