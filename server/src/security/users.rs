//! The users file: a line of JSON for each user, with SCRAM's keys and never the password.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use aggrow::text::{self, Purpose, Style};
use aggrow::{Error, Result, Value, code, ensure, error, fail, object};
use base64::prelude::{BASE64_STANDARD, Engine};
use rsasl::mechanisms::scram::tools::{derive_keys, hash_password};
use sha2::{Digest, Sha256};

use crate::options::{NULLABLE_NUMBER, NULLABLE_STRING, Options, required};

/// MongoDB's own number. Drivers refuse fewer than `MIN_ITERATIONS`.
const ITERATIONS: u32 = 15_000;
const MIN_ITERATIONS: i64 = 4096;

/// What a user may do, in every database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    ReadWrite,
}

/// Somebody who has proved who they are.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Default)]
pub struct Users(BTreeMap<String, Account>);

#[derive(Clone)]
pub struct Account {
    pub role: Role,
    pub iterations: u32,
    pub salt: Vec<u8>,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::ReadWrite => "readWrite",
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let role = [Self::Read, Self::ReadWrite].into_iter().find(|role| role.name() == name);
        role.ok_or_else(|| error!(code::BAD_VALUE, "the roles are read and readWrite"))
    }
}

impl Account {
    fn derive(role: Role, password: &str, iterations: u32, salt: Vec<u8>) -> Result<Self> {
        let password = stringprep::saslprep(password)
            .map_err(|_| error!(code::BAD_VALUE, "the password holds a character that SCRAM forbids"))?;
        ensure!(!password.is_empty(), code::BAD_VALUE, "the password is empty");
        let mut salted = Default::default();
        hash_password::<Sha256>(password.as_bytes(), iterations, &salt, &mut salted);
        let (client_key, server_key) = derive_keys::<Sha256>(&salted);
        Ok(Self {
            role,
            iterations,
            salt,
            stored_key: Sha256::digest(client_key).to_vec(),
            server_key: server_key.to_vec(),
        })
    }

    fn parse(line: &str) -> Result<(String, Self)> {
        let line = text::parse(line, Purpose::Query)?;
        let Value::Document(fields) = line.get() else { fail!(code::TYPE_MISMATCH, "a user is a document") };
        let strings = ["user", "role", "salt", "storedKey", "serverKey"].map(|name| (name, NULLABLE_STRING));
        let fields = Options::new(fields, &[&strings[..], &[("iterations", NULLABLE_NUMBER)]].concat())?;
        let string = |name| required(fields.string(name), name);
        let bytes =
            |name| BASE64_STANDARD.decode(string(name)?).map_err(|_| error!(code::BAD_VALUE, "{name} is not base64"));
        let account = Self {
            role: string("role")?.parse()?,
            iterations: required(fields.at_least("iterations", MIN_ITERATIONS)?, "iterations")? as u32,
            salt: bytes("salt")?,
            stored_key: bytes("storedKey")?,
            server_key: bytes("serverKey")?,
        };
        Ok((string("user")?.into(), account))
    }
}

impl Users {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = std::fs::read_to_string(path)?;
            let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
            let parse =
                |(line, number)| Account::parse(line).map_err(|error| error.within(format_args!("line {number}")));
            lines.map(parse).collect::<Result<_>>()
        };
        read().map(Self).map_err(|error| error.within(path.display()))
    }

    /// Replaces the file at once, with one that only its owner can read.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut lines = String::new();
        for (name, account) in &self.0 {
            let fields = object! {
                "user": name,
                "role": account.role.name(),
                "iterations": account.iterations as usize,
                "salt": BASE64_STANDARD.encode(&account.salt),
                "storedKey": BASE64_STANDARD.encode(&account.stored_key),
                "serverKey": BASE64_STANDARD.encode(&account.server_key),
            };
            text::print(&mut lines, Value::Document(fields.document()), Style::Relaxed)?;
            lines.push('\n');
        }
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(lines.as_bytes()).and_then(|()| file.as_file().sync_all())?;
        file.persist(path).map(drop).map_err(|failure| failure.error.into())
    }

    /// Adds a user, or replaces the one of that name.
    pub fn add(&mut self, name: &str, password: &str, role: Role) -> Result<()> {
        let is_valid = !name.is_empty() && !name.contains(char::is_control);
        ensure!(is_valid, code::BAD_VALUE, "{} cannot be the name of a user", Value::text(name));
        let salt = uuid::Uuid::new_v4().as_bytes().into();
        self.0.insert(name.into(), Account::derive(role, password, ITERATIONS, salt)?);
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.0.remove(name).map(drop).ok_or_else(|| error!(11, "there is no user '{name}'"))
    }

    /// The role of the user whose password this is. It takes milliseconds, whether or not the user exists.
    pub fn verify(&self, name: &str, password: &str) -> Option<Role> {
        let account = self.account(name);
        let given = Account::derive(account.role, password, account.iterations, account.salt).ok()?;
        (given.stored_key == account.stored_key).then_some(account.role)
    }

    /// For an unknown name, one that no password fits and that looks like any other, so that names stay secret.
    pub(super) fn account(&self, name: &str) -> Account {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let secret = self.0.values().next().map_or(&[][..], |account| &account.server_key);
            let salt = Sha256::new().chain_update(secret).chain_update(name).finalize();
            let salt = uuid::Builder::from_random_bytes(std::array::from_fn(|at| salt[at])).as_uuid().as_bytes().into();
            Account { role: Role::Read, iterations: ITERATIONS, salt, stored_key: vec![0; 32], server_key: vec![0; 32] }
        })
    }
}
