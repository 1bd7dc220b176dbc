//! One command, as the function that runs it sees it.

use std::time::Duration;

use aggrow::{Cancellation, Collection, Database, Document, OwnedValue, Query, Result, Value, code, ensure, error};

use crate::Role;
use crate::clients::Client;
use crate::errors::INVALID_LENGTH;
use crate::options::{DOCUMENT, Options, required};
use crate::root::{check_collection_name, check_target_name};
use crate::service::Service;
use crate::wire::Sequence;

pub const MAX_WRITE_BATCH: usize = 100_000;

#[derive(Clone)]
pub struct Request<'a> {
    pub service: &'a Service,
    pub client: &'a Client,
    /// The command's name, and the value that goes with it.
    pub name: &'a str,
    pub operand: Value<'a>,
    pub database: &'a str,
    pub options: Options<'a>,
    pub sequences: &'a [Sequence<'a>],
    pub role: Role,
    /// Its `maxTimeMS`.
    pub time_limit: Option<Duration>,
    /// Cancelled by `killOp`, the time limit, a shutdown, or the client's leaving.
    pub cancellation: Cancellation,
}

impl<'a> Request<'a> {
    pub fn collection_name(&self) -> Result<&'a str> {
        let name = self.operand.as_str().ok_or_else(|| {
            error!(code::INVALID_NAMESPACE, "{} takes the name of a collection, not {}", self.name, self.operand.kind())
        })?;
        check_collection_name(name).map(|()| name)
    }

    /// `database.collection`.
    pub fn namespace(&self) -> Result<String> {
        Ok(format!("{}.{}", self.database, self.collection_name()?))
    }

    pub fn open_database(&self) -> Result<Database> {
        self.service.database(self.database)
    }

    /// The collection that the command names, to be read.
    pub fn collection(&self) -> Result<Collection> {
        self.open_database()?.collection(self.collection_name()?)
    }

    /// The collection that the command names, to be written.
    pub fn target(&self) -> Result<Collection> {
        self.target_in(self.database, self.collection_name()?)
    }

    /// The collection that a `database.collection` names, to be written.
    pub fn target_named(&self, namespace: &str) -> Result<Collection> {
        let (database, name) = namespace.split_once('.').unwrap_or((namespace, ""));
        self.target_in(database, name)
    }

    fn target_in(&self, database: &str, name: &str) -> Result<Collection> {
        check_target_name(database, name)?;
        self.service.check_writing(self.role, database)?;
        self.service.database(database)?.collection(name)
    }

    /// A query on a collection of the command's database, with its `let`, `collation` and `allowDiskUse`.
    pub fn query(&self, collection: &str, pipeline: OwnedValue) -> Result<Query> {
        Ok(Query {
            variables: self.options.get("let").into(),
            collation: self.options.get("collation").into(),
            may_spill: self.options.flag("allowDiskUse").unwrap_or(true),
            cancellation: self.cancellation.clone(),
            ..self.service.query(self.role, self.database, collection, pipeline)?
        })
    }

    /// The documents of a required option, whether they came in its array or as a sequence after the command.
    pub fn documents(&self, name: &str) -> Result<Vec<Document<'a>>> {
        if let Some(sequence) = self.sequences.iter().find(|sequence| sequence.name == name) {
            return Ok(sequence.documents.clone());
        }
        let items = required(self.options.items(name, DOCUMENT)?, name)?.into_iter();
        Ok(items.filter_map(|item| if let Value::Document(item) = item { Some(item) } else { None }).collect())
    }

    /// [`Request::documents`], of which a write has at least one and at most [`MAX_WRITE_BATCH`].
    pub fn statements(&self, name: &str) -> Result<Vec<Document<'a>>> {
        let statements = self.documents(name)?;
        let count = statements.len();
        ensure!(
            (1..=MAX_WRITE_BATCH).contains(&count),
            INVALID_LENGTH,
            "{name} holds {count}, not 1 to {MAX_WRITE_BATCH}"
        );
        Ok(statements)
    }

    /// The `id` of the command's session, or missing.
    pub fn session(&self) -> Value<'a> {
        self.options.document_or_empty("lsid").get("id")
    }
}
