//! ACLs as one word: `read,write:topic:orders`, `read:group:shop.*` or `describe:cluster`.

use std::fmt;
use std::str::FromStr;

use daybook_admin::{Acl, Effect, Operation, Resource};

const OPERATIONS: [(&str, Operation); 14] = [
    ("all", Operation::All),
    ("read", Operation::Read),
    ("write", Operation::Write),
    ("create", Operation::Create),
    ("delete", Operation::Delete),
    ("alter", Operation::Alter),
    ("describe", Operation::Describe),
    ("cluster-action", Operation::ClusterAction),
    ("describe-configs", Operation::DescribeConfigs),
    ("alter-configs", Operation::AlterConfigs),
    ("idempotent-write", Operation::IdempotentWrite),
    ("create-tokens", Operation::CreateTokens),
    ("describe-tokens", Operation::DescribeTokens),
    ("two-phase-commit", Operation::TwoPhaseCommit),
];
const RESOURCES: [(&str, Resource); 6] = [
    ("topic", Resource::Topic),
    ("group", Resource::Group),
    ("transactional-id", Resource::TransactionalId),
    ("cluster", Resource::Cluster),
    ("delegation-token", Resource::DelegationToken),
    ("user", Resource::User),
];

/// An ACL but for its effect and its host.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    operations: Vec<Operation>,
    resource: Resource,
    name: Option<String>,
    prefix: Option<String>,
}

impl Rule {
    pub(super) fn of(acl: &Acl) -> Self {
        let Acl { operations, resource, name, prefix, .. } = acl.clone();
        Self { operations, resource, name, prefix }
    }

    /// One for each operation, as the API lists them.
    pub(super) fn acls(&self, effect: Effect, host: &Option<String>) -> impl Iterator<Item = Acl> {
        self.operations.iter().map(move |&operation| Acl {
            resource: self.resource,
            name: self.name.clone(),
            prefix: self.prefix.clone(),
            operations: vec![operation],
            effect,
            host: host.clone(),
        })
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "expected OPERATIONS:RESOURCE:NAME, such as read,write:topic:orders, or OPERATIONS:cluster";
        let (operations, rest) = text.split_once(':').ok_or(expected)?;
        // A group's name may have colons of its own.
        let (resource, name) = rest.split_once(':').unwrap_or((rest, ""));
        let operations = operations.split(',').map(|word| find(&OPERATIONS, word)).collect::<Result<_, _>>()?;
        let resource = find(&RESOURCES, resource)?;
        let (name, prefix) = match (resource == Resource::Cluster, name.strip_suffix('*')) {
            (is_cluster, _) if is_cluster != name.is_empty() => return Err(expected.into()),
            (true, _) => (None, None),
            (false, None | Some("")) => (Some(name.into()), None),
            (false, Some(prefix)) => (None, Some(prefix.into())),
        };
        Ok(Self { operations, resource, name, prefix })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operations: Vec<_> = self.operations.iter().map(|operation| word(&OPERATIONS, operation)).collect();
        write!(f, "{}:{}", operations.join(","), word(&RESOURCES, &self.resource))?;
        match (&self.name, &self.prefix) {
            // Other tools can make such an ACL, and it must not pass for a prefix.
            (Some(name), _) if name.len() > 1 && name.ends_with('*') => write!(f, ":{name} (the * is literal)"),
            (Some(name), _) => write!(f, ":{name}"),
            (_, Some(prefix)) => write!(f, ":{prefix}*"),
            (None, None) => Ok(()),
        }
    }
}

/// Kafka's spellings are taken too: `DescribeConfigs` and `DESCRIBE_CONFIGS`.
fn find<T: Copy>(words: &[(&str, T)], text: &str) -> Result<T, String> {
    let bare = |word: &str| word.trim().replace(['-', '_'], "").to_lowercase();
    words.iter().find(|(word, _)| bare(word) == bare(text)).map(|(_, value)| *value).ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
        format!("{text:?} is none of {}", words.join(", "))
    })
}

fn word<T: PartialEq>(words: &[(&'static str, T)], value: &T) -> &'static str {
    words.iter().find(|(_, each)| each == value).map_or("?", |(word, _)| word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_shown_as_it_is_typed() {
        for text in ["read,write:topic:orders", "read:group:a:b.*", "all:transactional-id:*", "alter-configs:cluster"] {
            assert_eq!(text.parse::<Rule>().unwrap().to_string(), text);
        }
        assert_eq!("DESCRIBE_CONFIGS, Read:Topic:t".parse::<Rule>(), "describe-configs,read:topic:t".parse());
    }

    #[test]
    fn a_missing_name_never_means_all() {
        for text in ["read", "read:topic", "read:topic:", "read:cluster:x", ":topic:t", "read:topics:t"] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}
