//! Keeping what was made from files up to date with them.
//!
//! One thread reads every file anew and compares the bytes. That sees a change however it was made, by a write, a rename
//! or a swapped link, and no handshake ever waits for a disk.

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once, Weak};
use std::thread;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use x509_parser::time::ASN1Time;

use crate::error::Error;
use crate::metrics;
use crate::pem::{Pem, parsed};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A certificate and its key are seldom replaced in one instant, so a fault is reported once it has been seen this often.
const POLLS_TO_WARN: u64 = 3;

static WATCHED: Mutex<Vec<Weak<dyn Watched>>> = Mutex::new(Vec::new());

pub(crate) trait Contents: Send + Sync + Sized + 'static {
    fn parse(files: &[Pem]) -> Result<Self, Error>;

    /// Those of the first file.
    fn certificates(&self) -> &[CertificateDer<'static>];
}

pub(crate) struct Live<T> {
    paths: Vec<PathBuf>,
    current: Mutex<Arc<T>>,
    seen: Mutex<Seen>,
}

struct Seen {
    /// What `current` was made from.
    files: Vec<Pem>,
    /// What is wrong with the files now, and for how many polls it has been.
    fault: Option<(String, u64)>,
}

trait Watched: Any + Send + Sync {
    fn poll(&self);
}

impl<T: Contents> Live<T> {
    /// Users of the same files share one, so that they change together and a fault is reported once.
    pub(crate) fn open(paths: Vec<PathBuf>) -> Result<Arc<Self>, Error> {
        let same = |other: Arc<dyn Watched>| Arc::downcast::<Self>(other).ok().filter(|other| other.paths == paths);
        if let Some(live) = watched().into_iter().find_map(same) {
            return Ok(live);
        }
        let files = read(&paths)?;
        let current = Mutex::new(Arc::new(T::parse(&files)?));
        let live = Arc::new(Self { paths, current, seen: Mutex::new(Seen { files, fault: None }) });
        live.report_expiry();
        // A pipe can be read only once.
        if live.paths.iter().all(|path| path.is_file()) {
            watch(Arc::<Self>::downgrade(&live));
        }
        Ok(live)
    }

    pub(crate) fn get(&self) -> Arc<T> {
        self.current.lock().unwrap().clone()
    }

    fn reload(&self, in_use: &mut Vec<Pem>) -> Result<(), Error> {
        let files = read(&self.paths)?;
        if files != *in_use {
            let contents = Arc::new(T::parse(&files)?);
            *self.current.lock().unwrap() = contents;
            *in_use = files;
            self.report_expiry();
            tracing::info!(file = ?self.paths[0], "reloaded certificates");
        }
        Ok(())
    }

    /// An expired certificate is used all the same: a server that is up can take in its renewal.
    fn report_expiry(&self) {
        let (contents, file) = (self.get(), &self.paths[0]);
        let ends = contents.certificates().iter().map(|certificate| parsed(certificate).validity().not_after);
        let expiry = ends.min().expect("a file has a certificate");
        metrics::EXPIRY.with_label_values(&[file.to_string_lossy()]).set(expiry.timestamp());
        if expiry < ASN1Time::now() {
            tracing::warn!(?file, %expiry, "a certificate has expired. Replace it: that needs no restart");
        }
    }
}

impl<T: Contents> Watched for Live<T> {
    fn poll(&self) {
        let seen = &mut *self.seen.lock().unwrap();
        let before = seen.fault.take();
        if let Err(error) = self.reload(&mut seen.files) {
            let fault = error.to_string();
            let polls = before.filter(|(before, _)| *before == fault).map_or(1, |(_, polls)| polls + 1);
            if polls == POLLS_TO_WARN {
                tracing::warn!("{fault}. What it held before stays in use");
            }
            seen.fault = Some((fault, polls));
        }
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Pem>, Error> {
    paths.iter().map(|path| Pem::read(path)).collect()
}

fn watch(live: Weak<dyn Watched>) {
    static POLLER: Once = Once::new();
    WATCHED.lock().unwrap().push(live);
    POLLER.call_once(|| {
        let poll = || {
            loop {
                thread::sleep(POLL_INTERVAL);
                watched().iter().for_each(|live| live.poll());
            }
        };
        thread::Builder::new().name("certificates".into()).spawn(poll).expect("a thread can be started");
    });
}

fn watched() -> Vec<Arc<dyn Watched>> {
    let mut watched = WATCHED.lock().unwrap();
    watched.retain(|live| live.strong_count() > 0);
    watched.iter().filter_map(Weak::upgrade).collect()
}
