//! The names of log files, which alone are enough to put the files in order.

use std::fmt;

use daybook_ledger::LedgerId;

/// A journal is known by the random id of its directory, whatever path that has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JournalId(pub(crate) u64);

/// Counts the files that one journal has written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sequence(pub(crate) u64);

/// Random for each file, and repeated in each of its groups, so that no payload can pass for a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Salt(pub(crate) u64);

impl Salt {
    /// For a file that replaces this one. It is the greater, so names tell which is newer. The step is small, so that it
    /// all but never wraps, and if it does a crash only costs the rewrite.
    pub(crate) fn later(self, random: &mut fastrand::Rng) -> Self {
        Self(self.0.wrapping_add(random.u32(1..).into()))
    }
}

/// Consecutive journal files, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) first: Sequence,
    pub(crate) last: Sequence,
}

impl Span {
    pub(crate) fn only(sequence: Sequence) -> Self {
        Self { first: sequence, last: sequence }
    }

    /// The least span that covers both.
    pub(crate) fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LogName {
    pub(crate) journal: JournalId,
    /// The file holds all that was live, when it was made, in these files of the journal.
    pub(crate) span: Span,
    /// If so, it holds that only of this ledger, and files with the same span hold the others.
    pub(crate) ledger: Option<LedgerId>,
    pub(crate) salt: Salt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileKind {
    /// In a ledger directory.
    Log,
    /// Still in its journal directory.
    Journal,
    Index,
}

impl FileKind {
    fn extension(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Journal => "journal",
            Self::Index => "index",
        }
    }
}

impl LogName {
    /// The journal file after this one.
    pub(crate) fn successor(self, salt: Salt) -> Self {
        Self { journal: self.journal, span: Span::only(Sequence(self.span.last.0 + 1)), ledger: None, salt }
    }

    pub(crate) fn may_hold(self, ledger: LedgerId) -> bool {
        self.ledger.is_none_or(|only| only == ledger)
    }

    pub(crate) fn file(self, kind: FileKind) -> String {
        format!("{self}.{}", kind.extension())
    }

    pub(crate) fn parse(file: &str) -> Option<(Self, FileKind)> {
        let mut numbers = file.split(['-', '.']).map_while(|number| u64::from_str_radix(number, 16).ok());
        let journal = JournalId(numbers.next()?);
        let span = Span { first: Sequence(numbers.next()?), last: Sequence(numbers.next()?) };
        let name = Self { journal, span, salt: Salt(numbers.next()?), ledger: numbers.next().map(LedgerId) };
        let kind =
            [FileKind::Log, FileKind::Journal, FileKind::Index].into_iter().find(|kind| name.file(*kind) == file);
        Some((name, kind?))
    }
}

impl fmt::Display for LogName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:010x}-{:010x}-{:016x}", self.journal.0, self.span.first.0, self.span.last.0, self.salt.0)?;
        self.ledger.map_or(Ok(()), |ledger| write!(f, "-{:016x}", ledger.0))
    }
}
