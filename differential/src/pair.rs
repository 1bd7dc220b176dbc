//! mongod and aggrow, side by side over the same collections.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use aggrow::{Error, Result, Settings, code};

use crate::answer::{Answer, Answers};
use crate::case::{Collections, Request, TARGET};
use crate::local::{Local, Storage};
use crate::mongod::{self, Mongod, Way};
use crate::tree::Tree;

const NO_UNIQUE_INDEX: i32 = 51183;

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
    pub fn ask_mongod(&mut self, way: Way, request: &Request) -> Result<Option<Answer>> {
        for (name, documents) in &self.collections {
            if !self.sent.contains(name) {
                self.mongod.clear(name)?;
                self.mongod.insert(name, documents)?;
                self.sent.insert(name.clone());
            }
        }
        let answer = if request.saving().is_some() {
            self.save_in_mongod(way, request)
        } else {
            self.mongod.aggregate_in(way, request)
        };
        match answer {
            Err(error) if error.code() == mongod::LOST => {
                eprintln!("mongod died of {}", request.pipeline);
                self.sent.clear();
                self.mongod.restart().map(|()| None)
            }
            Err(error) if error.code() == mongod::TIMED_OUT => Ok(None),
            answer => Ok(Some(answer)),
        }
    }

    fn save_in_mongod(&mut self, way: Way, request: &Request) -> Answer {
        self.mongod.clear(TARGET)?;
        self.mongod.insert(TARGET, self.collections.get("other").unwrap_or(&Vec::new()))?;
        let mut answer = self.mongod.aggregate_in(way, request);
        // aggrow has no indexes, so mongod gets the one that it asks for.
        if let (Err(NO_UNIQUE_INDEX), Some(stage)) = (answer.as_ref().map_err(Error::code), request.saving()) {
            let (into, on) = (stage.get("$merge").get("into"), stage.get("$merge").get("on"));
            let into = if into.fields().is_empty() { into } else { into.get("coll") };
            match self.mongod.add_unique_index(into, &[vec![on], on.children()].concat()) {
                Ok(()) => {
                    answer = self.mongod.aggregate_in(way, request);
                    self.mongod.drop_indexes(into)?;
                }
                Err(error) if error.code() == code::INVALID_NAMESPACE => return Err(error),
                Err(_) => {}
            }
        }
        answer.and_then(|_| self.mongod.aggregate(&Request::saved()))
    }

    fn ask_aggrow(&self, request: &Request) -> Answer {
        if request.saving().is_none() {
            return self.local.aggregate(request);
        }
        self.local.load(TARGET, self.collections.get("other").cloned().unwrap_or_default())?;
        self.local.aggregate(request).and_then(|_| self.local.aggregate(&Request::saved()))
    }

    /// The answer of a pipeline that saves its documents is what it leaves in [`TARGET`].
    pub fn ask(&mut self, request: &Request) -> Result<Option<Answers>> {
        Ok(self.ask_mongod(Way::Usual, request)?.map(|theirs| Answers { theirs, ours: self.ask_aggrow(request) }))
    }

    /// The first of the ways in which mongod gives aggrow's answer.
    pub fn agrees_in(&mut self, ways: &[Way], request: &Request, ours: &Answer) -> Result<Option<Way>> {
        for &way in ways {
            let answers = self.ask_mongod(way, request)?.map(|theirs| Answers { theirs, ours: ours.clone() });
            if answers.is_some_and(|answers| answers.difference(request).is_none()) {
                return Ok(Some(way));
            }
        }
        Ok(None)
    }
}
