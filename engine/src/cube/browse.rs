//! Questions about a cube, as pipelines over its facts. The cube's rollups answer them.

use aggrow_document::{Document, OwnedValue, Result, Value, code, ensure, fail};

use super::cut::{Cut, Shape};
use super::model::{Aggregate, Attribute, Depth, Model, position};
use crate::{Encode, Object, object};

/// A `$sort` takes no more.
const MAX_SORT_KEYS: usize = 32;

/// What to show of a cube. Each text may be empty.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Such as `date:2010|!region:North;South`.
    pub cut: String,
    /// Such as `date|cofog:c2`.
    pub drilldown: String,
    /// Some of the cube's, such as `amount_sum|record_count`.
    pub aggregates: String,
    /// Aggregates and attributes, such as `amount_sum:desc,date`.
    pub order: String,
    /// It counts from 0.
    pub page: u32,
    pub page_size: Option<u32>,
}

/// A question that has been checked against a model.
pub struct View<'a> {
    model: &'a Model,
    question: &'a Question,
    cuts: Vec<Cut>,
    depths: Vec<Depth>,
    aggregates: Vec<&'a Aggregate>,
}

impl Model {
    pub fn view<'a>(&'a self, question: &'a Question) -> Result<View<'a>> {
        let cuts = self.parse_cuts(&question.cut)?;
        let below_cut = |whole: Depth| {
            let points =
                cuts.iter().filter(|cut| cut.within == whole && !cut.is_inverted).map(|cut| match &cut.shape {
                    Shape::Paths(paths) if paths.len() == 1 => paths[0].len(),
                    _ => 0,
                });
            whole.levels.min(points.max().unwrap_or_default() + 1)
        };
        let depths =
            self.parse_depths(&question.drilldown, below_cut).map_err(|error| error.within("the drill-down"))?;
        let named = question.aggregates.split('|').filter(|name| !name.is_empty());
        let named =
            named.map(|name| position("aggregate", name, self.aggregates.iter().map(|aggregate| &aggregate.about)));
        let mut chosen = named.collect::<Result<Vec<_>>>()?;
        if chosen.is_empty() {
            chosen.extend(0..self.aggregates.len());
        }
        let is_first = |(at, aggregate): &(usize, &usize)| !chosen[..*at].contains(aggregate);
        let aggregates = chosen.iter().enumerate().filter(is_first).map(|(_, &at)| &self.aggregates[at]).collect();
        ensure!(question.page_size != Some(0), code::BAD_VALUE, "the page size must be at least 1");
        ensure!(question.page == 0 || question.page_size.is_some(), code::BAD_VALUE, "a page needs a page size");
        Ok(View { model: self, question, cuts, depths, aggregates })
    }
}

impl View<'_> {
    /// The pipeline for a document a cell, with its attributes and then its aggregates.
    pub fn cells(&self) -> Result<OwnedValue> {
        Ok([vec![self.model.filter(&self.cuts)], self.listing(&self.depths, &self.aggregates)?].concat().to_value())
    }

    /// The pipeline for the members of the drilled levels.
    pub fn members(&self) -> Result<OwnedValue> {
        Ok([vec![self.model.filter(&self.cuts)], self.listing(&self.depths, &[])?].concat().to_value())
    }

    /// The pipeline for the facts within the cuts.
    pub fn facts(&self) -> OwnedValue {
        [vec![self.model.filter(&self.cuts)], self.paging()].concat().to_value()
    }

    /// The pipeline for the one document that [`View::report`] takes.
    pub fn overview(&self) -> Result<OwnedValue> {
        let is_drilled = !self.depths.is_empty();
        let count =
            is_drilled.then(|| [object! {"$group": object! {"_id": self.keys(&self.depths)}}, object! {"$count": "n"}]);
        let cells = self.listing(&self.depths, &self.aggregates)?;
        let summary = self.stages(&[], &self.aggregates, &[]);
        let facets = object! {"summary": summary, "cells": is_drilled.then_some(cells), "count": count};
        Ok([self.model.filter(&self.cuts), object! {"$facet": facets}].to_value())
    }

    /// The totals, the cells of the page, and what was asked.
    pub fn report(&self, overview: Document) -> Object {
        let facet = |name| if let Value::Array(documents) = overview.get(name) { documents } else { Document::EMPTY };
        let first = |name| {
            facet(name).values().find_map(|first| if let Value::Document(first) = first { Some(first) } else { None })
        };
        let of_nothing =
            || self.aggregates.iter().map(|aggregate| (&*aggregate.about.name, aggregate.function.empty)).collect();
        let levels = self.depths.iter().map(|&depth| {
            let names: Vec<_> = self.model.levels(depth).map(|level| &level.about.name).collect();
            (&*self.model.dimensions[depth.dimension].about.name, names)
        });
        object! {
            "summary": first("summary").map_or_else(of_nothing, Object::from),
            "cells": Value::Array(facet("cells")),
            "total_cell_count": first("count").map_or(Value::Int(0), |count| count.get("n")),
            "aggregates": self.aggregates.iter().map(|aggregate| &aggregate.about.name).collect::<Vec<_>>(),
            "cell": self.cuts.iter().map(|cut| self.model.describe_cut(cut)).collect::<Vec<_>>(),
            "levels": levels.collect::<Object>(),
        }
    }

    fn keys(&self, depths: &[Depth]) -> OwnedValue {
        let levels = depths.iter().flat_map(|&depth| self.model.levels(depth)).enumerate();
        let keys =
            levels.fold(Object::default(), |keys, (at, level)| keys.with(&format!("k{at}"), level.key_expression()));
        if depths.is_empty() { Value::Null.into() } else { keys.to_value() }
    }

    /// Each attribute of the levels, with the path that the `$group` gives it.
    fn attributes(&self, depths: &[Depth]) -> Vec<(&Attribute, String)> {
        let levels = depths.iter().flat_map(|&depth| self.model.levels(depth)).enumerate();
        let attributes = levels.flat_map(|(at, level)| {
            let path = move |own| if own == level.key { format!("_id.k{at}") } else { format!("d{at}_{own}") };
            level.attributes.iter().zip((0..).map(path))
        });
        attributes.collect()
    }

    fn listing(&self, depths: &[Depth], aggregates: &[&Aggregate]) -> Result<Vec<Object>> {
        let mut fields: Vec<_> =
            self.attributes(depths).into_iter().map(|(attribute, path)| (&attribute.reference, path)).collect();
        fields.extend(aggregates.iter().enumerate().map(|(at, aggregate)| (&aggregate.about.name, format!("a{at}"))));
        let mut order = Vec::new();
        for item in self.question.order.split(',').filter(|item| !item.is_empty()) {
            order.push(match item.split_once(':') {
                None => (item, false),
                Some((name, direction @ ("asc" | "desc"))) => (name, direction == "desc"),
                Some(_) => fail!(code::BAD_VALUE, "the order '{item}' must end in :asc or :desc"),
            });
        }
        for level in depths.iter().flat_map(|&depth| self.model.levels(depth)) {
            order.extend([level.order, level.key].map(|at| (&*level.attributes[at].reference, level.is_descending)));
        }
        let mut sort = Object::default();
        for (name, is_descending) in order {
            let Some((_, path)) = fields.iter().find(|(known, _)| *known == name) else {
                let known = aggrow_document::text::join(fields.iter().map(|(name, _)| name));
                fail!(code::BAD_VALUE, "the cells have no '{name}' to be ordered by; they have {known}")
            };
            if sort.document().get(path).is_missing() && sort.document().len() < MAX_SORT_KEYS {
                sort.push(path, if is_descending { -1 } else { 1 });
            }
        }
        let sort = (!sort.document().is_empty()).then(|| object! {"$sort": sort});
        Ok(self.stages(depths, aggregates, &sort.into_iter().chain(self.paging()).collect::<Vec<_>>()))
    }

    /// Groups, takes the groups through the stages `between`, and gives the fields their names.
    fn stages(&self, depths: &[Depth], aggregates: &[&Aggregate], between: &[Object]) -> Vec<Object> {
        let (mut group, mut finished, mut fields) = (object! {"_id": self.keys(depths)}, Object::default(), Vec::new());
        let mut show = |name: &str, path: &str| fields.push(object! {"k": name, "v": format!("${path}")});
        for (attribute, path) in self.attributes(depths) {
            // A member is one cell even if its facts disagree on its label.
            if !path.starts_with("_id") {
                group.push(&path, object! {"$max": &attribute.expression});
            }
            show(&attribute.reference, &path);
        }
        for (aggregate, path) in aggregates.iter().zip((0..).map(|at| format!("a{at}"))) {
            group.push(&path, aggregate.accumulator());
            finished.push(&path, (aggregate.function.finish)(&format!("${path}")));
            show(&aggregate.about.name, &path);
        }
        let named = object! {"$replaceWith": object! {"$arrayToObject": [fields]}};
        [&[object! {"$group": group}, object! {"$set": finished}], between, &[named]].concat()
    }

    fn paging(&self) -> Vec<Object> {
        let Some(size) = self.question.page_size.map(i64::from) else { return Vec::new() };
        vec![object! {"$skip": size.saturating_mul(self.question.page.into())}, object! {"$limit": size}]
    }
}
