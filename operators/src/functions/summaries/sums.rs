//! `$sum` and `$avg` as expressions. They add in MongoDB's order, so terms that cancel leave what they leave there.

use aggrow_document::column::{Blender, Data, Lists, has_long_runs};
use aggrow_document::{Column, Kind, Value};

use super::{Carried, RunningTotal, row_count};
use crate::group::accumulators::{Total, collect_numbers, read_doubles};

pub fn sum(arguments: &[Column], is_mean: bool) -> Column {
    if let [only] = arguments
        && let Some(lists) = only.arrays()
    {
        let is_number = only.has_kind(Kind::is_number);
        let alone = across(&[only.filter(&is_number)], is_mean);
        return Blender::default().blend(of_lists(&lists, is_mean), &is_number, &alone);
    }
    across(arguments, is_mean)
}

fn of_values<'a>(terms: impl Iterator<Item = Value<'a>>, is_mean: bool) -> Value<'static> {
    let mut total = RunningTotal::default();
    terms.filter(|term| term.is_number()).for_each(|term| total.change(term, 1));
    total.result(false, is_mean)
}

/// Takes ints and at least one double, or no terms at all.
#[inline(always)]
fn of_doubles(terms: impl ExactSizeIterator<Item = f64>, is_mean: bool) -> Value<'static> {
    let (count, mut sum) = (terms.len(), Carried::default());
    terms.for_each(|term| sum.add(term));
    match count {
        0 => of_values(std::iter::empty(), is_mean),
        _ => Value::Double(if is_mean { sum.total / count as f64 } else { sum.total }),
    }
}

/// Each row has a term in each column.
fn across(columns: &[Column], is_mean: bool) -> Column {
    let (rows, columns) = (0..row_count(columns), columns.iter().map(Column::flatten).collect::<Vec<_>>());
    let is_all = |column: &Column, kind| column.kind() == Some(kind) && column.gaps().is_none();
    if !columns.iter().all(|column| is_all(column, Kind::Int) || is_all(column, Kind::Double)) {
        let columns: Vec<_> = columns.iter().map(|column| column.outline().values()).collect();
        return collect_numbers(rows.map(|row| of_values(columns.iter().map(|values| values.get(row)), is_mean)));
    }
    let numbers: Vec<_> = columns.iter().map(read_doubles).collect();
    let terms = |row: usize| numbers.iter().map(move |numbers| numbers[row]);
    if columns.iter().any(|column| is_all(column, Kind::Double)) {
        return collect_numbers(rows.map(|row| of_doubles(terms(row), is_mean)));
    }
    collect_numbers(
        rows.map(|row| Total::of_ints(terms(row).map(|int| int as i64).sum(), numbers.len()).result(is_mean)),
    )
}

fn of_lists(lists: &Lists, is_mean: bool) -> Column {
    let elements = lists.elements().flatten();
    let ranges = lists.ranges().map(|range| range.start as usize..range.end as usize);
    let regular = match elements.data() {
        _ if elements.gaps().is_some_and(|gaps| !has_long_runs(gaps.filled())) => return of_any_lists(lists, is_mean),
        Data::Int(numbers) => collect_numbers(ranges.map(|range| {
            Total::of_ints(numbers[range.clone()].iter().map(|&number| i64::from(number)).sum(), range.len())
                .result(is_mean)
        })),
        Data::Double(numbers) => {
            collect_numbers(ranges.map(|range| of_doubles(numbers[range].iter().copied(), is_mean)))
        }
        _ => return of_any_lists(lists, is_mean),
    };
    // The few lists that have a gap are summed again.
    let Some(has_gap) = elements.gaps().map(|gaps| lists.any(&!gaps.filled())) else { return regular };
    match Column::from(lists.with_elements(elements)).filter(&has_gap).arrays() {
        Some(irregular) => Blender::default().blend(regular, &has_gap, &of_any_lists(&irregular, is_mean)),
        None => regular,
    }
}

fn of_any_lists(lists: &Lists, is_mean: bool) -> Column {
    let values = lists.elements().outline().values();
    collect_numbers(lists.ranges().map(|range| of_values(range.map(|at| values.get(at as usize)), is_mean)))
}
