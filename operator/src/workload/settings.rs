//! A resource's `config`, checked as its servers will check it, so that a mistake reaches no pod.

use std::collections::BTreeMap;

use daybook_settings::Errors;

use crate::resources::Config;

pub(crate) type Settings = BTreeMap<String, String>;

#[rustfmt::skip]
const CERTIFICATES: (&[&str], &str) = (
    &["cluster.tls.ca", "cluster.tls.cert", "cluster.tls.key", "https.tls.cert", "https.tls.key",
        "metadata.tls.ca", "metadata.tls.cert", "metadata.tls.key"],
    "Remove it. For an etcd of your own, use the Bookie's spec.etcd.tls",
);

/// `check` gives a line for each key that has no effect. `reserved` pairs the operator's keys with what to do instead.
pub(crate) fn checked(
    config: &Config,
    reserved: &[(&[&str], &str)],
    check: impl FnOnce(&Settings) -> Result<Vec<String>, Errors>,
) -> Result<Settings, String> {
    for (keys, instead) in reserved.iter().chain([&CERTIFICATES]) {
        if let Some(key) = config.keys().find(|key| keys.contains(&without_listener(key))) {
            return Err(format!("spec.config: the operator sets {key}. {instead}."));
        }
    }
    let settings = config.iter().map(|(key, value)| (key.clone(), value.to_string())).collect();
    match check(&settings).map_err(|errors| errors.to_string().replace('\n', " "))?.first() {
        Some(idle) => Err(format!("{}. Remove it.", idle.trim_end_matches('.'))),
        None => Ok(settings),
    }
}

fn without_listener(key: &str) -> &str {
    key.strip_prefix("listener.name.").and_then(|rest| rest.split_once('.')).map_or(key, |(_, key)| key)
}

pub(crate) fn flags(settings: &Settings) -> impl Iterator<Item = String> {
    // Kubernetes expands `$(NAME)` in an argument, and reads `$$` as `$`.
    settings.iter().map(|(key, value)| format!("--set={key}={}", value.replace('$', "$$")))
}
