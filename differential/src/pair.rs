//! mongod and aggrow, side by side over the same collections.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use aggrow::{Result, Settings};

use crate::answer::{Answer, Answers};
use crate::case::{Collections, Request};
use crate::local::{Local, Storage};
use crate::mongod::{self, Mongod};
use crate::tree::Tree;

pub struct Pair {
    pub mongod: Mongod,
    local: Local,
    collections: Collections,
    /// The collections of which mongod has the current documents.
    sent: BTreeSet<String>,
}

impl Pair {
    pub fn start(mongod: &Path) -> Result<Self> {
        let mongod = Mongod::start(mongod, Duration::from_secs(2))?;
        Ok(Self {
            mongod,
            local: Local::new(Settings::default(), Storage::JsonLines)?,
            collections: Collections::new(),
            sent: BTreeSet::new(),
        })
    }

    /// Goes on with another engine, whose collections must be loaded anew.
    pub fn switch(&mut self, local: Local) {
        self.local = local;
        self.collections.clear();
    }

    /// Replaces a collection. Each document needs an `_id` of its own.
    pub fn load(&mut self, name: &str, documents: &[Tree]) -> Result<()> {
        if self.collections.get(name).is_none_or(|loaded| loaded != documents) {
            self.local.load(name, documents.iter().cloned())?;
            self.collections.insert(name.into(), documents.into());
            self.sent.remove(name);
        }
        Ok(())
    }

    /// mongod's answer, unless the query kills it or takes it too long.
    pub fn ask_mongod(&mut self, request: &Request) -> Result<Option<Answer>> {
        for (name, documents) in &self.collections {
            if !self.sent.contains(name) {
                self.mongod.clear(name)?;
                self.mongod.insert(name, documents)?;
                self.sent.insert(name.clone());
            }
        }
        match self.mongod.aggregate(request) {
            Err(error) if error.code() == mongod::LOST => {
                eprintln!("mongod died of {}", request.pipeline);
                self.sent.clear();
                self.mongod.restart().map(|()| None)
            }
            Err(error) if error.code() == mongod::TIMED_OUT => Ok(None),
            answer => Ok(Some(answer)),
        }
    }

    pub fn ask(&mut self, request: &Request) -> Result<Option<Answers>> {
        Ok(self.ask_mongod(request)?.map(|theirs| Answers { theirs, ours: self.local.aggregate(request) }))
    }
}
