//! Works out which parts of the document and of the variables an expression looks at.

use std::collections::HashMap;

use aggrow_document::{Name, Need};

use super::{Expr, Lambda};

pub(crate) struct Needs {
    document: Need,
    variables: HashMap<Name, Need>,
}

/// Adds what an operator's arguments must read, given the parts of its result that are in use.
pub(crate) type NeedRule = fn(&[Expr], &Need, &mut Needs);

impl Needs {
    pub fn add(&mut self, expr: &Expr, result: &Need) {
        match expr {
            Expr::Constant(_) => {}
            Expr::Path(path) => self.document.add(path, result),
            Expr::Variable(name, path) => self.variables.entry(name.clone()).or_insert(Need::Length).add(path, result),
            Expr::Object(fields) => {
                fields.iter().for_each(|(name, field)| self.add(field, result.field(name).unwrap_or(&Need::OUTLINE)));
            }
            Expr::Array(items) => self.add_all(items, result),
            Expr::Call(call) => (call.operator.needs)(&call.arguments, result, self),
            Expr::Lambda(lambda) => drop(self.add_body(lambda, result)),
        }
    }

    pub fn add_all(&mut self, exprs: &[Expr], result: &Need) {
        exprs.iter().for_each(|expr| self.add(expr, result));
    }

    /// Adds an array of whose `elements` some parts are in use.
    pub fn add_elements(&mut self, array: &Expr, elements: &Need) {
        if *elements == Need::Length { self.add(array, &Need::OUTLINE) } else { self.add(array, elements) }
    }

    /// Adds what the body reads from outside, and returns what it reads of each parameter.
    pub fn add_body(&mut self, lambda: &Lambda, result: &Need) -> Vec<Need> {
        let shadowed: Vec<_> = lambda.parameters.iter().filter_map(|name| self.variables.remove_entry(name)).collect();
        self.add(&lambda.body, result);
        // Of two parameters with one name, the body sees the later.
        let mut needs: Vec<Need> =
            lambda.parameters.iter().rev().map(|name| self.variables.remove(name).unwrap_or(Need::Length)).collect();
        needs.reverse();
        self.variables.extend(shadowed);
        needs
    }
}

impl Expr {
    /// Adds to `input` what must be read to give the `result` parts of this expression's value.
    pub fn add_need(&self, result: &Need, input: &mut Need) {
        let mut needs = Needs { document: std::mem::replace(input, Need::Length), variables: HashMap::new() };
        needs.add(self, result);
        *input = needs.document;
    }

    /// What must be read to give all of this expression's value.
    pub fn need(&self) -> Need {
        let mut need = Need::OUTLINE;
        self.add_need(&Need::Whole, &mut need);
        need
    }

    /// Like [`Expr::need`], when a variable holds the document too.
    pub(crate) fn need_with_root_as(&self, variable: &str) -> Need {
        let mut needs = Needs { document: Need::OUTLINE, variables: HashMap::new() };
        needs.add(self, &Need::Whole);
        needs.document.add(&[], needs.variables.get(variable).unwrap_or(&Need::Length));
        needs.document
    }
}
