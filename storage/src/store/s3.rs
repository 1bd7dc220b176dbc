//! An S3 bucket, configured by the usual `AWS_` variables.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::Runtime;

use super::{Hold, Nature, Store};
use crate::blob::{Blob, Ranges};

/// S3 has no locks, so a reader or writer counts as alive for this long.
const GRACE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const STREAM_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub struct Bucket {
    client: Arc<AmazonS3>,
    prefix: String,
}

struct Object {
    client: Arc<AmazonS3>,
    key: Key,
    /// What has been fetched ahead, and where each piece starts.
    pieces: Mutex<Vec<(u64, Bytes)>>,
}

/// Connections are driven by threads of their own, while the thread that asked waits.
fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    static NETWORK: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().enable_all().build());
    let _entered = NETWORK.as_ref().map_err(|error| io::Error::other(error.to_string()))?.enter();
    Ok(futures::executor::block_on(request)?)
}

fn key(path: &Path) -> io::Result<Key> {
    Key::parse(path.to_string_lossy()).map_err(io::Error::other)
}

impl Bucket {
    pub fn new(name: &str) -> io::Result<Self> {
        let retry = RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(30), ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry);
        // Whoever names an endpoint with http:// has asked for it.
        let endpoints = ["AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"].map(std::env::var);
        if endpoints.iter().flatten().any(|endpoint| endpoint.starts_with("http://")) {
            builder = builder.with_allow_http(true);
        }
        Ok(Self { client: Arc::new(builder.build()?), prefix: format!("s3://{name}/") })
    }
}

impl Store for Bucket {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn nature(&self, path: &Path) -> io::Result<Nature> {
        if path.as_os_str().is_empty() || !self.list(path)?.is_empty() {
            return Ok(Nature::Folder);
        }
        Ok(Nature::File { len: wait(self.client.head(&key(path)?))?.size })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Nature)>> {
        let folder = key(folder)?;
        let listing = wait(self.client.list_with_delimiter(Some(&folder)))?;
        let files = listing.objects.into_iter().map(|object| (object.location, Nature::File { len: object.size }));
        let entries = listing.common_prefixes.into_iter().map(|key| (key, Nature::Folder)).chain(files);
        Ok(entries.filter(|(key, _)| *key != folder).map(|(key, nature)| (key.as_ref().into(), nature)).collect())
    }

    fn open(&self, path: &Path, len: u64) -> io::Result<Blob> {
        Ok(Blob::new(Object { client: self.client.clone(), key: key(path)?, pieces: Mutex::default() }, len))
    }

    fn stream(&self, path: &Path, len: u64) -> io::Result<Box<dyn Read + Send>> {
        // The format shows in the first bytes, which are all that some callers want.
        let (blob, first) = (self.open(path, len)?, 1 << 16);
        let start = BufReader::with_capacity(first, blob.reader(0).take(first as u64));
        Ok(Box::new(start.chain(BufReader::with_capacity(STREAM_BYTES, blob.reader(first as u64)))))
    }

    fn put(&self, path: &Path, bytes: Bytes) -> io::Result<()> {
        wait(self.client.put(&key(path)?, bytes.into())).map(drop)
    }

    fn publish(&self, path: &Path, _: &Path, bytes: Bytes) -> io::Result<bool> {
        let key = key(path)?;
        wait(async {
            match self.client.put_opts(&key, bytes.clone().into(), PutMode::Create.into()).await {
                // A request that was sent again may have found what it wrote the first time.
                Err(object_store::Error::AlreadyExists { .. }) => {
                    Ok(self.client.get(&key).await?.bytes().await? == bytes)
                }
                outcome => outcome.map(|_| true),
            }
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        wait(self.client.delete(&key(path)?))
    }

    fn hold(&self, _: &Path) -> io::Result<Hold> {
        Ok(Box::new(()))
    }

    fn claim(&self, _: &Path, successor: &Path) -> io::Result<Option<Hold>> {
        let written = SystemTime::from(wait(self.client.head(&key(successor)?))?.last_modified);
        Ok(written.elapsed().is_ok_and(|age| age > GRACE).then(|| Box::new(()) as Hold))
    }
}

impl Object {
    fn fetched(&self, range: &Range<u64>) -> Option<Bytes> {
        let pieces = self.pieces.lock().unwrap_or_else(PoisonError::into_inner);
        let (start, piece) =
            pieces.iter().find(|(start, piece)| *start <= range.start && range.end <= start + piece.len() as u64)?;
        Some(piece.slice((range.start - start) as usize..(range.end - start) as usize))
    }
}

impl Ranges for Object {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.fetched(&range).map_or_else(|| wait(self.client.get_range(&self.key, range)), Ok)
    }

    fn prefetch(&self, mut ranges: Vec<Range<u64>>) -> io::Result<()> {
        ranges.retain(|range| !range.is_empty() && self.fetched(range).is_none());
        let pieces = wait(self.client.get_ranges(&self.key, &ranges))?;
        self.pieces
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(ranges.iter().map(|range| range.start).zip(pieces));
        Ok(())
    }
}
