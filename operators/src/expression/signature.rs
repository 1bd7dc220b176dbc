//! How an operator's arguments are written.

use aggrow_document::text::join;
use aggrow_document::{Document, Result, Value, ensure, fail};

use super::{Context, Expr};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Signature {
    /// An array of arguments, with the least and the most there may be. A single one needs no array.
    Positional(usize, usize),
    Named(&'static Named),
    /// Named arguments that are not all expressions. The function gets them as written, missing if `Omitted`.
    Written(&'static Named, fn(&[Value], &Context) -> Result<Vec<Expr>>),
    /// Turns the operand into a list of arguments in a way of its own.
    Custom(fn(&str, Value, &Context) -> Result<Vec<Expr>>),
}

/// A document of named arguments, which reach the kernel in the order of `parameters`.
#[derive(Debug)]
pub(crate) struct Named {
    pub parameters: &'static [(&'static str, Absent)],
    /// MongoDB's code for an operand that is not a document.
    pub not_a_document: i32,
    /// MongoDB's code for a name that is not a parameter.
    pub unknown: i32,
}

/// What happens when a named argument is not given.
#[derive(Debug)]
pub(crate) enum Absent {
    Fails(i32),
    Means(Value<'static>),
    /// The kernel gets one argument fewer, so this suits only the last parameter.
    Omitted,
}

impl Signature {
    pub const ANY: Self = Self::Positional(0, usize::MAX);

    pub const fn exactly(count: usize) -> Self {
        Self::Positional(count, count)
    }

    pub fn parse(self, name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
        match (self, operand) {
            (Self::Custom(parse), _) => parse(name, operand, context),
            (Self::Named(named), Value::Document(arguments)) => named.parse(name, arguments, context),
            (Self::Written(named, parse), Value::Document(arguments)) => parse(&named.read(name, arguments)?, context),
            (Self::Named(named) | Self::Written(named, _), _) => {
                fail!(named.not_a_document, "{name} needs a document, not {}", operand.kind())
            }
            (Self::Positional(least, most), _) => {
                let arguments: Vec<Expr> = match operand {
                    Value::Array(items) => {
                        items.values().map(|item| Expr::parse_operand(item, context)).collect::<Result<_>>()?
                    }
                    _ => vec![Expr::parse_operand(operand, context)?],
                };
                let count = arguments.len();
                ensure!(least < most || count == least, 16020, "{name} takes exactly {least} arguments, not {count}");
                ensure!(
                    (least..=most).contains(&count),
                    28667,
                    "{name} takes {least} to {most} arguments, not {count}"
                );
                Ok(arguments)
            }
        }
    }

    pub fn describe(self, arguments: &[Expr]) -> String {
        match self {
            Self::Named(named) => {
                let pairs = named.parameters.iter().zip(arguments).map(|((name, _), value)| format!("{name}: {value}"));
                format!("{{{}}}", join(pairs))
            }
            _ => format!("[{}]", join(arguments)),
        }
    }
}

impl Named {
    pub fn parse(&self, operator: &str, arguments: Document, context: &Context) -> Result<Vec<Expr>> {
        let mut parsed = Vec::new();
        for (given, (_, absent)) in self.find(operator, arguments)?.into_iter().zip(self.parameters) {
            match (given, absent) {
                (Some(source), _) => parsed.push(Expr::parse_operand(source, context)?),
                (None, Absent::Means(value)) => parsed.push(Expr::constant(*value)),
                (None, _) => {}
            }
        }
        Ok(parsed)
    }

    fn read<'a>(&self, operator: &str, arguments: Document<'a>) -> Result<Vec<Value<'a>>> {
        let or_default = |(given, (_, absent)): (Option<Value<'a>>, &(&str, Absent))| match absent {
            Absent::Means(default) => given.unwrap_or(*default),
            _ => given.unwrap_or(Value::Missing),
        };
        Ok(self.find(operator, arguments)?.into_iter().zip(self.parameters).map(or_default).collect())
    }

    /// What is given for each parameter.
    fn find<'a>(&self, operator: &str, arguments: Document<'a>) -> Result<Vec<Option<Value<'a>>>> {
        let mut given = vec![None; self.parameters.len()];
        for (name, value) in arguments.entries() {
            let Some(position) = self.parameters.iter().position(|(parameter, _)| *parameter == name) else {
                let known = join(self.parameters.iter().map(|(parameter, _)| parameter));
                fail!(self.unknown, "{operator} has no argument '{name}'; it takes {known}");
            };
            given[position] = Some(value);
        }
        for (given, (name, absent)) in given.iter().zip(self.parameters) {
            if let (None, Absent::Fails(code)) = (given, absent) {
                fail!(*code, "{operator} needs the argument '{name}'");
            }
        }
        Ok(given)
    }
}
