//! The Secret beside a `User`. Each key is named as the clients' setting, and holds just its value.

use std::collections::BTreeMap;

use daybook_admin::Password;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::COMPONENT;
use crate::pki::{self, Identity};
use crate::resources::{AuthenticationType, COMPONENT_LABEL, Listener, NAME_LABEL, User};
use crate::tenancy::Claim;

pub(super) const MECHANISM: &str = "SCRAM-SHA-512";
pub(super) const PASSWORD_KEY: &str = "password";

pub(super) enum Credential {
    Password(Password),
    Certificate(Identity),
}

pub(super) struct Endpoint<'a> {
    pub(super) listener: &'a Listener,
    pub(super) bootstrap: &'a str,
    /// `None` without TLS, and for a certificate that clients trust already.
    pub(super) ca: Option<&'a str>,
}

/// The labels and annotations that others have put on the `live` one stay.
pub(super) fn build(resource: &User, endpoint: &Endpoint, credential: &Credential, live: Option<&Secret>) -> Secret {
    let new = || Secret {
        metadata: metadata(resource.own_namespace(), resource.secret_name(), &resource.name_any()),
        ..Secret::default()
    };
    let data = keys(resource.user_name(), endpoint, credential).into_iter();
    let data = data.map(|(key, value)| (key.into(), ByteString(value.into_bytes()))).collect();
    Secret { data: Some(data), ..live.cloned().unwrap_or_else(new) }
}

/// With no owner, so that it outlives its resource.
pub(super) fn metadata(namespace: &str, name: String, resource: &str) -> ObjectMeta {
    let labels = [
        (COMPONENT_LABEL, COMPONENT),
        (NAME_LABEL, resource),
        ("app.kubernetes.io/name", "daybook"),
        ("app.kubernetes.io/component", COMPONENT),
        ("app.kubernetes.io/managed-by", "daybook-operator"),
    ];
    let labels = Some(labels.into_iter().map(|(label, value)| (label.into(), value.into())).collect());
    ObjectMeta { namespace: Some(namespace.into()), name: Some(name), labels, ..ObjectMeta::default() }
}

pub(super) fn is_ours(object: &impl ResourceExt, resource: &str) -> bool {
    let label = |label| object.labels().get(label).map(String::as_str);
    label(COMPONENT_LABEL) == Some(COMPONENT) && label(NAME_LABEL) == Some(resource)
}

/// A credential is there even while the listener asks for none, so that a pod that names its keys can start.
fn keys(name: &str, endpoint: &Endpoint, credential: &Credential) -> BTreeMap<&'static str, String> {
    let &Endpoint { listener, bootstrap, ca } = endpoint;
    let both = [("bootstrap.servers", bootstrap.into()), ("security.protocol", listener.protocol().into())];
    let (mut keys, mut properties) = (BTreeMap::from(both.clone()), Vec::from(both));
    keys.insert("username", name.into());
    let login = match credential {
        Credential::Password(Password(password)) => {
            let sasl = [("sasl.mechanism", MECHANISM.into()), ("sasl.jaas.config", jaas(name, password))];
            keys.insert(PASSWORD_KEY, password.clone());
            keys.extend(sasl.clone());
            Vec::from(sasl)
        }
        Credential::Certificate(Identity { cert, key }) => {
            keys.extend([(pki::CERT, cert.clone()), (pki::KEY, key.clone())]);
            vec![
                ("ssl.keystore.type", "PEM".into()),
                ("ssl.keystore.certificate.chain", cert.clone()),
                ("ssl.keystore.key", key.clone()),
            ]
        }
    };
    if listener.login() != AuthenticationType::None {
        properties.extend(login);
    }
    if let Some(ca) = ca {
        keys.insert(pki::CA, ca.into());
        // Inline, since a path would depend on where the Secret is mounted.
        properties.extend([("ssl.truststore.type", "PEM".into()), ("ssl.truststore.certificates", ca.into())]);
    }
    let lines = properties.iter().map(|(key, value)| format!("{key}={}\n", escaped(value)));
    keys.insert("client.properties", lines.collect());
    keys
}

fn jaas(name: &str, password: &str) -> String {
    let [name, password] = [name, password].map(|text| text.replace('\\', r"\\").replace('"', r#"\""#));
    format!(
        r#"org.apache.kafka.common.security.scram.ScramLoginModule required username="{name}" password="{password}";"#
    )
}

/// As the value of a Java property. All of it is ASCII, since Java reads a stream as Latin-1 and a reader as it likes.
fn escaped(value: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(b'\\') => r"\\".into(),
        Ok(b'\n') => r"\n".into(),
        Ok(printable @ b' '..=b'~') => char::from(printable).into(),
        _ => format!(r"\u{unit:04x}"),
    };
    value.encode_utf16().map(unit).collect()
}
