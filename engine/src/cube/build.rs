//! Builds cubes: first their rollups, in one commit to the facts, and then their cells.

use aggrow_document::{Result, Value, code, ensure, error, fail};
use aggrow_storage::stored::{Manifest, Properties, Scope};

use super::model::{Depth, Model};
use super::{Mark, PROPERTY};
use crate::rollup::Declaration;
use crate::run::catching;
use crate::{Collection, Database, Encode, Query};

/// Each is a rollup, with files of its own.
const MAX_CUBOIDS: f64 = 512.0;
const MAX_CELLS: f64 = 50e6;
/// Members are counted among the first facts, which together have about this many keys.
const CENSUS_KEYS: u64 = 1_000_000;

#[derive(Clone, Debug)]
pub struct Built {
    /// The name of the collection of cells.
    pub collection: String,
    pub combinations: usize,
    pub cells: u64,
}

impl Database {
    /// Builds each cube of a model, in place of any of its name. None is begun unless all of them pass their checks.
    pub fn build_cubes(&self, model: Value) -> Result<Vec<Built>> {
        let cubes = Model::parse(model)?;
        let within = |cube: &Model, error: crate::Error| error.within(format_args!("the cube '{}'", cube.name()));
        cubes.iter().try_for_each(|cube| self.check_cube(cube).map_err(|error| within(cube, error)))?;
        cubes
            .iter()
            .map(|cube| catching(|| self.build_cube(cube, model)).map_err(|error| within(cube, error)))
            .collect()
    }

    /// Drops a cube's cells and its rollups.
    pub fn drop_cube(&self, name: &str) -> Result<()> {
        let model = self.cube(name)?.ok_or_else(|| error!(code::NAMESPACE_NOT_FOUND, "there is no cube '{name}'"))?;
        self.drop_rollups_of(&model)?;
        self.collection(&model.collection())?.remove().map(drop)
    }

    fn drop_rollups_of(&self, model: &Model) -> Result<()> {
        let (facts, prefix) = (self.collection(model.fact())?, model.rollup_prefix());
        if !facts.rollups()?.iter().any(|rollup| rollup.name.starts_with(&prefix)) {
            return Ok(());
        }
        facts.revise_rollups(|all| {
            all.retain(|old| !old.name.starts_with(&prefix));
            Ok(())
        })
    }

    fn check_cube(&self, model: &Model) -> Result<()> {
        let (facts, cells) = (self.collection(model.fact())?, self.collection(&model.collection())?);
        facts.check_stored()?;
        let Some(version) = facts.version()? else {
            fail!(code::NAMESPACE_NOT_FOUND, "its fact, the collection '{}', does not exist", model.fact())
        };
        check_replaceable(&cells, cells.describe()?.as_ref().map(|cells| &cells.properties))?;
        let (combinations, rows) = (model.cuboid_count(), version.documents());
        if combinations <= MAX_CUBOIDS && combinations * rows as f64 <= MAX_CELLS {
            return Ok(());
        }
        let cells = estimate_cells(model, &facts, rows)?;
        ensure!(
            combinations <= MAX_CUBOIDS && cells <= MAX_CELLS,
            code::BAD_VALUE,
            "it would have {combinations} combinations of levels with an estimated {cells:.0} cells, and the limits are \
             {MAX_CUBOIDS} and {MAX_CELLS}; name the combinations to keep in \"cuboids\", as in [\"date|region\", \"payer\"]"
        );
        Ok(())
    }

    fn build_cube(&self, model: &Model, source: Value) -> Result<Built> {
        let (facts, cells, old) =
            (self.collection(model.fact())?, self.collection(&model.collection())?, self.cube(model.name())?);
        let (cuboids, prefix) = (model.cuboids(), model.rollup_prefix());
        facts.revise_rollups(|all| {
            let old: Vec<_> = all.extract_if(.., |old| old.name.starts_with(&prefix)).collect();
            for (name, pipeline) in cuboids.iter().map(|cuboid| model.rollup(cuboid)) {
                let same = old.iter().find(|old| old.name == name && old.pipeline == pipeline).cloned();
                all.push(same.unwrap_or_else(|| Declaration::new(&name, pipeline)));
            }
            Ok(())
        })?;

        let (plan, stored) = (self.engine().plan(&Query::new(facts.source(), model.all_cells()))?, cells.stored()?);
        let (mut transaction, mut properties) = (stored.begin()?, Properties::default());
        let files = stored.write(plan.root.open(&plan.task)?, &properties, &mut transaction)?;
        properties.set(
            PROPERTY,
            Mark::encode(model, source, plan.catalog.source().version().map(|version| &**version)).get(),
        );
        let manifest = Manifest { files, properties, ..Manifest::default() };
        stored.commit(&stored.table.custody(Scope::Everything)?, transaction, |latest| {
            check_replaceable(&cells, latest.map(|latest| &latest.properties))?;
            Ok(Manifest { first_log: latest.map_or(0, |latest| latest.first_log), ..manifest.clone() })
        })?;
        if let Some(old) = old.filter(|old| old.fact() != model.fact()) {
            self.drop_rollups_of(&old)?;
            if old.collection() != model.collection() {
                self.collection(&old.collection())?.remove()?;
            }
        }
        let cells = manifest.files.iter().map(|file| file.rows).sum();
        Ok(Built { collection: model.collection(), combinations: cuboids.len(), cells })
    }
}

fn check_replaceable(cells: &Collection, properties: Option<&Properties>) -> Result<()> {
    ensure!(
        properties.is_none_or(|properties| Mark::of(properties).is_some()),
        code::NAMESPACE_EXISTS,
        "its cells would replace the collection '{}', which is no cube; give the cube another name",
        cells.name()
    );
    Ok(())
}

/// Takes the dimensions as independent, and one whose members hardly repeat as growing with the facts.
fn estimate_cells(model: &Model, facts: &Collection, rows: u64) -> Result<f64> {
    let depths = model.depths();
    let seen = rows.min(CENSUS_KEYS / depths.concat().len().max(20) as u64).max(1);
    let plan = facts.engine().plan(&Query::new(facts.source(), model.census(seen)))?;
    let census =
        plan.run(|batch| Ok(batch.iter().map(|census| census.get("members").to_value()).collect::<Vec<_>>()))?;
    let census = census.collect::<Result<Vec<_>>>()?.concat();
    let Some(Value::Array(counts)) = census.first().map(|counts| counts.get()) else { return Ok(0.0) };
    let (seen, rows) = (seen as f64, rows as f64);
    let counts: Vec<_> = depths.concat().into_iter().zip(counts.values().filter_map(Value::as_f64)).collect();
    let members = |depth: &Depth| match counts.iter().find(|(other, _)| other == depth) {
        Some(&(_, count)) if count > 0.9 * seen => count * rows / seen,
        found => found.map_or(1.0, |&(_, count)| count),
    };
    if model.cuboid_count() > MAX_CUBOIDS {
        let unbounded: f64 = depths.iter().map(|depths| 1.0 + depths.iter().map(members).sum::<f64>()).product();
        return Ok(unbounded.min(model.cuboid_count() * rows));
    }
    Ok(model.cuboids().iter().map(|cuboid| rows.min(cuboid.iter().map(members).product())).sum())
}
