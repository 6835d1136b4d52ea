//! What a Broker lets one namespace name.

use kube::ResourceExt;

use crate::resources::{AllowedNamespace, Broker};

#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    broker: &'a Broker,
    namespace: &'a str,
    allowed: Option<&'a AllowedNamespace>,
}

impl<'a> Bounds<'a> {
    pub(crate) fn of(broker: &'a Broker, namespace: &'a str) -> Self {
        let allowed = broker.spec.allowed_namespaces.iter().find(|allowed| allowed.name == namespace);
        Self { broker, namespace, allowed }
    }

    /// Whether this is the Broker's own namespace, which may name anything.
    pub(crate) fn is_home(self) -> bool {
        self.broker.metadata.namespace.as_deref() == Some(self.namespace)
    }

    /// Whether the namespace may have this name, and so every name that starts with it.
    pub(crate) fn owns(self, name: &str) -> bool {
        self.is_home() || self.allowed.is_some_and(|allowed| starts_with_any(name, &allowed.prefixes))
    }

    /// Whether it may read the topic of this name, and so every topic whose name starts with it.
    pub(crate) fn reads(self, topic: &str) -> bool {
        self.owns(topic) || self.allowed.is_some_and(|allowed| starts_with_any(topic, &allowed.read_prefixes))
    }

    /// Tells a person why the namespace may not have this one of its `things`, such as "topics".
    pub(crate) fn check(self, things: &str, name: &str) -> Result<(), String> {
        if self.owns(name) {
            return Ok(());
        }
        let (broker, namespace) = (self.the_broker(), self.namespace);
        Err(match self.allowed {
            None => {
                format!("{broker} takes no {things} from the namespace {namespace}. Add it to allowedNamespaces there.")
            }
            Some(AllowedNamespace { prefixes, .. }) => format!(
                "{broker} lets this namespace have only {things} that start with one of {prefixes:?}. Use such a name."
            ),
        })
    }

    /// A sentence on what the namespace's ACLs may cover.
    pub(crate) fn describe_rights(self) -> String {
        let (own, read) = self.allowed.map_or((&[][..], &[][..]), |it| (&it.prefixes, &it.read_prefixes));
        let read = if read.is_empty() { String::new() } else { format!(", and to read topics under {read:?}") };
        format!("{} lets this namespace give rights only on names under {own:?}{read}.", self.the_broker())
    }

    fn the_broker(self) -> String {
        format!("The Broker {}/{}", self.broker.namespace().unwrap_or_default(), self.broker.name_any())
    }
}

fn starts_with_any(name: &str, prefixes: &[String]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
