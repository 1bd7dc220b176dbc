//! Worker processes on loopback, and the two ways to give them a database.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use aggrow::{Engine, Import, Settings};
use aggrow_cluster::Credentials;
use tempfile::TempDir;

pub const TOKEN: &str = "a secret";

pub struct Worker {
    pub process: Child,
    pub address: String,
    log: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// All three workers see one folder.
    Shared,
    /// Each has one of three shards by `_id`. The coordinator has nothing.
    Apart,
}

pub struct Cluster {
    pub workers: Vec<Worker>,
    pub folder: TempDir,
    pub engine: Engine,
    layout: Layout,
}

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aggrow"));
    command.env("AGGROW_CLUSTER_TOKEN", TOKEN).env_remove("AGGROW_CLUSTER_CA").env_remove("AGGROW_NULLS");
    command
}

impl Worker {
    pub fn start(command: &mut Command, root: &Path, log: PathBuf) -> Self {
        fs::create_dir_all(root).unwrap();
        command.args(["--listen", "127.0.0.1:0", "--threads", "2", "--log", "debug", "--db"]).arg(root);
        let mut process = command.stdout(Stdio::piped()).stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("the worker starts").unwrap();
        Self { process, address: line.strip_prefix("listening on ").unwrap().into(), log }
    }

    /// How many of its tasks have started, and how many of those have not ended.
    pub fn tasks(&self) -> (usize, usize) {
        let log = fs::read_to_string(&self.log).unwrap();
        let [started, ended] = [" starts\n", " ends\n"].map(|word| log.matches(word).count());
        (started, started - ended)
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.process.id())).status().unwrap().success()
        );
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

impl Cluster {
    pub fn start(layout: Layout) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let start = |index: usize| {
            let root = folder.path().join(if layout == Layout::Shared { "all".into() } else { format!("own{index}") });
            Worker::start(command().arg("worker"), &root, folder.path().join(format!("{index}.log")))
        };
        let workers: Vec<_> = (0..3).map(start).collect();
        let addresses: Vec<_> = workers.iter().map(|worker| worker.address.clone()).collect();
        let root = folder.path().join(if layout == Layout::Shared { "all" } else { "none" });
        let connected = aggrow_cluster::connect(&addresses, &Credentials::new(TOKEN).unwrap(), &root).unwrap();
        let engine = Engine::new(Settings { workers: Some(connected), ..Settings::default() }).unwrap();
        Self { workers, folder, engine, layout }
    }

    /// Where a database is whole, for a query without workers.
    pub fn whole(&self, name: &str) -> PathBuf {
        self.folder.path().join("all").join(name)
    }

    /// Gives the workers a database of these files, and returns the coordinator's path for it.
    pub fn import(&self, sources: Vec<PathBuf>, name: &str) -> PathBuf {
        let shards = (self.layout == Layout::Apart).then(|| ("_id".into(), 3));
        fs::create_dir_all(self.whole(name)).unwrap();
        let import = Import { sources, database: self.whole(name), shards, ..Import::default() };
        Engine::new(Settings::default()).unwrap().import(&import).unwrap();
        if self.layout == Layout::Shared {
            return self.whole(name);
        }
        let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for (collection, index) in entries(&self.whole(name)).flat_map(|path| std::iter::repeat(path).zip(0..3)) {
            let own = self.folder.path().join(format!("own{index}/{name}")).join(collection.file_name().unwrap());
            fs::create_dir_all(own.join("_aggrow")).unwrap();
            let shard =
                entries(&collection).filter(|file| file.to_str().unwrap().ends_with(&format!(".shard{index}.parquet")));
            for file in shard.chain(entries(&collection.join("_aggrow"))) {
                fs::copy(&file, own.join(file.strip_prefix(&collection).unwrap())).unwrap();
            }
        }
        self.folder.path().join("none").join(name)
    }
}
