//! The store is never restored here, so no bookie may take it for one that has been.

use crate::random::truth::Event;

pub(super) fn check(event: &Event<'_>) {
    if let Event::EraChanged(era) = event {
        assert_eq!(era.frozen, None, "the era is frozen");
    }
}
