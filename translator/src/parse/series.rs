//! The stages that put documents in buckets and series.

use aggrow_document::{Result, Value};
use aggrow_operators::bucket::{AutoBuckets, parse_bucket};
use aggrow_operators::window::{Densify, Windowing, parse_fill};

use super::Place;
use crate::Action;

pub fn bucket(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let (grouping, order) = parse_bucket(operand, &place.context)?;
    Ok(vec![Action::Group(grouping), Action::Sort(order)])
}

pub fn bucket_auto(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::BucketAuto(AutoBuckets::parse(operand, &place.context)?)])
}

pub fn set_window_fields(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Window(Windowing::parse(operand, &place.context)?)])
}

pub fn densify(operand: Value, place: &Place) -> Result<Vec<Action>> {
    Ok(vec![Action::Densify(Densify::parse(operand, &place.context)?)])
}

pub fn fill(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let (windowing, values) = parse_fill(operand, &place.context)?;
    Ok(windowing.map(Action::Window).into_iter().chain(values.map(Action::Project)).collect())
}
