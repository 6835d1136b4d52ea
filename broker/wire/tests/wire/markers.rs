//! The control batches that end transactions.

use daybook_wire::{Batch, BatchBuilder, Marker, Outcome};

use crate::samples::RULES;

#[test]
fn a_marker_is_laid_out_as_consumers_expect_and_no_producer_may_send_one() {
    for (outcome, kind) in [(Outcome::Abort, 0), (Outcome::Commit, 1)] {
        let marker = Marker { producer_id: 7, producer_epoch: 3, coordinator_epoch: 258, outcome };
        let batch = marker.to_batch(1000);
        assert!(batch.is_control() && batch.is_transactional());
        assert_eq!((batch.base_sequence(), batch.size()), (-1, 78));
        let records = batch.records().unwrap();
        let record = records.iter().next().unwrap().unwrap();
        assert_eq!((record.key, record.value), (Some(&[0, 0, 0, kind][..]), Some(&[0, 0, 0, 0, 1, 2][..])));

        assert_eq!(batch.marker(), Ok(Some(marker)));
        assert!(!batch.emptied().is_control() && !batch.emptied().is_transactional());
        assert!(Batch::validate(batch.to_bytes(), &RULES, 1000).is_err());
    }
}

#[test]
fn a_transactional_batch_is_known_by_its_header_and_is_no_marker() {
    let builder = BatchBuilder::new().producer(7, 3, 0).record(0, None, None);
    let (plain, transactional) = (builder.clone().build(), builder.transactional().build());
    assert_eq!(transactional.marker(), Ok(None));
    let sent = [plain.to_bytes(), transactional.to_bytes(), transactional.to_bytes().slice(..60)];
    assert_eq!(sent.map(|sent| Batch::transactional_producer(&sent)), [None, Some((7, 3)), None]);
}
