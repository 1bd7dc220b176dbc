//! `serve`, and `user`, which keeps a server's users file.

use std::io::IsTerminal;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use aggrow::{Result, Settings, code, ensure};
use aggrow_server::{Config, Folder, Role, Server, Tls, Users};
use clap::{Args, Subcommand};
use mimalloc as _;

use crate::arguments::{LogArguments, ReadArguments, ResourceArguments};
use crate::worker::ClusterArguments;

#[derive(Args)]
pub struct Arguments {
    /// A folder in which each folder is a database
    #[arg(required_unless_present = "db", conflicts_with = "db")]
    root: Option<PathBuf>,
    /// Serve this one database, under the name of its folder
    #[arg(long, value_name = "DIR")]
    db: Option<PathBuf>,
    /// 0 takes any free port
    #[arg(long, default_value_t = 27017)]
    port: u16,
    /// The address to listen on. Any but a loopback one needs --users
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    bind: IpAddr,
    /// Also serve HTTP, on this port
    #[arg(long, value_name = "PORT")]
    http: Option<u16>,
    /// Refuse every write
    #[arg(long)]
    read_only: bool,
    /// Let in only the users of this file, which `aggrow user add` makes
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// Accept only TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Refuse connections beyond this many
    #[arg(long, default_value_t = 1000, value_name = "N")]
    max_connections: usize,
    /// Close a cursor that has not been used for this long
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    cursor_timeout: u64,
    #[command(flatten)]
    log: LogArguments,
    #[command(flatten)]
    cluster: ClusterArguments,
    #[command(flatten)]
    reading: ReadArguments,
    #[command(flatten)]
    resources: ResourceArguments,
}

#[derive(Subcommand)]
pub enum UserCommand {
    /// Add a user or replace one, reading the password from the terminal or standard input
    Add {
        #[command(flatten)]
        user: UserArguments,
        /// read or readWrite
        #[arg(long)]
        role: Role,
    },
    /// Remove a user
    Remove(UserArguments),
}

#[derive(Args)]
pub struct UserArguments {
    name: String,
    /// The users file
    #[arg(long, value_name = "FILE")]
    users: PathBuf,
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.log.start();
    // Each connection takes a descriptor, and the usual soft limit would leave none for files.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let read_tls = |certificate| Tls::read(certificate, arguments.tls_key.as_deref().unwrap_or(certificate));
    let workers =
        arguments.cluster.connect(arguments.db.as_ref().or(arguments.root.as_ref()).expect("one is required"))?;
    let server = Server::bind(Config {
        users: arguments.users.as_deref().map(Users::read).transpose()?,
        tls: arguments.tls_cert.as_deref().map(read_tls).transpose()?,
        folder: arguments.db.map_or_else(|| Folder::OfDatabases(arguments.root.unwrap_or_default()), Folder::Database),
        address: arguments.bind,
        port: arguments.port,
        http_port: arguments.http,
        is_read_only: arguments.read_only,
        max_connections: arguments.max_connections,
        cursor_timeout: Duration::from_secs(arguments.cursor_timeout),
        settings: Settings { workers, keeps_pages: true, ..arguments.resources.settings() },
        reading: arguments.reading.options(),
    })?
    .with_allocator(crate::allocator::TRIMMING);
    let stopper = server.stopper();
    let mut is_stopping = false;
    // A second signal does not wait. Acknowledged writes are safe either way.
    let on_signal =
        move || if std::mem::replace(&mut is_stopping, true) { std::process::exit(1) } else { stopper.stop() };
    crate::signals::on_stop(on_signal)?;
    let (option, scheme) = if arguments.tls_cert.is_some() { ("/?tls=true", "https") } else { ("", "http") };
    crate::print(format!("listening on mongodb://{}{option}\n", server.address()))?;
    if let Some(address) = server.http_address() {
        crate::print(format!("listening on {scheme}://{address}\n"))?;
    }
    server.run()
}

pub fn user(command: UserCommand) -> Result<()> {
    let (UserCommand::Add { user, .. } | UserCommand::Remove(user)) = &command;
    let mut users = if user.users.exists() { Users::read(&user.users)? } else { Users::default() };
    match command {
        UserCommand::Add { role, .. } => users.add(&user.name, &password()?, role)?,
        UserCommand::Remove(_) => users.remove(&user.name)?,
    }
    users.write(&user.users)
}

fn password() -> Result<String> {
    if !std::io::stdin().is_terminal() {
        return Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default());
    }
    let password = rpassword::prompt_password("Password: ")?;
    ensure!(password == rpassword::prompt_password("Once more: ")?, code::BAD_VALUE, "the two passwords differ");
    Ok(password)
}
