//! Real clients log in to a broker that enforces ACLs. One broker serves them all, so that one JVM can set it up.

mod java;
mod libraries;
mod site;

use std::thread;

use self::site::Site;
use super::program::Program;

#[test]
#[ignore = "needs what tests/run installs"]
fn kafkas_tools_admit_a_user_as_whom_every_client_logs_in() {
    let site = &Site::start();
    let tools = &mut java::administrator(site);
    java::admits_the_user(tools);
    thread::scope(|scope| {
        let check = |program: Program, steps: fn(&Site, Program)| {
            let named = thread::Builder::new().name(format!("{program:?}"));
            named.spawn_scoped(scope, move || steps(site, program)).unwrap();
        };
        for program in [Program::FranzGo, Program::Librdkafka, Program::Kcat] {
            check(program, libraries::logs_in_every_way);
        }
        for program in [Program::FranzGo, Program::Librdkafka] {
            check(program, libraries::outlives_its_sessions);
        }
        for program in [Program::KafkaPython, Program::KafkaJs] {
            check(program, |site, program| libraries::logs_in_by(site, program, "SCRAM-SHA-512"));
        }
        for program in [Program::Sarama, Program::KafkaGo] {
            check(program, |site, program| libraries::logs_in_by(site, program, "PLAIN"));
        }
        check(Program::KafkaPythonForKafka0, libraries::logs_in_with_bare_tokens);

        java::logs_in_every_way(site, tools);
        java::outlives_its_sessions(site, tools);
        java::is_told_of_a_throttle(site, tools);
    });
    java::dismisses_the_user(site, tools);
}
