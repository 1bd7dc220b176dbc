//! Lets a query be stopped in the middle of an expression, which may loop for hours over one document.

use std::cell::RefCell;

use aggrow_document::Result;

type Check = Box<dyn Fn() -> Result<()>>;

thread_local! {
    static CHECK: RefCell<Option<Check>> = const { RefCell::new(None) };
}

/// While it lives, this thread's expressions fail as soon as its check does.
pub struct Watch {
    outer: Option<Check>,
}

impl Watch {
    pub fn new(check: impl Fn() -> Result<()> + 'static) -> Self {
        Self { outer: CHECK.replace(Some(Box::new(check))) }
    }

    pub(super) fn check() -> Result<()> {
        CHECK.with_borrow(|check| check.as_ref().map_or(Ok(()), |check| check()))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        CHECK.set(self.outer.take());
    }
}
