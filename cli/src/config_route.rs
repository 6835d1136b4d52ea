//! What `/api/v1/config` says. It is the same for every server, and only here are all of a process's settings known.

use std::collections::BTreeMap;

use daybook_admin::{Config, Setting, SettingSource};
use daybook_settings::{Source, Value, Values};

pub(crate) fn config(values: &Values) -> Config {
    let for_all = values.names().map(|name| setting(name.into(), values.get(name), values.source(name)));
    let for_one = values.of_listeners().iter().map(|own| setting(own.name(), Some(&own.value), &own.source));
    // Of two for one listener, the later stands.
    let by_name: BTreeMap<_, _> = for_all.chain(for_one).map(|it| (it.name.clone(), it)).collect();
    Config { settings: by_name.into_values().collect() }
}

fn setting(name: String, value: Option<&Value>, source: &Source) -> Setting {
    let source = match source {
        Source::Default => SettingSource::Default,
        Source::File { .. } | Source::Field(_) => SettingSource::File,
        Source::Environment(_) => SettingSource::Environment,
        Source::Flag(_) => SettingSource::Flag,
    };
    Setting { name, value: value.map(Value::to_string), source }
}
