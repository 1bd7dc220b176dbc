//! Runs each line of standard input, `COLLECTION PIPELINE`, on the database that the argument names.
//!
//! It prints how many bytes of BSON the results are, and writes those when it reads an empty line.
//! `benches/peers` times it beside the other interfaces.

use std::error::Error;
use std::io::Write;

use aggrow::{Batch, Engine, Settings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name the folder of a database")?;
    let database = Engine::new(Settings::default())?.database(path)?;
    let (mut out, mut batches) = (std::io::stdout().lock(), Vec::<Batch>::new());
    for line in std::io::stdin().lines() {
        match line?.split_once(' ') {
            Some((name, pipeline)) => {
                batches.clear();
                let plan = database.collection(name)?.aggregate(pipeline).plan().run()?;
                batches = plan.run(Ok)?.collect::<Result<_, _>>()?;
                writeln!(out, "{}", documents(&batches).map(<[u8]>::len).sum::<usize>())?;
            }
            None => documents(&batches).try_for_each(|document| out.write_all(document))?,
        }
        out.flush()?;
    }
    Ok(())
}

fn documents(batches: &[Batch]) -> impl Iterator<Item = &[u8]> {
    batches.iter().flat_map(Batch::iter).map(|document| document.as_bytes())
}
