//! The logins of the programs in `tests/clients`.

use std::sync::atomic::{AtomicUsize, Ordering};

use daybook_tests::wait_until;

use super::site::{Login, MECHANISMS, Proof, Site, TOPICS};
use crate::clients::program::{Program, Running};

pub(super) fn logs_in_every_way(site: &Site, program: Program) {
    for login in site.every_login() {
        Pair::start(program, &login).exchange();
    }
    for mechanism in MECHANISMS {
        is_refused(site, program, mechanism);
    }
}

pub(super) fn logs_in_by(site: &Site, program: Program, mechanism: &'static str) {
    Pair::start(program, &site.login("PASSWORD", Proof::password(mechanism))).exchange();
    is_refused(site, program, mechanism);
}

/// After version 0 of SaslHandshake, tokens go without a request around them.
pub(super) fn logs_in_with_bare_tokens(site: &Site, program: Program) {
    Pair::start(program, &site.login("PASSWORD", Proof::password("SCRAM-SHA-256"))).exchange();
}

pub(super) fn outlives_its_sessions(site: &Site, program: Program) {
    let listener = format!("{program:?}").to_uppercase();
    let mut pair = Pair::start(program, &site.login(&listener, Proof::password("SCRAM-SHA-512")));
    // Three connections are in use: to produce, to fetch, and to the group's coordinator.
    wait_until("connections to log in again", || {
        pair.exchange();
        site.renewals(&listener) >= 3.0
    });
    pair.exchange();
    pair.producer.stop();
    pair.consumer.stop();
}

fn is_refused(site: &Site, program: Program, mechanism: &'static str) {
    let expected = match program {
        Program::FranzGo => "SASL_AUTHENTICATION_FAILED",
        Program::Librdkafka | Program::Kcat => "SASL authentication error: Authentication failed",
        Program::KafkaPython => "SaslAuthenticationFailedError",
        Program::KafkaJs => "KafkaJSSASLAuthenticationError",
        Program::Sarama => "SASL Authentication failed",
        Program::KafkaGo => "SASL Authentication Failed",
        _ => unreachable!(),
    };
    let mut producer = run(program, &site.login("PASSWORD", Proof::wrong_password(mechanism)), "produce", &[]);
    producer.offer("gzip key value\n");
    assert!(!producer.process().wait().success());
    let said = producer.process().stderr();
    assert!(said.contains(expected), "no {expected:?} by {mechanism} in:\n{said}");
}

/// A producer, and a consumer in a group of its own.
struct Pair {
    producer: Running,
    consumer: Running,
}

impl Pair {
    fn start(program: Program, login: &Login) -> Self {
        let consumer = run(program, login, "consume", &[&format!("shop.{}", unique()), "eager"]);
        Self { producer: run(program, login, "produce", &[]), consumer }
    }

    fn exchange(&mut self) {
        let record = [format!("gzip key {}", unique())];
        self.producer.produce(&record);
        wait_until("the consumer to read the record", || self.consumer.records().contains(&record[0]));
    }
}

fn run(program: Program, login: &Login, verb: &str, rest: &[&str]) -> Running {
    let mut command = program.command();
    command.args([verb, &login.address.to_string(), TOPICS[0]]).args(rest);
    command.env("LOGIN_PROTOCOL", login.protocol).envs(login.ca.iter().map(|file| ("LOGIN_CA", file)));
    Running::start(match &login.proof {
        Proof::Password { mechanism, user, password } => {
            command.envs([("LOGIN_MECHANISM", mechanism), ("LOGIN_USER", user), ("LOGIN_PASSWORD", password)])
        }
        Proof::Certificate(file) => command.envs([("LOGIN_CERTIFICATE", file), ("LOGIN_KEY", file)]),
    })
}

fn unique() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
