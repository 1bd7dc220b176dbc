//! Builds BSON documents in Rust, such as commands, stages and replies.

use aggrow_document::{Document, Kind, OwnedValue, Value, write};

/// A document that owns its bytes and can grow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object(Vec<u8>);

/// Builds an [`Object`] from `name: value` pairs, each value being anything that is [`Encode`].
#[macro_export]
macro_rules! object {
    ($($name:tt: $value:expr),* $(,)?) => {
        $crate::Object::default()$(.with($name, $value))*
    };
}

/// What can be the value of a field. `None` leaves the field out.
pub trait Encode {
    /// Appends the BSON payload, and gives its type.
    fn encode(&self, out: &mut Vec<u8>) -> Kind;

    fn to_value(&self) -> OwnedValue {
        let mut payload = Vec::new();
        let kind = self.encode(&mut payload);
        Value::decode(kind, &payload).into()
    }
}

impl Object {
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Encode) -> Self {
        self.push(name, value);
        self
    }

    pub fn push(&mut self, name: &str, value: impl Encode) {
        self.push_with(name, |out| value.encode(out));
    }

    /// Adds a field whose well-formed payload is written in place.
    pub fn push_with(&mut self, name: &str, payload: impl FnOnce(&mut Vec<u8>) -> Kind) {
        assert!(!name.contains('\0'), "a field's name holds no zero byte");
        self.0.pop();
        write::field_with(&mut self.0, name.as_bytes(), payload);
        write::end(&mut self.0, 0);
    }

    pub fn document(&self) -> Document<'_> {
        Document::new(&self.0)
    }
}

impl Default for Object {
    fn default() -> Self {
        Document::EMPTY.into()
    }
}

impl From<Document<'_>> for Object {
    fn from(document: Document) -> Self {
        Self(document.as_bytes().into())
    }
}

impl<'a, T: Encode> FromIterator<(&'a str, T)> for Object {
    fn from_iter<I: IntoIterator<Item = (&'a str, T)>>(fields: I) -> Self {
        fields.into_iter().fold(Self::default(), |object, (name, value)| object.with(name, value))
    }
}

macro_rules! encode_as {
    ($($type:ty: |$this:ident| $value:expr;)*) => {$(
        impl Encode for $type {
            fn encode(&self, out: &mut Vec<u8>) -> Kind {
                let $this = self;
                let value: Value = $value;
                value.encode(out);
                value.kind()
            }
        }
    )*};
}

encode_as! {
    bool: |flag| Value::Bool(*flag);
    i32: |number| Value::Int(*number);
    i64: |number| Value::Long(*number);
    usize: |count| Value::integer(*count as i64);
    f64: |number| Value::Double(*number);
    str: |text| Value::text(text);
    String: |text| Value::text(text);
    Value<'_>: |value| *value;
    OwnedValue: |value| value.get();
    Document<'_>: |document| Value::Document(*document);
    Object: |object| Value::Document(object.document());
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        T::encode(self, out)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        self.as_ref().map_or(Kind::Missing, |value| value.encode(out))
    }
}

/// An array of those items that are not missing.
impl<T: Encode> Encode for [T] {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        let (start, mut count) = (write::begin(out), 0);
        for item in self {
            let before = out.len();
            write::field_with(out, itoa::Buffer::new().format(count).as_bytes(), |out| item.encode(out));
            count += usize::from(out.len() > before);
        }
        write::end(out, start);
        Kind::Array
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        self[..].encode(out)
    }
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        self[..].encode(out)
    }
}

/// A tuple is an array whose items differ in type, such as an operator's arguments.
impl<A: Encode, B: Encode> Encode for (A, B) {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        [&self.0 as &dyn Encode, &self.1].encode(out)
    }
}

impl<A: Encode, B: Encode, C: Encode> Encode for (A, B, C) {
    fn encode(&self, out: &mut Vec<u8>) -> Kind {
        [&self.0 as &dyn Encode, &self.1, &self.2].encode(out)
    }
}
