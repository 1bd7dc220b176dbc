//! Tells a disagreement from a case whose answer MongoDB does not define.

use aggrow::Result;

use super::{Case, shrink, ties};
use crate::answer::Answers;
use crate::mongod::Way;
use crate::pair::Pair;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    SameDocuments,
    SameError,
    /// mongod died or took too long.
    NoAnswer,
    /// mongod differs from itself, and aggrow gives the answer that it gives in this way.
    As(Way),
    /// There are several errors to raise, and each engine came to another first.
    OtherError,
    /// mongod raises an error in work that no result depends on. aggrow raises it too in a part of the case.
    SkippedError,
    /// Each engine chose another of some equal values.
    OtherTie,
    Disagreement,
}

/// A verdict, and the case that it was reached on.
pub struct Finding {
    pub verdict: Verdict,
    pub case: Case,
    pub answers: Answers,
}

fn ask(pair: &mut Pair, case: &Case) -> Result<Option<Answers>> {
    case.load(pair)?;
    pair.ask(&case.request)
}

/// Gives nothing if mongod has no answer.
pub fn judge(pair: &mut Pair, case: Case) -> Result<Option<Finding>> {
    let Some(answers) = ask(pair, &case)? else { return Ok(None) };
    let verdict = match answers.difference(&case.request) {
        None if answers.ours.is_ok() => Verdict::SameDocuments,
        None => Verdict::SameError,
        Some(_) => {
            pair.agrees_in(&Way::OTHERS, &case.request, &answers.ours)?.map_or(Verdict::Disagreement, Verdict::As)
        }
    };
    let finding = Finding { verdict, case, answers };
    if verdict == Verdict::Disagreement { narrow(pair, finding).map(Some) } else { Ok(Some(finding)) }
}

/// Shrinks a disagreement until a part of it explains it, or nothing more can go.
fn narrow(pair: &mut Pair, mut least: Finding) -> Result<Finding> {
    let codes @ [theirs, ours] = least.answers.codes();
    let fails_stage_by_stage = matches!(pair.ask_mongod(Way::StageByStage, &least.case.request)?, Some(Err(_)));
    // Going on from the step that last worked, and not from the first, keeps the number of tries about linear.
    let (mut steps, mut next, mut failures) = (shrink::steps(&least.case), 0, 0);
    while failures < steps.len() {
        next %= steps.len();
        if let Some(case) = steps[next].apply(&least.case, pair)?
            && let Some(answers) = ask(pair, &case)?
        {
            // With one of mongod's errors gone, yet another may stand before aggrow's.
            let fails_otherwise =
                theirs.is_some() && matches!(answers.codes(), [Some(_), now @ Some(_)] if now == ours);
            match (theirs, ours) {
                (Some(_), Some(_)) if answers.codes()[0] == ours => return Ok(least.judged(Verdict::OtherError)),
                (Some(_), None) if answers.codes() == [theirs; 2] => return Ok(least.judged(Verdict::SkippedError)),
                _ if answers.codes() != codes && !fails_otherwise || answers.difference(&case.request).is_none() => {}
                _ if pair.agrees_in(&[Way::StageByStage], &case.request, &answers.ours)?.is_none() => {
                    (steps, failures) = (shrink::steps(&case), 0);
                    least = Finding { case, answers, ..least };
                    continue;
                }
                // Without its optimizer mongod fails on the whole, and with aggrow's error on this part.
                (None, Some(_)) if fails_stage_by_stage => return Ok(least.judged(Verdict::OtherError)),
                _ => {}
            }
        }
        (next, failures) = (next + 1, failures + 1);
    }
    let Finding { case, answers, .. } = &least;
    case.load(pair)?;
    let verdict = match pair.agrees_in(&Way::OTHERS, &case.request, &answers.ours)? {
        Some(way) => Verdict::As(way),
        None if ties::explain(&case.request, answers) => Verdict::OtherTie,
        None => Verdict::Disagreement,
    };
    Ok(least.judged(verdict))
}

impl Finding {
    fn judged(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }
}
