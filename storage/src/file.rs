//! One file of a collection. Nothing is read from it until a scan wants it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aggrow_document::{Column, Name, OwnedValue, Result, Statistics};
use aggrow_operators::query::Predicate;

use crate::amendments::Amendments;
use crate::formats::archive::{Archive, Namespace};
use crate::formats::{self, Decode, Format, Recognized};
use crate::medium::{Input, Medium};
use crate::parquet::ParquetFile;
use crate::rows::{Held, Rows};
use crate::stored::{Page, Patches, Summary};
use crate::{ReadOptions, Supply, guarded};

const ALIGNED_ROWS: usize = 8192;

pub struct DataFile {
    name: Arc<str>,
    size: u64,
    /// Opening the file takes it.
    medium: Mutex<Option<Medium>>,
    amendments: Amendments,
    summary: Option<Arc<Summary>>,
    patches: Option<Patches>,
    /// Those of a Parquet file that are read.
    rows: Range<usize>,
    options: Arc<ReadOptions>,
    content: OnceLock<Result<Content>>,
}

enum Content {
    Parquet(Arc<ParquetFile>),
    ArrowFile(Medium),
    Stream(Medium, Format),
    Supplied(Arc<dyn Supply>),
    Buffered(Arc<Page>),
    Produced(Producer),
}

/// Consecutive documents that one thread reads.
pub enum Part {
    /// Rows that can be judged by their statistics, and read in any order and more than once.
    Rows(Rows),
    /// Bytes from a file that is read from front to back.
    Block(Arc<str>, Decode),
}

type Archived = (Namespace, Option<DataFile>);
/// Starts anew a computation whose results stand for a collection.
pub type Producer = Arc<dyn Fn() -> Result<Box<dyn Iterator<Item = Result<Column>> + Send>> + Send + Sync>;
pub type Parts = Box<dyn Iterator<Item = Result<Part>> + Send>;

impl DataFile {
    pub(crate) fn new(name: impl ToString, medium: Medium, options: &Arc<ReadOptions>) -> Self {
        Self {
            name: name.to_string().into(),
            size: medium.size().unwrap_or_default(),
            medium: Mutex::new(Some(medium)),
            amendments: Amendments { fields: Vec::new(), types: options.types.clone() },
            summary: None,
            patches: None,
            rows: 0..usize::MAX,
            options: options.clone(),
            content: OnceLock::new(),
        }
    }

    fn of_content(name: &str, content: Content, options: &Arc<ReadOptions>) -> Self {
        Self { content: Ok(content).into(), ..Self::new(name, Medium::pipe(std::io::empty()), options) }
    }

    pub(crate) fn supplied(name: &str, supply: Arc<dyn Supply>, options: &Arc<ReadOptions>) -> Self {
        Self::of_content(name, Content::Supplied(supply), options)
    }

    pub(crate) fn produced(name: &str, producer: Producer) -> Self {
        Self::of_content(name, Content::Produced(producer), &Arc::default())
    }

    pub(crate) fn buffered(page: Arc<Page>, options: &Arc<ReadOptions>) -> Self {
        Self::of_content("the write log", Content::Buffered(page.clone()), options).sized(page.memory_size() as u64)
    }

    pub(crate) fn sized(self, size: u64) -> Self {
        Self { size, ..self }
    }

    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.content.get(), Some(Ok(Content::Supplied(_) | Content::Produced(_))))
    }

    /// The rows that lie within a range of its bytes, if it is Parquet. Otherwise it goes whole with its middle.
    pub(crate) fn share(self: &Arc<Self>, bytes: Range<u64>) -> Result<Option<Arc<Self>>> {
        if bytes == (0..self.size) {
            return Ok(Some(self.clone()));
        }
        let Content::Parquet(file) = self.content()? else {
            return Ok(bytes.contains(&(self.size / 2)).then(|| self.clone()));
        };
        let row = |byte: u64| {
            let row = (u128::from(byte) * file.rows() as u128 / u128::from(self.size)) as usize;
            // Whole batches keep the bitmaps of a page aligned.
            if byte < self.size && file.rows() > 16 * ALIGNED_ROWS { row - row % ALIGNED_ROWS } else { row }
        };
        let share =
            Self::of_content(&self.name, Content::Parquet(file.clone()), &self.options).sized(bytes.end - bytes.start);
        Ok(Some(Arc::new(Self {
            rows: row(bytes.start)..row(bytes.end),
            patches: self.patches.clone(),
            summary: self.summary.clone(),
            ..share
        })))
    }

    pub(crate) fn patched(self, patches: Patches) -> Self {
        Self { patches: Some(patches), ..self }
    }

    pub(crate) fn is_patched(&self) -> bool {
        self.patches.is_some()
    }

    pub(crate) fn in_partition(mut self, fields: Vec<(Name, OwnedValue)>) -> Self {
        self.amendments.fields = fields;
        self
    }

    pub(crate) fn summarized(self, summary: Arc<Summary>) -> Self {
        Self { summary: Some(summary).filter(|_| self.amendments.is_empty()), ..self }
    }

    /// Its path or URL.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reads the footer, if there is one. False if no document can pass the filter.
    pub fn prepare(&self, filter: &Predicate) -> Result<bool> {
        let is_ruled_out = |statistics: &dyn Statistics| filter.decide(statistics) == Some(false);
        if self.summary.as_deref().is_some_and(|summary| is_ruled_out(summary)) {
            return Ok(false);
        }
        match self.content() {
            // Only the footer shows whether a column of the file's own overrides its partition folder.
            Err(_) if is_ruled_out(&self.amendments) => Ok(false),
            content => content.map(|_| true),
        }
    }

    /// Such a file is Parquet or damaged, so it need not be opened to find out.
    fn is_named_parquet(&self) -> bool {
        self.name.ends_with(".parquet") && self.size > 0
    }

    fn content(&self) -> Result<&Content> {
        let open = || guarded(&self.name, || self.open());
        self.content.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn open(&self) -> Result<Content> {
        let medium = self.medium.lock().unwrap_or_else(PoisonError::into_inner).take().expect("a file is opened once");
        let parquet = |medium| {
            ParquetFile::open(self.name.clone(), medium, self.amendments.clone(), &self.options)
                .map(|file| Content::Parquet(file.into()))
        };
        if self.is_named_parquet() {
            return parquet(medium);
        }
        let Recognized { input, format, is_gzip } = formats::recognize(medium.stream()?, &self.name, &self.options)?;
        let medium = match (format, medium.size()) {
            (Format::Parquet | Format::ArrowFile, size) if is_gzip || size.is_none() => {
                Medium::copy(input, self.options.temp_dir.as_deref())?
            }
            (_, None) => Medium::pipe(input),
            _ => medium,
        };
        match format {
            Format::Parquet => parquet(medium),
            Format::ArrowFile => Ok(Content::ArrowFile(medium)),
            _ => Ok(Content::Stream(medium, format)),
        }
    }

    pub(crate) fn parquet(&self) -> Option<&Arc<ParquetFile>> {
        if let Ok(Content::Parquet(file)) = self.content() { Some(file) } else { None }
    }

    /// Whether every part can be read again, in any order.
    pub(crate) fn is_seekable(&self) -> bool {
        self.is_named_parquet() || matches!(self.content(), Ok(Content::Parquet(_) | Content::Buffered(_)))
    }

    /// The parts of a file that is seekable.
    pub fn row_groups(&self, rows_per_part: usize) -> Result<Vec<Rows>> {
        let cache = || self.options.cache.clone().unwrap_or_default();
        let patch = self.patches.as_ref().map(|patches| patches.load(&cache())).transpose()?;
        Ok(match self.content()? {
            Content::Parquet(file) => {
                let groups = file.row_groups_within(self.rows.clone()).flat_map(|group| group.split(rows_per_part));
                groups.map(|group| Rows(Held::File(group, patch.clone()))).collect()
            }
            Content::Buffered(page) => vec![Rows(Held::Buffer(page.clone(), self.amendments.clone()))],
            _ => Vec::new(),
        })
    }

    /// The collections of an archive, each as a file unless it is the only one. `None` if this is not an archive.
    pub(crate) fn archived(&self) -> Result<Option<Vec<Archived>>> {
        let Content::Stream(medium, Format::Archive) = self.content()? else { return Ok(None) };
        guarded(&self.name, || {
            let (only, input) =
                Archive::only_namespace(formats::recognize(medium.stream()?, &self.name, &self.options)?.input)?;
            if let Some(only) = only {
                medium.put_back(input);
                return Ok(Some(vec![(only, None)]));
            }
            let file = |extract| Self::supplied(&self.name, Arc::new(extract), &self.options);
            let extracts = Archive::open(input)?.take_apart(self.options.temp_dir.as_deref())?;
            Ok(Some(extracts.into_iter().map(|(namespace, extract)| (namespace, Some(file(extract)))).collect()))
        })
    }

    /// The parts in order. `progress` counts the file's bytes as they are handed out.
    pub(crate) fn parts(&self, rows_per_part: usize, progress: &Arc<AtomicU64>) -> Result<Parts> {
        let mut blocks = match self.content()? {
            Content::Parquet(_) | Content::Buffered(_) => {
                let (parts, progress) = (self.row_groups(rows_per_part)?, progress.clone());
                let row_size = self.size as f64 / parts.iter().map(|rows| rows.range().len()).sum::<usize>() as f64;
                return Ok(Box::new(parts.into_iter().map(move |rows| {
                    progress.fetch_add((row_size * rows.range().len() as f64) as u64, Relaxed);
                    Ok(Part::Rows(rows))
                })));
            }
            Content::Produced(producer) => {
                Box::new(producer()?.map(|batch| batch.map(|batch| Box::new(move |_: &_| Ok(batch)) as Decode)))
            }
            Content::ArrowFile(medium) => {
                guarded(&self.name, || formats::arrow_file_blocks(medium.blob()?, &self.options))?
            }
            Content::Stream(medium, _) => guarded(&self.name, || {
                let input = Box::new(Counted(medium.stream()?, progress.clone()));
                formats::recognize(input, &self.name, &self.options)?.blocks(&self.options)
            })?,
            Content::Supplied(supply) => {
                let block = |(supply, index): (Arc<dyn Supply>, _)| {
                    Ok(Box::new(move |need: &_| supply.block(index, need)) as Decode)
                };
                Box::new(std::iter::repeat(supply.clone()).zip(0..supply.block_count()).map(block))
            }
        };
        let (name, amendments) = (self.name.clone(), Arc::new(self.amendments.clone()));
        Ok(Box::new(std::iter::from_fn(move || {
            let (decode, amendments) = (guarded(&name, || blocks.next().transpose()).transpose()?, amendments.clone());
            Some(
                decode.map(|decode| {
                    Part::Block(name.clone(), Box::new(move |need| amendments.apply(decode(need)?, need)))
                }),
            )
        })))
    }
}

struct Counted(Input, Arc<AtomicU64>);

impl std::io::Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
    }
}
