//! The loops that run a plain function over columns.

use aggrow_document::column::{Builder, Data, Mask, ScalarBuffer, Spans, has_long_runs};
use aggrow_document::cpu::extremes;
use aggrow_document::{Column, Kind, Result, Value, payload_size};
use bumpalo::Bump;

/// Calls the function for each row, whatever the columns hold.
pub fn rows(
    columns: &[Column],
    len: usize,
    function: impl for<'a> Fn(&[Value<'a>], &'a Bump) -> Result<Value<'a>>,
) -> Result<Column> {
    let values: Vec<_> = columns.iter().map(Column::values).collect();
    let (mut results, arena) = (Builder::with_capacity(len), Bump::new());
    let mut arguments = Vec::with_capacity(values.len());
    for row in 0..len {
        arguments.clear();
        arguments.extend(values.iter().map(|values| values.get(row)));
        results.push(function(&arguments, &arena)?);
        super::check_bytes(results.memory_size() / 2)?;
    }
    Ok(results.finish())
}

/// Runs `$body` with `$values` bound to an iterator whose items' type the compiler knows.
macro_rules! with_numbers {
    ($column:expr, $values:ident => $body:expr) => {
        match $column.data() {
            Data::Int(numbers) => with_numbers!(@ numbers, Int, $values => $body),
            Data::Long(numbers) => with_numbers!(@ numbers, Long, $values => $body),
            Data::Double(numbers) => with_numbers!(@ numbers, Double, $values => $body),
            Data::Date(millis) => with_numbers!(@ millis, Date, $values => $body),
            _ => None,
        }
    };
    (@ $numbers:ident, $variant:ident, $values:ident => $body:expr) => {{
        let $values = $numbers.iter().map(|&number| Value::$variant(number));
        $body
    }};
}

/// Runs a function of one value, which is compiled into a plain loop for each numeric layout.
#[inline]
pub fn unary(column: &Column, function: impl for<'a> Fn(Value<'a>) -> Result<Value<'a>> + Copy) -> Result<Column> {
    let typed = |[a]: &[Column; 1]| {
        match a.units() {
            // A decimal fits no word, so the first row shows whether the loop is worth a try.
            Some((units, scale))
                if !matches!(function(Value::Decimal(scale.of(*units.first()?))), Ok(Value::Decimal(_))) =>
            {
                typed_loop(units.iter().map(|&units| Value::Decimal(scale.of(units))), function)
            }
            _ => with_numbers!(a, values => typed_loop(values, function)),
        }
    };
    typed_or_rows([spell_out(column)], &typed, &|[a]| function(a))
}

/// Runs a function of two values, which is compiled into a plain loop for each pair of numeric layouts.
#[inline]
pub fn binary(
    a: &Column,
    b: &Column,
    function: impl for<'a> Fn(Value<'a>, Value<'a>) -> Result<Value<'a>> + Copy,
) -> Result<Column> {
    let typed = |[a, b]: &[Column; 2]| {
        with_numbers!(a, left => with_numbers!(b, right => {
            typed_loop(left.zip(right), #[inline(always)] |(a, b)| function(a, b))
        }))
    };
    typed_or_rows([a, b].map(spell_out), &typed, &|[a, b]| function(a, b))
}

/// Runs a function of two values by its loop over counts of a unit, if either column holds decimals as those.
pub fn on_units(
    columns: [&Column; 2],
    typed: &dyn Fn(&[Column; 2]) -> Option<Column>,
    function: &dyn for<'a> Fn(Value<'a>, Value<'a>) -> Result<Value<'a>>,
) -> Option<Result<Column>> {
    let has_units = columns.iter().any(|column| column.has_units());
    has_units.then(|| typed_or_rows(columns.map(Column::flatten), typed, &|[a, b]| function(a, b)))
}

/// The kernel that runs a function of one value through [`unary`].
macro_rules! unary_kernel {
    (|$a:ident| $body:expr) => {
        $crate::expression::operator::Kernel::Columns(|columns| {
            $crate::expression::drivers::unary(
                &columns[0],
                #[inline(always)]
                |$a| $body,
            )
        })
    };
    ($function:expr) => {
        $crate::expression::drivers::unary_kernel!(|a| $function(a))
    };
}

/// Runs a function of two values through [`binary`], making sure that each loop has its own copy.
macro_rules! run_binary {
    ($left:expr, $right:expr, |$a:ident, $b:ident| $body:expr) => {
        $crate::expression::drivers::binary(
            $left,
            $right,
            #[inline(always)]
            |$a, $b| $body,
        )
    };
    ($left:expr, $right:expr, $function:expr) => {
        $crate::expression::drivers::run_binary!($left, $right, |a, b| $function(a, b))
    };
}
pub(crate) use {run_binary, unary_kernel};

/// Gives the typed loop every row that it can take, and the rest to the function one at a time.
fn typed_or_rows<const N: usize>(
    columns: [Column; N],
    typed: &dyn Fn(&[Column; N]) -> Option<Column>,
    function: &dyn for<'a> Fn([Value<'a>; N]) -> Result<Value<'a>>,
) -> Result<Column> {
    let by_rows = |columns: &[Column]| {
        rows(columns, columns[0].len(), |row, _| function(std::array::from_fn(|index| row[index])))
    };
    let filled = columns.iter().filter_map(Column::gaps).map(|gaps| gaps.filled().clone()).reduce(|a, b| &a & &b);
    let Some(filled) = filled else { return typed(&columns).map_or_else(|| by_rows(&columns), Ok) };
    let only = |mask: &Mask| columns.each_ref().map(|column| column.filter(mask));
    // A gap's slot most often holds a value like the others, and then the loop may as well run over it.
    if has_long_runs(&filled)
        && let Some(regular) = typed(&columns).filter(|regular| regular.is_typed() && regular.gaps().is_none())
    {
        return Ok(regular.patched(&!&filled, &by_rows(&only(&!&filled))?));
    }
    match typed(&only(&filled)) {
        Some(regular) => Ok(Column::merge(&filled, &regular, &by_rows(&only(&!&filled))?)),
        None => by_rows(&columns),
    }
}

/// The column with a number in each row, if it is a constant or a dictionary of numbers.
fn spell_out(column: &Column) -> Column {
    match column.as_constant() {
        Some(Value::Int(number)) => Column::ints(vec![number; column.len()]),
        Some(Value::Long(number)) => Column::longs(vec![number; column.len()]),
        Some(Value::Double(number)) => Column::doubles(vec![number; column.len()]),
        Some(Value::Date(millis)) => Column::dates(vec![millis; column.len()]),
        _ => column.flatten(),
    }
}

/// Bets that every result fits a word, and checks that at the end.
#[inline(always)]
fn typed_loop<'a, T>(
    operands: impl ExactSizeIterator<Item = T>,
    function: impl Fn(T) -> Result<Value<'a>>,
) -> Option<Column> {
    let (mut kinds, mut words) = (vec![0; operands.len()], vec![0; operands.len()]);
    for ((kind, word), operands) in kinds.iter_mut().zip(&mut words).zip(operands) {
        (*kind, *word) = match function(operands) {
            Ok(Value::Bool(flag)) => (Kind::Bool as u8, flag.into()),
            Ok(Value::Int(number)) => (Kind::Int as u8, number as u64),
            Ok(Value::Long(number)) => (Kind::Long as u8, number as u64),
            Ok(Value::Date(millis)) => (Kind::Date as u8, millis as u64),
            Ok(Value::Double(number)) => (Kind::Double as u8, number.to_bits()),
            _ => (Kind::Missing as u8, 0),
        };
    }
    column_of_words(kinds, words)
}

fn column_of_words(kinds: Vec<u8>, words: Vec<u64>) -> Option<Column> {
    let (lowest, highest) = extremes(&kinds).filter(|&(lowest, _)| lowest != Kind::Missing as u8)?;
    let words = ScalarBuffer::from(words);
    Some(match Kind::from_byte(lowest) {
        // Ints that overflow here and there give longs among them.
        _ if lowest != highest => {
            let starts = (0..words.len() as u64).map(|row| 8 * row);
            let size = |&kind: &u8| payload_size(Kind::from_byte(kind), &[]) as u64;
            let ends = starts.clone().zip(&kinds).map(|(start, kind)| start + size(kind)).collect();
            let bytes = words.iter().map(|word| word.to_le()).collect::<ScalarBuffer<_>>().into_inner();
            Column::dynamic(kinds, Spans::new(starts.collect(), ends, bytes))
        }
        Kind::Bool => Column::bools(Column::pack(&words, |word| word != 0)),
        Kind::Int => Column::ints(words.iter().map(|&word| word as i32).collect::<Vec<_>>()),
        Kind::Long => Column::longs(words.into_inner()),
        Kind::Date => Column::dates(words.into_inner()),
        _ => Column::doubles(words.into_inner()),
    })
}
