//! Where a broker listens, and what it tells clients and peers, worked out from the keys that bear on that.

use daybook_settings::{Address, Error, Values};

use super::{Machine, Role};

const DEFAULT_NAME: &str = "PLAINTEXT";
const DEFAULT_PORT: u16 = 9092;
const BINDING_KEYS: [&str; 3] = ["listeners", "port", "host.name"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Listener {
    /// In capitals.
    pub(crate) name: String,
    pub(crate) bind: Address,
    /// Never a wildcard. Port 0 stands for the port that was bound: see [`Address::or_port`].
    pub(crate) advertised: Address,
}

/// The listeners for clients: at least one.
pub(super) fn for_clients(values: &Values, role: &Role, machine: &Machine) -> Result<Vec<Listener>, Error> {
    let bound = match values.deciding(&BINDING_KEYS) {
        "listeners" => named_addresses(values, "listeners", (DEFAULT_NAME, DEFAULT_PORT))?,
        _ => vec![(DEFAULT_NAME.into(), host_and_port(values)?)],
    };
    if bound.is_empty() {
        return Err(values.invalid("listeners", "it has none for clients. Add one such as PLAINTEXT://:9092"));
    }
    let listener = |(name, bind): (String, Address)| {
        let advertised = match role {
            _ if !bind.is_wildcard() => bind.clone(),
            Role::Standalone => Address { host: "localhost".into(), port: bind.port },
            Role::Broker { .. } => Address { host: machine.host_name.clone(), port: bind.port },
        };
        Listener { name, bind, advertised }
    };
    let mut listeners: Vec<_> = bound.into_iter().map(listener).collect();
    advertise(values, &mut listeners)?;
    Ok(listeners)
}

/// Gives the listeners that `advertised.listeners` names their addresses from it.
pub(super) fn advertise(values: &Values, listeners: &mut [Listener]) -> Result<(), Error> {
    const KEY: &str = "advertised.listeners";
    for (name, address) in named_addresses(values, KEY, (&listeners[0].name, 0))? {
        let listener = listeners.iter_mut().find(|listener| listener.name == name);
        let listener = listener.ok_or_else(|| values.invalid(KEY, format!("no listener is named {name}")))?;
        if address.is_wildcard() {
            let reason = format!("clients cannot connect to {}. Give a host that they can reach", address.host);
            return Err(values.invalid(KEY, reason));
        }
        listener.advertised = address.or_port(listener.bind.port);
    }
    Ok(())
}

/// A flag that moves the listeners is easily taken to move what a file advertises too.
pub(super) fn warn_of_stale_advertising(values: &mut Values) {
    let moved_by = values.source(values.deciding(&BINDING_KEYS)).clone();
    if let Some(advertised) = values.text("advertised.listeners")
        && moved_by.rank() > values.source("advertised.listeners").rank()
    {
        let remark = format!(
            "still sends clients to {advertised:?}, though {moved_by} sets the listeners. If that is wrong, give --advertise"
        );
        values.caution("advertised.listeners", &remark);
    }
}

/// The listener for other brokers. Without `bind`, it is on the host of the listener that Kafka's brokers would use.
pub(super) fn for_peers(
    values: &Values,
    clients: &[Listener],
    bind: Option<&Address>,
    machine: &Machine,
) -> Result<Listener, Error> {
    let model = match values.text("inter.broker.listener.name") {
        None => &clients[0],
        Some(name) => (clients.iter().find(|listener| listener.name.eq_ignore_ascii_case(name)))
            .ok_or_else(|| values.invalid("inter.broker.listener.name", "no listener has that name"))?,
    };
    let bind = bind.cloned().unwrap_or_else(|| Address { host: model.bind.host.clone(), port: 0 });
    // Not the host that clients are told, which may be `localhost` or a gateway, and does not carry this port.
    let host = if bind.is_wildcard() { &machine.host_name } else { &bind.host };
    Ok(Listener { name: "PEER".into(), advertised: Address { host: host.clone(), port: bind.port }, bind })
}

fn host_and_port(values: &Values) -> Result<Address, Error> {
    let port = values.optional_number("port").unwrap_or(DEFAULT_PORT);
    match values.text("host.name") {
        Some(host) => Address::parse(host, port).map_err(|reason| values.invalid("host.name", reason)),
        None => Ok(Address::loopback(port)),
    }
}

/// A list of `[NAME://]HOST[:PORT]`, without the listeners of Kafka's controllers.
fn named_addresses(values: &Values, key: &str, defaults: (&str, u16)) -> Result<Vec<(String, Address)>, Error> {
    let (default_name, default_port) = defaults;
    let mut addresses: Vec<(String, Address)> = Vec::new();
    for item in values.list(key) {
        let (name, address) = item.split_once("://").unwrap_or((default_name, item));
        let name = name.trim().to_ascii_uppercase();
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(values.invalid(key, "expected a list of NAME://HOST:PORT, such as PLAINTEXT://:9092"));
        }
        if addresses.iter().any(|(earlier, _)| *earlier == name) {
            return Err(values.invalid(key, format!("it has two addresses named {name}. Give each a name of its own")));
        }
        let address = Address::parse(address, default_port).map_err(|reason| values.invalid(key, reason))?;
        if !values.list("controller.listener.names").any(|controller| controller.eq_ignore_ascii_case(&name)) {
            addresses.push((name, address));
        }
    }
    Ok(addresses)
}
