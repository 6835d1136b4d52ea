//! What a bookie makes of its settings.

use std::path::{Path, PathBuf};

use daybook_settings::bookie::disk_thresholds;
use daybook_settings::{Error, Values};

use crate::Config;

impl Config {
    /// `values` covers the bookie's keys. Relative directories lie under `data_dir`.
    pub fn from_settings(
        values: &Values,
        listen: &str,
        data_dir: &Path,
        memory_limit: Option<u64>,
    ) -> Result<Self, Error> {
        let directories = |name| {
            let paths: Vec<PathBuf> = values.list(name).map(|path| data_dir.join(path)).collect();
            match paths.iter().enumerate().find(|(index, path)| paths[..*index].contains(path)) {
                Some((_, twice)) => Err(values.invalid(name, format!("it names {} twice", twice.display()))),
                None if paths.is_empty() => Err(values.invalid(name, "expected at least one directory")),
                None => Ok(paths),
            }
        };
        let (warning_usage, full_usage) = disk_thresholds(values)?;
        let mut config = Self {
            journal_directories: directories("journalDirectories")?,
            ledger_directories: directories("ledgerDirectories")?,
            index_directories: directories("indexDirectories")?,
            flush_interval: values.duration("flushInterval"),
            warning_usage,
            full_usage,
            read_only_mode: values.flag("readOnlyModeEnabled"),
            file_per_ledger: values.flag("entryLogPerLedgerEnabled"),
            lost_delay: values.duration("lostBookieRecoveryDelay"),
            repair_bytes_per_second: values.number("replicationRateByBytes"),
            scrub_period: values.duration("localScrubPeriod"),
            ..Self::new(listen, data_dir)
        };
        config.queue_bytes *= config.journal_directories.len();
        if let Some(limit) = memory_limit {
            let sixteenth = (limit / 16) as usize;
            config.index_cache_bytes = sixteenth;
            // These only shrink: a longer queue would add delay, and no throughput.
            config.queue_bytes = config.queue_bytes.min(sixteenth);
            config.read_bytes = config.read_bytes.min(2 * sixteenth);
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use daybook_settings::bookie::BOOKIE_TABLE;
    use daybook_settings::{Given, Source};

    use super::*;

    fn config(assignments: &[&str], memory_limit: Option<u64>) -> Result<Config, String> {
        let given = assignments.iter().map(|text| Given::assignment(text, Source::Flag("--set".into())).unwrap());
        let values = Values::resolve(&[&BOOKIE_TABLE], given).map_err(|errors| errors.to_string())?;
        Config::from_settings(&values, "host:1", Path::new("/data"), memory_limit).map_err(|error| error.to_string())
    }

    #[test]
    fn the_table_and_the_config_agree_on_the_defaults() {
        assert_eq!(config(&[], None), Ok(Config::new("host:1", Path::new("/data"))));
    }

    #[test]
    fn relative_directories_lie_under_the_data_directory() {
        let config = config(&["journalDirectories=a, /nvme/b"], None).unwrap();
        assert_eq!(config.journal_directories, [Path::new("/data/a"), Path::new("/nvme/b")]);
    }

    #[test]
    fn caches_and_queues_take_a_quarter_of_the_memory_limit_at_most() {
        for limit in [128 << 20, 4 << 30] {
            let config = config(&[], Some(limit)).unwrap();
            assert_eq!(config.index_cache_bytes as u64, limit / 16);
            assert!((config.index_cache_bytes + config.queue_bytes + config.read_bytes) as u64 <= limit / 4);
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_refused() {
        for (assignment, expected) in [
            ("diskUsageThreshold=95", "above 0 and below 1"),
            ("diskUsageWarnThreshold=NaN", "above 0 and below 1"),
            ("diskUsageThreshold=0.8", "diskUsageWarnThreshold (0.9) must not be above diskUsageThreshold (0.8)"),
            ("diskUsageWarnThreshold=0.96", "must not be above diskUsageThreshold (0.95)"),
            ("journalDirectory=a", "Did you mean journalDirectories?"),
            ("ledgerDirectories=a,/data/a/", "twice"),
            ("indexDirectories=", "at least one"),
        ] {
            let message = config(&[assignment], None).unwrap_err();
            assert!(message.contains(expected), "{assignment}: {message}");
        }
    }
}
