//! What the suite is told about its cluster. Nothing has a default, so that it never meets a cluster by accident.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

pub(crate) static ENVIRONMENT: LazyLock<Environment> =
    LazyLock::new(|| Environment::read().unwrap_or_else(|reason| panic!("{reason}. See docs/testing.md.")));

pub(crate) struct Environment {
    pub(crate) kubeconfig: PathBuf,
    pub(crate) image: String,
    pub(crate) etcd_image: String,
    pub(crate) kcat_image: String,
    /// Shell commands, which find the node's name in `NODE`.
    pub(crate) stop_node: String,
    pub(crate) start_node: String,
}

impl Environment {
    fn read() -> Result<Self, String> {
        let kubeconfig = variable("TEST_KUBECONFIG")?;
        Ok(Self {
            kubeconfig: fs::canonicalize(&kubeconfig).map_err(|error| format!("{kubeconfig}: {error}"))?,
            image: variable("TEST_IMAGE")?,
            etcd_image: variable("TEST_ETCD_IMAGE")?,
            kcat_image: variable("TEST_KCAT_IMAGE")?,
            stop_node: variable("TEST_STOP_NODE")?,
            start_node: variable("TEST_START_NODE")?,
        })
    }

    /// Another build of `image`. Only a roll from one to the other needs it.
    pub(crate) fn other_image(&self) -> String {
        variable("TEST_OTHER_IMAGE").unwrap_or_else(|reason| panic!("{reason}. See docs/testing.md."))
    }
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).ok().filter(|value| !value.is_empty()).ok_or(format!("{name} is not set"))
}
