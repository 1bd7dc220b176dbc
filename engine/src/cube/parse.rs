//! Reads the logical model of the *cubes* toolkit.

use aggrow_document::text::join;
use aggrow_document::{Document, OwnedValue, Result, Value};
use aggrow_operators::expression::{Context, Expr};

use super::model::{About, Aggregate, Attribute, Cuboid, Dimension, FUNCTIONS, Hierarchy, Level, Model, position};
use super::node::Node;
use crate::rollup::check_steady;
use crate::{Encode, Object, object};

const CUBE_KEYS: [&str; 8] = ["dimensions", "fact", "measures", "aggregates", "mappings", "cuboids", "key", "details"];
const DIMENSION_KEYS: [&str; 6] =
    ["levels", "attributes", "hierarchies", "hierarchy", "default_hierarchy_name", "role"];
const LEVEL_KEYS: [&str; 6] = ["attributes", "key", "label_attribute", "order_attribute", "order", "role"];
const EXTRACTS: [(&str, &str); 7] = [
    ("year", "$year"),
    ("quarter", "$month"),
    ("month", "$month"),
    ("week", "$isoWeek"),
    ("day", "$dayOfMonth"),
    ("hour", "$hour"),
    ("minute", "$minute"),
];

/// A cube's mappings, and then the model's.
struct Mappings<'a>(Vec<Node<'a>>);

impl Model {
    /// Each cube of a model.
    pub fn parse(model: Value) -> Result<Vec<Self>> {
        let model = Node::root(model);
        model.check_keys(&["cubes", "dimensions", "mappings"])?;
        let (cubes, dimensions) = (model.get("cubes"), model.get("dimensions"));
        let (all, shared) = (cubes.some_items()?, dimensions.items()?);
        let names = shared.iter().map(|dimension| dimension.about(&DIMENSION_KEYS)).collect::<Result<Vec<_>>>()?;
        dimensions.check_distinct(names.iter().map(|about| &about.name))?;
        let parse = |cube: &Node| {
            let about = cube.about(&CUBE_KEYS)?;
            let mappings = Mappings([cube, &model].iter().filter_map(|node| node.get("mappings").given()).collect());
            let dimension = |named: &Node| {
                let found = position("dimension", &named.about(&[])?.name, names.iter());
                parse_dimension(&shared[found.map_err(|error| named.blame(error))?], &mappings)
            };
            let dimensions = cube.get("dimensions").items()?.iter().map(dimension).collect::<Result<_>>()?;
            let fact = cube.get("fact").optional_text()?.unwrap_or(&about.name).into();
            let mut parsed =
                Self { about, fact, dimensions, aggregates: parse_aggregates(cube, &mappings)?, kept: None };
            parsed.check_names(cube, &mappings)?;
            let kept = cube.get("cuboids").given().map(|kept| kept.items()).transpose()?;
            parsed.kept = kept.map(|kept| kept.iter().map(|node| parsed.parse_cuboid(node)).collect()).transpose()?;
            Ok(parsed)
        };
        let parsed = all.iter().map(parse).collect::<Result<Vec<_>>>()?;
        cubes.check_distinct(parsed.iter().map(Self::collection))?;
        Ok(parsed)
    }

    fn check_names(&self, cube: &Node, mappings: &Mappings) -> Result<()> {
        cube.get("dimensions").check_distinct(
            self.depths().concat().into_iter().filter(|depth| depth.levels == 1).map(|depth| self.field_name(depth)),
        )?;
        let attributes = |dimension: &'_ Dimension| {
            let attributes = dimension.levels.iter().flat_map(|level| &level.attributes);
            attributes.map(|attribute| (attribute.about.name.clone(), attribute.reference.clone())).collect::<Vec<_>>()
        };
        let references = self.dimensions.iter().flat_map(attributes).map(|(_, reference)| reference);
        cube.check_distinct(references.chain(self.aggregates.iter().map(|aggregate| aggregate.about.name.clone())))?;
        // A misspelt key would leave its attribute null in every fact.
        for node in &mappings.0 {
            for key in node.keys()? {
                let (name, attribute) = key.split_once('.').unwrap_or_default();
                let known = self.dimensions.iter().find(|dimension| dimension.about.name == name).map(attributes);
                if known.is_some_and(|known| known.iter().all(|(known, _)| known != attribute)) {
                    return Err(node.get(key).fault(format_args!("'{name}' has no attribute '{attribute}'")));
                }
            }
        }
        Ok(())
    }

    /// It is written as a drill-down, or as an array of its parts. A dimension without a level stands for all of them.
    fn parse_cuboid(&self, node: &Node) -> Result<Cuboid> {
        let parts = if node.value.as_str().is_some() { vec![node.clone()] } else { node.items()? };
        let text = parts.iter().map(Node::text).collect::<Result<Vec<_>>>()?.join("|");
        let mut cuboid = self.parse_depths(&text, |whole| whole.levels).map_err(|error| node.blame(error))?;
        cuboid.sort_by_key(|depth| depth.dimension);
        Ok(cuboid)
    }
}

fn parse_dimension(node: &Node, mappings: &Mappings) -> Result<Dimension> {
    let about = node.about(&DIMENSION_KEYS)?;
    let mut levels = match node.get("levels").given() {
        Some(levels) => {
            levels.some_items()?.iter().map(|level| parse_level(level, level.about(&LEVEL_KEYS)?)).collect()
        }
        None => parse_level(node, about.clone()).map(|level| vec![level]),
    }?;
    node.get("levels").check_distinct(levels.iter().map(|level| &level.about.name))?;
    let is_flat = matches!(&levels[..], [only] if only.attributes.len() == 1);
    for Attribute { about: own, reference, expression } in levels.iter_mut().flat_map(|level| &mut level.attributes) {
        let qualified = format!("{}.{}", about.name, own.name);
        *reference = if is_flat { about.name.clone() } else { qualified.clone() };
        *expression = mappings.expression(&[reference, &qualified], &own.name)?;
    }

    let hierarchy = |node: &Node| {
        let is_list = matches!(node.value, Value::Array(_));
        let about = if is_list { Node::root(Value::text("default")).about(&[]) } else { node.about(&["levels"]) }?;
        let names = if is_list { node.clone() } else { node.get("levels") };
        let level = |name: &Node| {
            position("level", name.text()?, levels.iter().map(|level| &level.about)).map_err(|error| name.blame(error))
        };
        let found = names.some_items()?.iter().map(level).collect::<Result<Vec<_>>>()?;
        names.check_distinct(found.iter().map(|&level| &levels[level].about.name))?;
        Ok(Hierarchy { about, levels: found })
    };
    let all_levels = levels.iter().map(|level| &level.about.name).collect::<Vec<_>>().to_value();
    let nodes = match (node.get("hierarchies").given(), node.get("hierarchy").given()) {
        (Some(_), Some(one)) => return Err(one.fault("give either hierarchy or hierarchies")),
        (Some(several), None) => several.some_items()?,
        (None, one) => vec![one.unwrap_or(Node::root(all_levels.get()))],
    };
    let mut hierarchies = nodes.iter().map(hierarchy).collect::<Result<Vec<_>>>()?;
    node.get("hierarchies").check_distinct(hierarchies.iter().map(|hierarchy| &hierarchy.about.name))?;
    if let Some(default) = node.get("default_hierarchy_name").given() {
        let found = position("hierarchy", default.text()?, hierarchies.iter().map(|hierarchy| &hierarchy.about));
        hierarchies[..=found.map_err(|error| default.blame(error))?].rotate_right(1);
    }
    Ok(Dimension { about, role: node.get("role").optional_text()?.map(Into::into), levels, hierarchies })
}

/// Its attributes are yet to be mapped.
fn parse_level(node: &Node, about: About) -> Result<Level> {
    let abouts = match node.get("attributes").given() {
        Some(all) => all.some_items()?.iter().map(|attribute| attribute.about(&["order"])).collect::<Result<_>>()?,
        None => vec![about.clone()],
    };
    let attribute = |key: &str, default: usize| match node.get(key).given() {
        Some(name) => position("attribute", name.text()?, abouts.iter()).map_err(|error| name.blame(error)),
        None => Ok(default),
    };
    let key = attribute("key", 0)?;
    let label = attribute("label_attribute", if abouts.len() > 1 { 1 } else { key })?;
    let order = attribute("order_attribute", key)?;
    let is_descending = match node.get("order").optional_text()? {
        None | Some("asc") => false,
        Some("desc") => true,
        Some(_) => return Err(node.get("order").fault("expected \"asc\" or \"desc\"")),
    };
    let unmapped = |about| Attribute { about, reference: String::new(), expression: OwnedValue::MISSING };
    Ok(Level { about, attributes: abouts.into_iter().map(unmapped).collect(), key, label, order, is_descending })
}

fn parse_aggregates(cube: &Node, mappings: &Mappings) -> Result<Vec<Aggregate>> {
    let (nodes, listed) = (cube.get("measures").optional_items()?, cube.get("aggregates").optional_items()?);
    let measures = nodes.iter().map(|measure| measure.about(&["aggregates"])).collect::<Result<Vec<_>>>()?;
    cube.get("measures").check_distinct(measures.iter().map(|about| &about.name))?;
    let mapped = |name: &str| mappings.expression(&[name], name).map(|expression| (name.to_owned(), expression));
    let function = |node: &Node| {
        let (name, known) = (node.text()?, || join(FUNCTIONS.iter().map(|function| function.name)));
        let unknown = || node.fault(format_args!("there is no function '{name}'; the choices are {}", known()));
        FUNCTIONS.iter().find(|function| function.name == name).ok_or_else(unknown)
    };
    let mut aggregates = Vec::new();
    for node in &listed {
        let (about, measure) = (node.about(&["function", "measure"])?, node.get("measure"));
        let function = function(&node.get("function"))?;
        let measure = if function.name == "count" && measure.value.is_nullish() {
            None
        } else {
            position("measure", measure.text()?, measures.iter()).map_err(|error| measure.blame(error))?;
            Some(mapped(measure.text()?)?)
        };
        aggregates.push(Aggregate { about, function, measure });
    }
    for (node, measure) in nodes.iter().zip(&measures) {
        let implied = listed.is_empty().then(|| Node::root(Value::text("sum")));
        for name in node.get("aggregates").given().map_or(Ok(Vec::from_iter(implied)), |names| names.items())? {
            let function = function(&name)?;
            let (name, label) =
                (format!("{}_{}", measure.name, function.name), format!("{} ({})", measure.label, function.name));
            if aggregates.iter().all(|aggregate| aggregate.about.name != name) {
                let about = About { name, label, ..measure.clone() };
                aggregates.push(Aggregate { about, function, measure: Some(mapped(&measure.name)?) });
            }
        }
    }
    if aggregates.is_empty() {
        let about = Node::root(Value::text("fact_count")).about(&[])?;
        aggregates.push(Aggregate { about, function: function(&Node::root(Value::text("count")))?, measure: None });
    }
    Ok(aggregates)
}

impl Mappings<'_> {
    /// What one of the keys is mapped to, or else the field of the default name.
    fn expression(&self, keys: &[&str], default: &str) -> Result<OwnedValue> {
        let mut mapped = self.0.iter().flat_map(|mappings| keys.iter().filter_map(|key| mappings.get(key).given()));
        let Some(node) = mapped.next() else { return Ok(format!("${default}").to_value()) };
        let path =
            |node: &Node| node.text().map(|path| if path.starts_with('$') { path.into() } else { format!("${path}") });
        let expression = match node.value {
            Value::String(_) => path(&node)?.to_value(),
            _ if node.keys()?.next().is_some_and(|first| first.starts_with('$')) => node.value.into(),
            _ => {
                node.check_keys(&["column", "extract"])?;
                let path = path(&node.get("column"))?;
                node.get("extract")
                    .given()
                    .map_or(Ok(path.to_value()), |part| extract(&part, &path).map(|part| part.to_value()))?
            }
        };
        let checked =
            Context::new(Document::EMPTY, Document::EMPTY).and_then(|context| Expr::parse(expression.get(), &context));
        checked.and_then(|_| check_steady(expression.get())).map_err(|error| node.blame(error))?;
        Ok(expression)
    }
}

fn extract(node: &Node, path: &str) -> Result<Object> {
    let name = node.text()?;
    let Some(&(_, operator)) = EXTRACTS.iter().find(|(known, _)| *known == name) else {
        return Err(node.fault(format_args!("the parts are {}", join(EXTRACTS.map(|(name, _)| name)))));
    };
    let part = object! {operator: path};
    Ok(if name == "quarter" {
        object! {"$toInt": object! {"$ceil": object! {"$divide": (part, 3)}}}
    } else {
        part
    })
}
