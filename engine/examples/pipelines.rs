//! Runs each line of standard input, `COLLECTION PIPELINE`, on the database that the argument names.
//!
//! It blocks, and prints how many results there were. `benches/embedding.py` times it beside the command.

use std::error::Error;

use aggrow::{Engine, Settings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name the folder of a database")?;
    let database = Engine::new(Settings::default())?.database(path)?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (name, pipeline) = line.split_once(' ').ok_or("a line is a collection's name and a pipeline")?;
        let results = database.collection(name)?.aggregate(pipeline).run()?;
        println!("{}", results.into_iter().try_fold(0, |count, result| result.map(|_| count + 1))?);
    }
    Ok(())
}
