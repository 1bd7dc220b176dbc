//! Checks the specifications of `$project`, `$set` and `$unset`.

use aggrow_document::{Document, Name, Path, Result, Value, ensure, fail};

use super::{Mode, Node, Projection, Tree};
use crate::expression::{Context, Expr};

/// How a new path clashes with one that is already in the tree.
enum Collision {
    /// It is that path or leads to it.
    Covers,
    /// It leads into that path.
    Inside,
}

impl Tree {
    fn insert(&mut self, path: &[Name], node: Node) -> Result<(), Collision> {
        let Some((name, rest)) = path.split_first() else { return Err(Collision::Covers) };
        let position = self.0.iter().position(|(known, _)| known == name);
        if position.is_none() && rest.is_empty() {
            self.0.push((name.clone(), node));
            return Ok(());
        }
        let position = position.unwrap_or_else(|| {
            self.0.push((name.clone(), Node::Nested(Self::default())));
            self.0.len() - 1
        });
        match &mut self.0[position].1 {
            Node::Nested(tree) => tree.insert(rest, node),
            _ if rest.is_empty() => Err(Collision::Covers),
            _ => Err(Collision::Inside),
        }
    }

    fn insert_added(&mut self, path: &Path, expr: Expr) -> Result<()> {
        ensure!(self.insert(path, Node::Computed(expr)).is_ok(), 40176, "the path '{path}' collides with another");
        Ok(())
    }

    fn insert_projected(&mut self, path: &Path, node: Node) -> Result<()> {
        match self.insert(path, node) {
            Ok(()) => Ok(()),
            Err(Collision::Covers) => fail!(31250, "the path '{path}' collides with another"),
            Err(Collision::Inside) => fail!(31249, "the path '{path}' collides with one that leads to it"),
        }
    }
}

fn starts_with_operator(document: Document) -> bool {
    document.entries().next().is_some_and(|(name, _)| name.starts_with('$') && !matches!(name, "$ref" | "$id" | "$db"))
}

impl Projection {
    pub fn parse_project(specification: Document, context: &Context) -> Result<Self> {
        ensure!(!specification.is_empty(), 51272, "a projection needs at least one field");
        let mut parser = ProjectParser { context, mode: None, id_is_included: None, tree: Tree::default() };
        parser.fields(&Path::default(), specification)?;
        let ProjectParser { mode, id_is_included, mut tree, .. } = parser;
        let mode = mode.unwrap_or(if id_is_included == Some(true) { Mode::Include } else { Mode::Exclude });
        match id_is_included {
            Some(is_included) if is_included != (mode == Mode::Include) => tree.0.retain(|(name, _)| &**name != "_id"),
            None if mode == Mode::Include && tree.get("_id").is_none() => {
                tree.0.insert(0, ("_id".into(), Node::Listed))
            }
            _ => {}
        }
        Ok(Self::new(mode, tree))
    }

    pub fn parse_unset(paths: &[&str]) -> Result<Self> {
        ensure!(!paths.iter().any(|path| path.contains('\0')), 9527900, "a path to unset cannot hold a zero byte");
        let mut tree = Tree::default();
        paths.iter().try_for_each(|path| tree.insert_projected(&Path::parse(path)?, Node::Listed))?;
        Ok(Self::new(Mode::Exclude, tree))
    }

    /// A `$set` of expressions that are already parsed.
    pub(crate) fn setting(fields: Vec<(Path, Expr)>) -> Result<Self> {
        let mut tree = Tree::default();
        fields.into_iter().try_for_each(|(path, expr)| tree.insert_added(&path, expr))?;
        Ok(Self::new(Mode::Add, tree))
    }

    pub fn parse_set(specification: Document, context: &Context) -> Result<Self> {
        let mut tree = Tree::default();
        add_fields(&mut tree, &Path::default(), specification, context)?;
        Ok(Self::new(Mode::Add, tree))
    }
}

fn add_fields(tree: &mut Tree, parent: &Path, fields: Document, context: &Context) -> Result<()> {
    for (name, source) in fields.entries() {
        ensure!(
            parent.is_empty() || !name.contains('.'),
            40183,
            "the name '{name}' in a nested document cannot have a dot"
        );
        let path = parent.join(&Path::parse(name)?);
        match source {
            Value::Document(nested) if starts_with_operator(nested) && nested.len() > 1 => {
                fail!(40181, "the expression for '{path}' must have exactly one field");
            }
            Value::Document(nested) if !nested.is_empty() && !starts_with_operator(nested) => {
                add_fields(tree, &path, nested, context)?
            }
            _ => {
                let expr = Expr::parse(source, context).map_err(|error| error.in_field(&path))?;
                tree.insert_added(&path, expr)?;
            }
        }
    }
    Ok(())
}

struct ProjectParser<'a> {
    context: &'a Context,
    /// Unknown until a field other than `_id` shows it.
    mode: Option<Mode>,
    id_is_included: Option<bool>,
    tree: Tree,
}

impl ProjectParser<'_> {
    fn fields(&mut self, parent: &Path, fields: Document) -> Result<()> {
        for (name, source) in fields.entries() {
            ensure!(!name.ends_with(".$"), 31324, "a pipeline cannot use the positional projection '{name}'");
            let path = parent.join(&Path::parse(name)?);
            match source {
                Value::Document(nested) if nested.is_empty() => fail!(51270, "the projection of '{path}' is empty"),
                Value::Document(call) if starts_with_operator(call) && call.len() == 1 => {
                    let expr =
                        Expr::parse_call(call, 31325, self.context).and_then(|call| call.completed(self.context));
                    let expr = expr.map_err(|error| error.in_field(&path))?;
                    self.compute(&path, expr, 31252)?;
                }
                Value::Document(nested) => self.fields(&path, nested)?,
                _ if source.is_number() || matches!(source, Value::Bool(_)) => self.list(&path, source.is_truthy())?,
                _ => self.compute(
                    &path,
                    Expr::parse(source, self.context).map_err(|error| error.in_field(&path))?,
                    31310,
                )?,
            }
        }
        Ok(())
    }

    fn list(&mut self, path: &Path, is_included: bool) -> Result<()> {
        self.tree.insert_projected(path, Node::Listed)?;
        if matches!(&path[..], [only] if &**only == "_id") {
            self.id_is_included = Some(is_included);
        } else if is_included {
            ensure!(
                *self.mode.get_or_insert(Mode::Include) == Mode::Include,
                31253,
                "cannot include '{path}' in an exclusion"
            );
        } else {
            ensure!(
                *self.mode.get_or_insert(Mode::Exclude) == Mode::Exclude,
                31254,
                "cannot exclude '{path}' in an inclusion"
            );
        }
        Ok(())
    }

    fn compute(&mut self, path: &Path, expr: Expr, code: i32) -> Result<()> {
        self.tree.insert_projected(path, Node::Computed(expr))?;
        ensure!(
            *self.mode.get_or_insert(Mode::Include) == Mode::Include,
            code,
            "cannot compute '{path}' in an exclusion"
        );
        Ok(())
    }
}
