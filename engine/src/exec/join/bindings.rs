//! Runs the stages of a `$lookup` that cannot serve many local documents at once.

use std::sync::Arc;

use aggrow_document::column::{Builder, Lists};
use aggrow_document::{Column, Name, Result};
use aggrow_translator::Template;

use crate::catalog::Catalog;
use crate::exec::planner::{Given, Planner};
use crate::exec::replay::{Feed, Shelf};
use crate::run::{Task, collect_array, ready};

pub struct Bindings {
    template: Template,
    catalog: Catalog,
    shelf: Shelf,
    /// The query's threads are busy with other local documents.
    task: Arc<Task>,
}

impl Bindings {
    pub fn new(template: Template, catalog: &Catalog, task: &Arc<Task>) -> Self {
        Self { template, catalog: catalog.clone(), shelf: Shelf::default(), task: Arc::new(task.inline()) }
    }

    /// An array of results for each list of matches, which has a value of each variable.
    pub fn run(&self, matches: &Lists, variables: &[(Name, Column)]) -> Result<Column> {
        let variables: Vec<_> = variables.iter().map(|(_, values)| values.values()).collect();
        let mut arrays = Builder::with_capacity(matches.rows());
        for row in 0..matches.rows() {
            let pipeline = self.template.instantiate(variables.iter().map(|values| values.get(row)))?;
            let input = ready(matches.elements().slice(matches.range(row).start, matches.range(row).len()));
            let feed = Feed::of(Box::new(std::iter::once(Ok(input))));
            let planner = Planner {
                catalog: &self.catalog,
                task: &self.task,
                given: Some(Given::Fed(&feed)),
                shelf: Some(&self.shelf),
            };
            let flow = planner.plan(&pipeline.lower())?.open(&self.task)?;
            arrays.push(collect_array(&self.task, flow, &pipeline.output, 4568)?.get());
        }
        Ok(arrays.finish())
    }
}
