//! The loops that run a plain function over columns.

use aggrow_document::column::{Builder, Data, Mask, ScalarBuffer, has_long_runs};
use aggrow_document::{Column, Kind, Result, Value};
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
        with_numbers!(a, values => {
            let mut results = Results::new(a.len());
            for (word, a) in results.words.iter_mut().zip(values) {
                *word = results.kinds.record(function(a));
            }
            results.finish()
        })
    };
    typed_or_rows([column], &typed, &|[a]| function(a))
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
            let mut results = Results::new(a.len());
            for (word, (a, b)) in results.words.iter_mut().zip(left.zip(right)) {
                *word = results.kinds.record(function(a, b));
            }
            results.finish()
        }))
    };
    typed_or_rows([a, b], &typed, &|[a, b]| function(a, b))
}

/// The kernel that runs a function of one value through [`unary`].
macro_rules! unary_kernel {
    ($function:expr) => {
        $crate::expression::operator::Kernel::Columns(|columns| {
            $crate::expression::drivers::unary(
                &columns[0],
                #[inline(always)]
                |a| $function(a),
            )
        })
    };
}

/// Runs a function of two values through [`binary`], making sure that each loop has its own copy.
macro_rules! run_binary {
    ($a:expr, $b:expr, $function:expr) => {
        $crate::expression::drivers::binary(
            $a,
            $b,
            #[inline(always)]
            |a, b| $function(a, b),
        )
    };
}
pub(crate) use {run_binary, unary_kernel};

/// Gives the typed loop every row that it can take, and the rest to the function one at a time.
fn typed_or_rows<const N: usize>(
    columns: [&Column; N],
    typed: &dyn Fn(&[Column; N]) -> Option<Column>,
    function: &dyn for<'a> Fn([Value<'a>; N]) -> Result<Value<'a>>,
) -> Result<Column> {
    let by_rows = |columns: &[Column]| {
        rows(columns, columns[0].len(), |row, _| function(std::array::from_fn(|index| row[index])))
    };
    let columns = columns.map(spell_out);
    let filled = columns.iter().filter_map(Column::gaps).map(|gaps| gaps.filled().clone()).reduce(|a, b| &a & &b);
    let Some(filled) = filled else { return typed(&columns).map_or_else(|| by_rows(&columns), Ok) };
    let only = |mask: &Mask| columns.each_ref().map(|column| column.filter(mask));
    // A gap's slot most often holds a value like the others, and then the loop may as well run over it.
    if has_long_runs(&filled)
        && let Some(regular) = typed(&columns)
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

/// The results of a typed loop, which bets that they all have one fixed-size type and checks that at the end.
struct Results {
    words: Vec<u64>,
    kinds: Kinds,
}

/// The bits that all of the results' type bytes have, and the bits that any has.
struct Kinds {
    all: u8,
    any: u8,
}

impl Kinds {
    #[inline(always)]
    fn record(&mut self, result: Result<Value>) -> u64 {
        let (kind, word) = match result {
            Ok(Value::Bool(flag)) => (Kind::Bool, flag.into()),
            Ok(Value::Int(number)) => (Kind::Int, number as u64),
            Ok(Value::Long(number)) => (Kind::Long, number as u64),
            Ok(Value::Date(millis)) => (Kind::Date, millis as u64),
            Ok(Value::Double(number)) => (Kind::Double, number.to_bits()),
            _ => (Kind::Missing, 0),
        };
        self.all &= kind as u8;
        self.any |= kind as u8;
        word
    }
}

impl Results {
    #[inline(always)]
    fn new(len: usize) -> Self {
        Self { words: vec![0; len], kinds: Kinds { all: u8::MAX, any: 0 } }
    }

    #[inline(always)]
    fn finish(self) -> Option<Column> {
        (self.kinds.all == self.kinds.any).then(|| column_of_words(Kind::from_byte(self.kinds.all), self.words))?
    }
}

fn column_of_words(kind: Kind, words: Vec<u64>) -> Option<Column> {
    let words = ScalarBuffer::from(words);
    Some(match kind {
        Kind::Bool => Column::bools(Column::pack(&words, |word| word != 0)),
        Kind::Int => Column::ints(words.iter().map(|&word| word as i32).collect::<Vec<_>>()),
        Kind::Long => Column::longs(words.into_inner()),
        Kind::Date => Column::dates(words.into_inner()),
        Kind::Double => Column::doubles(words.into_inner()),
        _ => return None,
    })
}
