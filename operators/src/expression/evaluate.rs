//! Evaluates expressions over a batch.

use std::ops::Range;

use aggrow_document::Kind;
use aggrow_document::code::EXCEEDED_MEMORY_LIMIT;
use aggrow_document::column::{Data, Field, Lists, Mask, uniform};
use aggrow_document::{Column, Name, Result, ensure};

use super::operator::Kernel;
use super::resolution;
use super::{Call, Expr, Lambda, Scope, Watch, drivers};

/// The most that an expression's values may take up for one batch.
const MAX_BATCH_BYTES: usize = 128 << 20;

/// Fails if values of so many bytes are too much for one batch, which is then evaluated in parts.
#[inline]
pub(crate) fn check_bytes(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_BATCH_BYTES,
        EXCEEDED_MEMORY_LIMIT,
        "an expression's value takes more than {} MiB",
        MAX_BATCH_BYTES >> 20
    );
    Ok(())
}

/// Comes before columns are copied, in which many rows may share one large value.
pub(crate) fn check_weight<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Result<()> {
    check_bytes(columns.into_iter().map(Column::weight).sum())
}

/// Fails if the values themselves, apart from the buffers that they share, take up more than `limit` bytes.
pub(crate) fn check_size(column: Column, limit: usize) -> Result<Column> {
    if column.memory_size() <= limit {
        return Ok(column);
    }
    let column = column.compacted();
    ensure!(
        column.memory_size() <= limit,
        EXCEEDED_MEMORY_LIMIT,
        "an expression's value takes more than {} MiB",
        limit >> 20
    );
    Ok(column)
}

impl Lambda {
    /// The scope for the body, with a column for each parameter in turn.
    pub(crate) fn bind<'a>(&self, scope: &Scope<'a>, columns: impl IntoIterator<Item = Column>) -> Scope<'a> {
        self.parameters.iter().zip(columns).fold(scope.clone(), |scope, (name, column)| scope.bind(name, column))
    }
}

impl Expr {
    /// The value for each row. If the steps towards it outgrow their memory, it is worked out for fewer rows at a time.
    pub fn evaluate(&self, scope: &Scope) -> Result<Column> {
        Watch::check()?;
        match self.evaluate_at_once(scope) {
            Err(error) if error.code() == EXCEEDED_MEMORY_LIMIT && scope.len() > 1 => {
                let (middle, end) = (scope.len() as u32 / 2, scope.len() as u32);
                let half = |rows: Range<u32>| self.evaluate(&scope.take(rows.collect()));
                let halves = [half(0..middle)?, half(middle..end)?];
                check_weight(&halves).map(|()| Column::concat(&halves))
            }
            result => result,
        }
    }

    /// Evaluates only the marked rows, and gives missing for the others.
    pub(crate) fn evaluate_where(&self, scope: &Scope, marked: &Mask) -> Result<Column> {
        let column = self.evaluate(&scope.filter(marked))?;
        Ok(Column::merge(marked, &column, &Column::missing(scope.len() - column.len())))
    }

    fn evaluate_at_once(&self, scope: &Scope) -> Result<Column> {
        let len = scope.len();
        match self {
            _ if len == 0 => Ok(Column::missing(0)),
            Self::Constant(value) => Ok(Column::constant(value.clone(), len)),
            Self::Path(path) => Ok(scope.read(path)),
            Self::Variable(name, path) => Ok(scope.read_variable(name, path)),
            Self::Lambda(lambda) => lambda.body.evaluate(scope),
            Self::Object(fields) => {
                let field = |(name, field): &(Name, Self)| Ok(Field::computed(name.clone(), field.evaluate(scope)?));
                let documents = Column::documents(len, fields.iter().map(field).collect::<Result<_>>()?);
                documents.check_parts().map(|()| documents)
            }
            Self::Array(items) => {
                let items: Vec<Column> =
                    items.iter().map(|item| Ok(item.evaluate(scope)?.or_null())).collect::<Result<_>>()?;
                check_weight(&items)?;
                Ok(Lists::across(&items, len).into())
            }
            Self::Call(call) => call.evaluate(scope),
        }
    }

    /// The rows in which the expression counts as true.
    pub fn test(&self, scope: &Scope) -> Result<Mask> {
        Ok(self.evaluate(scope)?.test(|value| value.is_truthy()))
    }
}

impl Call {
    fn evaluate(&self, scope: &Scope) -> Result<Column> {
        if let Kernel::Lazy(kernel) = self.operator.kernel {
            return kernel(&self.arguments, scope);
        }
        let mut columns = Vec::with_capacity(self.arguments.len());
        for argument in &self.arguments {
            let column = match argument.evaluate_at_once(scope) {
                Err(error) if error.code() == EXCEEDED_MEMORY_LIMIT && scope.len() > 1 => Err(error),
                Err(_) if self.operator.stops_at_null => self.evaluate_unless_null(argument, &columns, scope),
                Err(_) if (1..=columns.len()).contains(&self.operator.guards) => {
                    argument.evaluate_where(scope, &without_null(&columns[..self.operator.guards], scope.len()))
                }
                column => column,
            };
            columns.push(column?);
        }
        if self.operator.is_volatile {
            return self.run(&columns, scope.len());
        }
        if columns.iter().all(|column| column.as_constant().is_some()) {
            let firsts: Vec<Column> = columns.iter().map(|column| column.slice(0, 1)).collect();
            let first = self.run(&firsts, 1)?;
            return Ok(if first.has_holes() {
                first.take(&vec![0; scope.len()])
            } else {
                Column::constant(first.values().get(0), scope.len())
            });
        }
        self.run_on_entries(&columns).map_or_else(|| self.run_on_rows(&columns, scope.len()), Ok)
    }

    fn run_on_rows(&self, columns: &[Column], len: usize) -> Result<Column> {
        self.run_on_periods(columns).map_or_else(|| self.run(columns, len), Ok)
    }

    /// Runs once for each hour or day that a column of dates spans, if it cannot tell the dates of one apart.
    fn run_on_periods(&self, columns: &[Column]) -> Option<Column> {
        let (dates, options) = columns.split_first()?;
        let (resolution, zone) = resolution::of_call(self.operator.name, &self.arguments)?;
        let periods = resolution.periods(&dates.flatten(), zone)?;
        let results = self.run_on_entries(&[&[periods], options].concat())?;
        // Small numbers index an array that outlasts the batch, which a dictionary of its own would not.
        let are_numbers = matches!(results.data(), Data::Dictionary(results) if results.entries().column().kind().is_some_and(Kind::is_number));
        Some(if are_numbers { results.flatten() } else { results })
    }

    /// Evaluates an argument only in the rows that get as far as it.
    fn evaluate_unless_null(&self, argument: &Expr, earlier: &[Column], scope: &Scope) -> Result<Column> {
        self.run(earlier, scope.len())?;
        argument.evaluate_where(scope, &without_null(earlier, scope.len()))
    }

    /// Runs once for each entry if the only variable argument is a dictionary.
    /// An entry that fails may be one that no row uses, so a failure leaves it to the rows.
    fn run_on_entries(&self, columns: &[Column]) -> Option<Column> {
        let mut variable = (0..columns.len()).filter(|&index| self.arguments[index].as_constant().is_none());
        let (Some(index), None) = (variable.next(), variable.next()) else { return None };
        let Data::Dictionary(dictionary) = columns[index].data() else { return None };
        dictionary.map(self.memo, |entries| {
            let column = |argument: &Expr| match argument {
                Expr::Constant(value) => Column::constant(value.clone(), entries.len()),
                _ => entries.clone(),
            };
            self.run_on_rows(&self.arguments.iter().map(column).collect::<Vec<_>>(), entries.len()).ok()
        })
    }

    fn run(&self, columns: &[Column], len: usize) -> Result<Column> {
        match (self.operator.kernel, &self.prepared) {
            (_, Some(prepared)) => prepared.run(columns, len),
            (Kernel::Rows(function), _) => drivers::rows(columns, len, function),
            (Kernel::Columns(kernel), _) => kernel(columns),
            _ => unreachable!("the other kernels are prepared or evaluate their own arguments"),
        }
    }
}

fn without_null(columns: &[Column], len: usize) -> Mask {
    columns.iter().fold(uniform(true, len), |rows, column| &rows & &column.has_kind(|kind| !kind.is_nullish()))
}
