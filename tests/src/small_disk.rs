//! A filesystem that is really small: a tmpfs in a mount namespace of its own, which ends with the test.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::Process;

/// The sleep holds the namespace, and not for ever, in case the test is killed.
const SCRIPT: &str = r#"mount -t tmpfs -o "size=$1" tmpfs "$2" && echo mounted && exec sleep 3600"#;

pub struct SmallDisk {
    path: PathBuf,
    _namespace: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    /// Needs Linux, and either root or leave to make a user namespace.
    #[track_caller]
    pub fn new(bytes: u64) -> Self {
        let mount_point = tempfile::tempdir().unwrap();
        let mut unshare = Command::new("unshare");
        unshare.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
        unshare.args(["--mount", "sh", "-c", SCRIPT, "sh", &bytes.to_string()]).arg(mount_point.path());
        let mut namespace = Process::spawn(&mut unshare);
        namespace.wait_for_line(|line| line == "mounted");
        let path = format!("/proc/{}/root{}", namespace.id(), mount_point.path().display()).into();
        Self { path, _namespace: namespace, _mount_point: mount_point }
    }

    /// Leads into the namespace, from any process of this user.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes all that is free but for `left` bytes, as another program might.
    pub fn fill(&self, left: u64) {
        let mut filler = File::options().create(true).append(true).open(self.path.join("filler")).unwrap();
        while rustix::fs::fstatvfs(&filler).map(|usage| usage.f_bavail * usage.f_frsize).unwrap() > left {
            // Another may have taken the last block meanwhile.
            if let Err(error) = filler.write_all(&[0; 4096]) {
                assert_eq!(error.kind(), ErrorKind::StorageFull);
            }
        }
    }
}
