//! The file to which every client appends, checked as it grows.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use super::checker::Checker;

pub(super) struct History {
    writer: File,
    reader: BufReader<File>,
    /// As much of the next line as has been written.
    line: String,
    checker: Checker,
}

impl History {
    pub(super) fn create(path: &Path) -> Self {
        let writer = File::options().append(true).create_new(true).open(path).unwrap();
        let reader = BufReader::new(File::open(path).unwrap());
        Self { writer, reader, line: String::new(), checker: Checker::default() }
    }

    pub(super) fn remark(&mut self, text: &str) {
        // One write, so that no client's line falls inside it.
        self.writer.write_all(format!("# {text}\n").as_bytes()).unwrap();
    }

    /// Checks the new lines, and fails the test at the first violation.
    pub(super) fn follow(&mut self) -> &Checker {
        while self.reader.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            if let Err(violation) = self.checker.check(&self.line) {
                panic!("at line {} of the history: {violation:?}", self.checker.lines());
            }
            self.line.clear();
        }
        &self.checker
    }
}
