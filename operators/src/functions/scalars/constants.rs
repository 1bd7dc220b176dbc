//! Combines the constant operands of a call ahead of time where MongoDB does, which is also when their errors come.

use aggrow_document::Result;

use crate::expression::{Context, Expr};

/// For an operator whose operands must be combined from the left.
pub fn fold_leading(name: &str, operands: &mut Vec<Expr>, context: &Context) -> Result<()> {
    if let Some(count @ 2..) = operands.iter().position(|operand| !is_constant(operand)) {
        let folded = fold(name, &operands[..count], context)?;
        operands.splice(..count, [folded]);
    }
    Ok(())
}

/// For an associative operator, which also takes in the operands of nested calls to itself.
pub fn fold_adjacent(name: &str, operands: &mut Vec<Expr>, context: &Context) -> Result<()> {
    if operands.iter().all(is_constant) {
        return Ok(());
    }
    let flat = flatten(name, operands);
    for run in flat.chunk_by(|a, b| is_constant(a) && is_constant(b)) {
        operands.push(if let [only] = run { only.clone() } else { fold(name, run, context)? });
    }
    Ok(())
}

/// For an operator that is also commutative, whose constants go last.
pub fn gather_constants(name: &str, operands: &mut Vec<Expr>, context: &Context) -> Result<()> {
    *operands = flatten(name, operands);
    operands.sort_by_key(is_constant);
    fold_adjacent(name, operands, context)
}

fn flatten(name: &str, operands: &mut Vec<Expr>) -> Vec<Expr> {
    let open = |operand: Expr| match operand.as_call() {
        Some((inner, operands)) if inner == name => operands.to_vec(),
        _ => vec![operand],
    };
    operands.drain(..).flat_map(open).collect()
}

fn is_constant(operand: &Expr) -> bool {
    operand.as_constant().is_some()
}

fn fold(name: &str, constants: &[Expr], context: &Context) -> Result<Expr> {
    Expr::call_of(name, constants.to_vec(), context)
}
