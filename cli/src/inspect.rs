//! `daybook inspect`.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use daybook_bookie::{EntryRun, InspectedBookie, Inspection, RealDisk};

use crate::failure::Failure;
use crate::progress::Progress;
use crate::terminal::{OutputFlags, table};

#[derive(Args)]
pub(crate) struct InspectFlags {
    /// A --data-dir, or a journal, ledger or index directory. Give several if the bookie's directories lie apart
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
}

pub(crate) fn run(flags: &InspectFlags) -> Result<(), Failure> {
    let progress = Progress::bar("Verifying files");
    let inspection = daybook_bookie::inspect(&RealDisk, &flags.directories, |done, total| progress.set(done, total));
    drop(progress);
    let inspection = inspection.map_err(Failure::failed)?;
    flags.output.show(&inspection, &lines(&inspection))?;
    if inspection.damage.is_empty() {
        return Ok(());
    }
    Err(Failure::failed("damage was found. Start the bookie, and its scrub mends what other bookies can supply"))
}

fn lines(inspection: &Inspection) -> Vec<String> {
    let directories = inspection.directories.iter();
    let rows = directories.map(|it| [it.path.display().to_string(), it.cluster.clone(), it.bookie.to_string()]);
    let mut lines = table(["DIRECTORY", "CLUSTER", "BOOKIE"], rows);
    for bookie in &inspection.bookies {
        lines.push(String::new());
        lines.extend(holdings(bookie));
    }
    lines.push(String::new());
    for damage in &inspection.damage {
        lines.push(format!("Damaged: {}: {}", damage.path.display(), damage.problem));
        lines.extend(damage.entries.iter().map(|EntryRun { ledger, first, last }| match first == last {
            true => format!("  ledger {ledger}, entry {first}"),
            false => format!("  ledger {ledger}, entries {first} to {last}"),
        }));
    }
    if inspection.damage.is_empty() {
        lines.push("No damage was found.".into());
    }
    lines
}

fn holdings(bookie: &InspectedBookie) -> Vec<String> {
    let InspectedBookie { id, files, bytes, ledgers, .. } = bookie;
    let (kind, size) = (if bookie.former { "Former id" } else { "Bookie" }, ByteSize(*bytes));
    let mut lines = vec![format!("{kind} {id}: ledgers {}, files {files}, {size}", ledgers.len())];
    if !bookie.whole && !bookie.former {
        lines
            .push("Not all of its journals and ledger directories were read, so a missing file goes unnoticed.".into());
    }
    let fenced = |fenced: Option<bool>| fenced.map_or("unknown", |fenced| if fenced { "yes" } else { "no" }).into();
    if !ledgers.is_empty() {
        let rows =
            ledgers.iter().map(|ledger| [ledger.id.to_string(), ledger.entries.to_string(), fenced(ledger.fenced)]);
        lines.extend(table(["LEDGER", "ENTRIES", "FENCED"], rows));
    }
    lines
}
