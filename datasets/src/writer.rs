//! Writes one random document, and makes it untidy if that is wanted.

use std::fmt::Arguments;

use aggrow_document::{Kind, Value, write};
use fastrand::Rng;

use crate::Generator;

pub struct Writer<'a> {
    pub random: Rng,
    pub row: u64,
    pub rows: u64,
    /// It has a stream of its own, so the untidy variant is the tidy one with a few changes.
    mess: Option<Rng>,
    out: &'a mut Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(generator: &Generator, row: u64, out: &'a mut Vec<u8>) -> Self {
        let mut random = Rng::with_seed(Rng::with_seed(generator.seed).u64(..) ^ Rng::with_seed(row).u64(..));
        let mess = Some(random.fork()).filter(|_| generator.is_untidy);
        Self { random, row, rows: generator.rows, mess, out }
    }

    pub fn root(mut self, fill: fn(&mut Self)) -> Kind {
        let start = write::begin(self.out);
        write::field(self.out, b"_id", Value::integer(self.row as i64));
        fill(&mut self);
        if let Some(key) = self.mess.as_mut().map(|mess| mess.u32(..200_000)).filter(|&key| key < 1000) {
            write::field(self.out, format!("extra_{key}").as_bytes(), Value::Bool(true));
        }
        write::end(self.out, start);
        Kind::Document
    }

    /// A number below `count`. Low ones are the most likely, as in Zipf's law.
    pub fn skewed(&mut self, count: u32) -> u32 {
        f64::from(count + 1).powf(self.random.f64()) as u32 - 1
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.skewed(choices.len() as u32) as usize]
    }

    /// An amount in whole cents.
    pub fn money(&mut self, most: u32) -> Value<'static> {
        Value::Double(f64::from(self.random.u32(100..100 * most)) / 100.0)
    }

    pub fn field(&mut self, name: &str, value: Value) {
        let value = match (self.mess.as_mut().map(|mess| mess.u32(..400)), value) {
            (Some(0), _) => Value::Missing,
            (Some(1..3), Value::Int(number)) => Value::Double(number.into()),
            (Some(1..3), Value::Long(number)) => Value::Double(number as f64),
            (Some(1..3), Value::Double(number)) => Value::Int(number as i32),
            (Some(1..4), _) => Value::Null,
            _ => value,
        };
        write::field(self.out, name.as_bytes(), value);
    }

    pub fn text(&mut self, name: &str, text: Arguments) {
        self.field(name, Value::text(&text.to_string()));
    }

    fn container(&mut self, kind: Kind, name: &str, fill: impl FnOnce(&mut Self)) {
        self.out.extend([kind as u8].iter().chain(name.as_bytes()).chain(&[0]));
        let start = write::begin(self.out);
        fill(self);
        write::end(self.out, start);
    }

    pub fn document(&mut self, name: &str, fill: impl FnOnce(&mut Self)) {
        self.container(Kind::Document, name, fill);
    }

    /// `element` writes one field, under the name that it is given.
    pub fn array(&mut self, name: &str, len: u32, element: impl Fn(&mut Self, &str)) {
        self.container(Kind::Array, name, |writer| {
            for key in (0..len).map(|index| index.to_string()) {
                let before = writer.out.len();
                element(writer, &key);
                if writer.out.len() == before {
                    write::field(writer.out, key.as_bytes(), Value::Null);
                }
            }
        });
    }
}
